"""Which of a user's maps are the same map."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray


def fingerprint(*maps: NDArray[Any]) -> int:
    """64 bits of the SHA-256 of the maps' values."""
    hashed = hashlib.sha256()
    for values in maps:
        hashed.update(np.ascontiguousarray(values).data)
    return int.from_bytes(hashed.digest()[:8])


def copy_key(values: NDArray[Any]) -> int:
    """A number that a map shares with its copies, flips and quarter turns."""
    upright = values, np.ascontiguousarray(values.T)
    return min(fingerprint(each[::y, ::x]) for each in upright for y in (1, -1) for x in (1, -1))


def without_margins(values: NDArray[Any]) -> NDArray[Any]:
    """The map less equal margins of background, which change nothing once it is centred."""
    if not (is_content := values != values[0, 0]).any():
        return values[:1, :1]
    lines = (is_content.any(axis) for axis in (1, 0))
    y, x = (int((each | each[::-1]).argmax()) for each in lines)
    return values[y : values.shape[0] - y, x : values.shape[1] - x]
