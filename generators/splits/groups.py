"""Groups of images that must stay whole, from the pairs that link them."""

from collections.abc import Iterable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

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
