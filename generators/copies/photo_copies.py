"""Finding the same photo in other files: resized, re-encoded, grey, mirrored, turned or cropped.

Two photos are copies if the code of one matches a window of the other (see `photo_codes`). That
depends on the pair alone, so the number of other photos cannot hide a copy.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numba import types

from ...solvers.frontal.compilation import kernel
from ..sources.groups import Pair, join
from .bits import bit_count
from .photo_codes import CODE, KEY_WAVES, SIDE, WORDS, flip_masks, window_codes

DEVIATIONS = 7.0
"""How far beyond chance the strong signs of two copies agree: all but 24 of 128."""
MAX_PAIRS = 2**20
_KEY_FLIPS, _SIGN_FLIPS = flip_masks()


def find_photo_copies(codes: Sequence[bytes], thumbnails: Mapping[int, bytes]) -> list[Pair]:
    """Pairs whose chains link each of some photos to all its copies.

    Args:
        codes: Each photo's `photo_code`, or no bytes for a file that is not a photo.
        thumbnails: The bytes of the `thumbnail` of each photo to search for, by its index.
    """
    numbers = np.flatnonzero(list(map(len, codes)))
    index = np.frombuffer(b"".join(codes), CODE)
    # Sorted by key, with the first of several equal codes for all, so that copies slow nothing.
    order = np.lexsort((numbers, index["signs"][:, 0], index["key"]))
    order = order[np.r_[True, index[order][1:] != index[order][:-1]][: len(order)]]
    numbers, index = numbers[order], index[order]
    starts = np.searchsorted(index["key"], np.arange(2 ** (KEY_WAVES**2) + 1)).astype(np.int32)
    # With too few strong signs, as in a picture of stripes, the limit is negative.
    strong = np.bitwise_count(index["strong"]).sum(axis=1, keepdims=True, dtype=float)
    most_errors = np.floor((strong - DEVIATIONS * np.sqrt(strong)) / 2 - 1e-9).astype(np.int64)
    words, pairs = np.hstack([index["signs"], index["strong"], most_errors.view(np.uint64)]), []
    for number, pixels in thumbnails.items():
        windows = window_codes(np.frombuffer(pixels, np.uint8).reshape(SIDE, SIDE))
        others = numbers[_probe(*windows, starts, words)].tolist()
        pairs += [(number, other) for other in others if other != number]
        if len(pairs) > MAX_PAIRS:
            pairs = [(a, b) for a, b in enumerate(join(len(codes), pairs).tolist()) if a != b]
    return pairs


_KEYS, _WORDS = types.uint16[::1], types.uint64[:, ::1]


@kernel(_KEYS, _KEYS, _WORDS, types.int32[::1], _WORDS)
def _probe(
    keys: np.ndarray, doubts: np.ndarray, signs: np.ndarray, starts: np.ndarray, words: np.ndarray
) -> np.ndarray:
    """The positions of the codes that match one of a photo's windows, mirrored or not.

    `words` holds each code's signs, strong bits and limit on errors, sorted by key. `starts` has
    each key's first.
    """
    is_found = np.zeros(len(words), np.bool_)
    for window in range(len(keys)):
        for flip in range(len(_KEY_FLIPS)):
            change = 0
            for _ in range(1 << bit_count(np.uint64(doubts[window]))):
                change = (change - 1) & doubts[window]  # This steps through every subset.
                key = np.uint32(keys[window] ^ _KEY_FLIPS[flip] ^ change)
                for position in range(np.uint32(starts[key]), np.uint32(starts[key + 1])):
                    errors = 0
                    for word in range(WORDS):
                        differing = signs[window, word] ^ _SIGN_FLIPS[flip, word]
                        differing ^= words[position, word]
                        errors += bit_count(differing & words[position, WORDS + word])
                    if errors <= np.int64(words[position, 2 * WORDS]):
                        is_found[position] = True
    return np.flatnonzero(is_found)
