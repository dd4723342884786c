"""Groups that must stay whole, and stratified folds of them."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ...schemas.bmode import FOLDS
from ...schemas.errors import InputError

Pair = tuple[int, int]


def join(count: int, pairs: Iterable[Pair]) -> np.ndarray:
    """For each of `count` images, the first image that a chain of pairs links it to."""
    ends = np.array(list(pairs), dtype=np.int64).reshape(-1, 2).T
    graph = sparse.coo_array((np.ones(ends.shape[1]), tuple(ends)), shape=(count, count))
    _, component = connected_components(graph, directed=False)
    return np.unique(component, return_index=True)[1][component]


def pairs_sharing(keys: Iterable[object]) -> list[Pair]:
    """Links each image to the first with the same key. None is shared with nothing."""
    first: dict[object, int] = {}
    return [(first.setdefault(key, i), i) for i, key in enumerate(keys) if key is not None]


def varies_within(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """For each image, whether its group, named as by `join`, holds more than one value."""
    return np.isin(groups, groups[values != values[groups]])


def stratified_folds(
    groups: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each image's fold. Groups go, the largest first, where their classes are scarcest."""
    _, member_of = np.unique(groups, return_inverse=True)
    counts = np.zeros((member_of.max() + 1, labels.max() + 1), np.int64)
    np.add.at(counts, (member_of, labels), 1)
    if len(counts) < FOLDS:
        raise InputError(
            f"{FOLDS} folds need at least {FOLDS} independent images, and these {len(labels)} "
            f"make {len(counts)}, with near-duplicates and each patient counted once."
        )
    class_sizes = np.maximum(counts.sum(axis=0), 1)
    filled = np.zeros((FOLDS, counts.shape[1]), np.int64)
    fold_of = np.empty(len(counts), np.int64)
    for group in np.lexsort((rng.random(len(counts)), -counts.sum(axis=1))):
        # Proportional to what the group would add to the folds' χ² against equal shares.
        crowding = (filled * counts[group] / class_sizes).sum(axis=1)
        fold_of[group] = np.lexsort((rng.random(FOLDS), filled.sum(axis=1), crowding))[0]
        filled[fold_of[group]] += counts[group]
    return fold_of[member_of]
