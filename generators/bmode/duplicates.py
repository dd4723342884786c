"""Near-duplicates among many images: a coarse search names suspects, and texture confirms them."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..world import World
from .folds import Pair, join
from .texture import PATCH, Views, centre, similarity, zoomed_similarity

SUSPECTS = 5
"""How many other images each view of an image is compared with in full."""
# Patches are whole numbers of this norm, so float32 holds their products exactly, and no BLAS,
# thread count or CPU can reorder the suspects.
_PATCH_NORM = 2048


def find_duplicates(
    images: Sequence[Views], threshold: float, world: World, known: Sequence[Pair] = ()
) -> list[Pair]:
    """Pairs, with the `known` ones, whose chains link every group of near-duplicates."""
    pairs = list(known)
    if threshold >= 1:
        return pairs
    centres = [
        np.concatenate([_patches(centre(image[view].coarse, PATCH)) for image in images])
        for view in range(len(Views._fields))
    ]
    groups = join(len(images), pairs)

    def matches(index: int) -> list[Pair]:
        image = images[index]
        outsiders = np.flatnonzero(groups != groups[index])
        rankings = [
            _best(outsiders, (_patches(texture.coarse) @ patches.T).max(axis=0))
            for texture, patches in zip(image, centres, strict=True)
        ]
        return [
            (index, other)
            for other in sorted(set().union(*rankings))
            if similarity(image, images[other]) >= threshold
            or (other == rankings[0][0] and zoomed_similarity(image, images[other]) >= threshold)
        ]

    # The frames of one long clip fill each other's lists of suspects, so an image that found a
    # match searches again, outside its group.
    searching = list(range(len(images)))
    description = "Finding duplicates"
    while searching:
        found = world.map(matches, searching, description)
        pairs += [pair for each in found for pair in each]
        groups = join(len(images), pairs)
        searching = [index for index, each in zip(searching, found, strict=True) if each]
        description = "Extending groups"
    return pairs


def _patches(coarse: np.ndarray) -> np.ndarray:
    """One row for each place where a patch fits."""
    rows = sliding_window_view(coarse, (PATCH, PATCH)).reshape(-1, PATCH**2).astype(np.float32)
    norms = np.sqrt((rows * rows).sum(axis=1, keepdims=True))
    return np.rint(rows * (_PATCH_NORM / np.maximum(norms, 1)))


def _best(among: np.ndarray, scores: np.ndarray) -> list[int]:
    return among[np.argsort(-scores[among], kind="stable")[:SUSPECTS]].tolist()
