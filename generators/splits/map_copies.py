"""Which of a user's maps are the same map."""

import hashlib
from typing import Any

from numpy.typing import NDArray

from ...schemas.symmetries import SYMMETRIES


def fingerprint(*maps: NDArray[Any]) -> int:
    """64 bits of the SHA-256 of the maps' values."""
    return int.from_bytes(hashlib.sha256(b"".join(each.tobytes() for each in maps)).digest()[:8])


def copy_key(values: NDArray[Any]) -> int:
    """A number that a map shares with its copies, flips and quarter turns."""
    return min(fingerprint(each.transform_maps(values)) for each in SYMMETRIES)
