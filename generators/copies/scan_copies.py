"""Near-duplicates among many scans: short codes name suspects, and fine texture confirms them."""

import math
from collections.abc import Callable, Sequence

import numpy as np
from numba import types

from ...solvers.frontal.compilation import kernel
from ..source_kind import ParallelMap
from ..sources.groups import Pair, join
from .bits import bit_count
from .scan_poses import CENTRES, PATCH, SEARCHES, WORDS, is_match
from .scan_texture import View, views

Shape = tuple[int, int]
Read = Callable[[int], np.ndarray]

MISSES = 3
"""A list of suspects is followed until so many of them have failed to match."""
_PATCH_BITS = 16
# Fills the empty parts of a centre's code. Only by chance does it agree with a patch.
_CHECKERBOARD = np.uint64(0x5555_AAAA_5555_AAAA)


def find_duplicates(
    read: Read, shapes: Sequence[Shape], known: Sequence[int], threshold: float, each: ParallelMap
) -> list[Pair]:
    """Pairs whose chains link every group of near-duplicates.

    A near-duplicate may be shifted, cropped, resized, annotated, mirrored, turned by right angles,
    or turned by up to 20 degrees. Call on every rank.

    Args:
        read: Decodes an image, by its index, to uint8 of shape (height, width).
        shapes: The height and width of each image.
        known: For each image, its group in an earlier search, or 0. Two images that both have one
            are not compared again.
        threshold: The similarity that joins two images. At 1, no image is read.
        each: A parallel map whose results every rank gets.
    """
    count = len(shapes)
    if threshold >= 1 or count < 2:
        return []
    # An image of a single pixel is a placeholder, and says nothing of the scale.
    sides = [math.sqrt(height * width) for height, width in shapes if height * width > 1]
    typical_side = float(np.median(sides or [1]))

    def describe(index: int) -> tuple[tuple[View, View], np.ndarray]:
        image = views(read(index), typical_side)
        return image, np.array([[one.codes(image, sign) for one in CENTRES] for sign in (1, -1)])

    images, signs = zip(*each(describe, range(count), "Reading textures"), strict=True)
    positive, negative = np.concatenate(signs, axis=-1)
    centres = positive | (_CHECKERBOARD & ~negative)
    # A small crop fills only part of its patch, and only that part can agree.
    filled = np.bitwise_count(positive | negative).sum(axis=1)
    weights = 1024 / np.sqrt(filled.clip(PATCH**2 // 2))

    def matches(index: int) -> list[Pair]:
        """Among the images of other groups whose centres look most like some part of this one."""
        found, is_unjoined = [], groups != groups[index]
        for search in SEARCHES:
            view, misses = search.view, 0
            errors, patch = _nearest(search.codes(images[index]), centres[view])
            # NumPy sorts 16-bit integers in linear time.
            distances = (weights[view] * (errors - PATCH**2 / 2)).astype(np.int16)
            suspects = np.argsort(distances, kind="stable")
            for other in suspects[is_unjoined[suspects]]:
                pose = search.poses[patch[other]]
                if known[index] and known[other]:
                    is_copy = known[index] == known[other]
                else:
                    is_copy = is_match(images[index][view], pose, images[other][view], threshold)
                if is_copy:
                    found.append((index, int(other)))
                    is_unjoined[other] = False
                elif (misses := misses + 1) == MISSES:
                    break
        return found

    # Matches use up no part of a list, so the frames of a long clip cannot hide another copy.
    # In batches that grow, the first few frames join the clip, and the rest need not compare it.
    ends = [4**power for power in range(2, count.bit_length()) if 4**power < count]
    batches = np.split(np.random.default_rng(0).permutation(count), ends)
    pairs: list[Pair] = []
    for number, batch in enumerate(batches, 1):
        groups, description = join(count, pairs), f"Finding duplicates, {number} of {len(batches)}"
        pairs += [pair for found in each(matches, batch.tolist(), description) for pair in found]
    return pairs


@kernel(types.uint64[:, ::1], types.uint64[:, ::1])
def _nearest(patches: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each centre, the fewest signs in which it differs from a patch, and that patch.

    Every pair is compared, since an index would lose the copies that agree least. One key holds
    both answers, because a plain minimum vectorises.
    """
    keys = np.empty(centres.shape[1], np.int64)
    for centre in range(len(keys)):
        least = (PATCH**2 + 1) << _PATCH_BITS
        for patch in range(patches.shape[1]):
            errors = 0
            for word in range(WORDS):
                errors += bit_count(patches[word, patch] ^ centres[word, centre])
            least = min(least, errors << _PATCH_BITS | patch)
        keys[centre] = least
    return keys >> _PATCH_BITS, keys % 2**_PATCH_BITS
