"""Near-duplicates among many images: a coarse search names suspects, and texture confirms them."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..bmode.images import resize
from ..world import World
from .groups import Pair, join
from .scan_texture import PATCH, Views, centre, similarity, zoomed_similarity

SUSPECTS = 5
"""How many other images each view of an image is compared with in full."""
# Patches are whole numbers of this norm, so float32 holds their products exactly, and no BLAS,
# thread count or CPU can reorder the suspects.
_PATCH_NORM = 2048
_SHRUNK = 20
"""The side at which a coarse texture of 24 undoes a zoom of about 1.2."""


def find_duplicates(
    images: Sequence[Views], threshold: float, world: World, known: Sequence[Pair] = ()
) -> list[Pair]:
    """Pairs, with the `known` ones, whose chains link every group of near-duplicates."""
    pairs = list(known)
    if threshold >= 1:
        return pairs
    stretched = _centre_patches(image.stretched.coarse for image in images)
    to_scale = _centre_patches(image.to_scale.coarse for image in images)
    shrunk = _centre_patches(resize(image.stretched.coarse, _SHRUNK, _SHRUNK) for image in images)
    groups = join(len(images), pairs)

    def matches(index: int) -> list[Pair]:
        """Among the images whose centres look most like some part of this one."""
        image = images[index]
        outsiders = np.flatnonzero(groups != groups[index])

        def suspects(coarse: np.ndarray, centres: np.ndarray) -> list[int]:
            scores = (_patches(coarse) @ centres.T).max(axis=0)[outsiders]
            return outsiders[np.argsort(-scores, kind="stable")[:SUSPECTS]].tolist()

        alike = suspects(image.stretched.coarse, stretched)
        # The margin makes room for a crop that is smaller than a patch, at the image's edge.
        cropped = suspects(np.pad(image.to_scale.coarse, 1), to_scale)
        zoomed = {*alike[:1], *suspects(image.stretched.coarse, shrunk)[:1]}
        return [
            (index, other)
            for other in sorted({*alike, *cropped, *zoomed})
            if similarity(image, images[other]) >= threshold
            or (other in zoomed and zoomed_similarity(image, images[other]) >= threshold)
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


def _centre_patches(textures: Iterable[np.ndarray]) -> np.ndarray:
    return np.concatenate([_patches(centre(coarse, PATCH)) for coarse in textures])
