"""Completing a row that has its maps: the signals, and the thumbnails."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...schemas.errors import SonosetError
from ...schemas.scattering import PREVIEW_SIZE
from ..plan import Row

Solve = Callable[[NDArray[np.float32], NDArray[np.float32] | None], NDArray[np.complex128]]


def with_signals(row: Row, solve: Solve, attenuating: bool) -> Row:
    # Solved as stored, so that anyone can reproduce a row from that row.
    sound_speed = np.asarray(row["sound_speed"], dtype=np.float32)
    attenuation = np.asarray(row["attenuation"], dtype=np.float32) if attenuating else None
    try:
        signals = solve(sound_speed, attenuation)
    except SonosetError as error:
        raise type(error)(f"Row {row['id']}, from {row['source']}: {error}") from error
    return row | {
        "signal_real": signals.real.astype(np.float32),
        "signal_imag": signals.imag.astype(np.float32),
        "map_preview": _thumbnail(sound_speed),
        "signal_preview": _thumbnail(np.log(np.abs(signals[0]) + np.finfo(float).tiny)),
    }


def _thumbnail(values: NDArray[Any]) -> NDArray[np.uint8]:
    stretched = (values - values.min()) * (255 / (np.ptp(values) or 1))
    image = Image.fromarray(np.rint(stretched).astype(np.uint8))
    return np.asarray(image.resize((PREVIEW_SIZE, PREVIEW_SIZE), Image.Resampling.BOX))
