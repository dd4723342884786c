"""The flips and quarter turns that take the ring onto itself, and so only permute its signals."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .errors import InputError

_SIGNAL_COLUMNS = ("signal_real", "signal_imag")
_PREVIEW_COLUMNS = ("map_preview", "signal_preview")


@dataclass(frozen=True)
class Symmetry:
    """`c → np.rot90(c[::-1] if flipped else c, quarter_turns)`, and `S → S[p][:, p]` with it.

    The transforms take NumPy arrays or torch tensors, with any leading axes, and return copies.
    """

    quarter_turns: int = 0
    flipped: bool = False

    @property
    def inverse(self) -> "Symmetry":
        return self if self.flipped else Symmetry(-self.quarter_turns % 4)

    def permutation(self, element_count: int) -> NDArray[np.intp]:
        """p, shape (M,): element m sees the transformed map as element p[m] saw the original."""
        shift, remainder = divmod(self.quarter_turns * element_count, 4)
        if remainder:
            raise InputError(
                f"A turn of {90 * self.quarter_turns}° does not take a ring of {element_count} "
                "elements onto itself; symmetries(element_count) lists those that do."
            )
        turned = np.arange(element_count) + shift
        return (-turned if self.flipped else turned) % element_count

    def transform_maps(self, maps: Any) -> Any:
        """Flip, then turn, maps of shape (..., N, N)."""
        # Indexing is the one spelling that NumPy and torch share.
        nodes = np.indices(maps.shape[-2:])
        nodes = np.rot90(nodes[:, ::-1] if self.flipped else nodes, self.quarter_turns, (1, 2))
        rows, columns = nodes.copy()
        return maps[..., rows, columns]

    def transform_signals(self, signals: Any) -> Any:
        """The signals of the transformed map, from signals of shape (..., M, M)."""
        order = self.permutation(signals.shape[-1])
        return signals[..., order[:, None], order]

    def transform_row(self, row: Mapping[str, Any]) -> dict[str, Any]:
        """A row or a batch with its signals, and every column shaped like its map, transformed.

        The thumbnails are left out. Other columns, such as the random draws, stay as they were.
        """
        if "sound_speed" not in row:
            raise InputError("Only a row with a sound_speed column can be flipped or turned.")
        map_shape = _as_array(row["sound_speed"]).shape
        transformed = {name: row[name] for name in row if name not in _PREVIEW_COLUMNS}
        for name, value in transformed.items():
            if name in _SIGNAL_COLUMNS:
                transformed[name] = self.transform_signals(_as_array(value))
            elif (array := _as_array(value)).shape == map_shape:
                transformed[name] = self.transform_maps(array)
        return transformed


SYMMETRIES = tuple(Symmetry(turns, flipped) for flipped in (False, True) for turns in range(4))
"""All eight, the identity first. They need an element count that 4 divides."""


def symmetries(element_count: int) -> tuple[Symmetry, ...]:
    """Those that hold for a ring: eight if 4 divides its count, four if 2 does, otherwise two."""
    return tuple(each for each in SYMMETRIES if each.quarter_turns * element_count % 4 == 0)


def _as_array(value: Any) -> Any:
    """`load_dataset` gives nested lists by default, whose floats were float32 in the shard."""
    if hasattr(value, "shape"):
        return value
    array = np.asarray(value)
    return array.astype(np.float32) if array.dtype == np.float64 else array
