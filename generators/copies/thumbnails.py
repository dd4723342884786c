"""Finding small square arrays that are nearly equal, also if one is mirrored or turned."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.spatial import KDTree

from ..sources.groups import Pair

NEIGHBOURS = 4
"""The most suspects for each pose of an array. Chains of pairs link any further copies."""


def poses(values: np.ndarray) -> Iterator[np.ndarray]:
    """The eight flips and quarter turns, along the last two axes."""
    return (e[..., ::y, ::x] for e in (values, values.mT) for y in (1, -1) for x in (1, -1))


def near_pairs(signatures: Sequence[bytes], dtype: str, tolerance: float) -> list[Pair]:
    """The pairs of square thumbnails that in some pose differ nowhere by more than `tolerance`.

    Where a thumbnail has little contrast, the difference must also be small beside that. An empty
    signature is in no pair.
    """
    if not (keys := np.flatnonzero(list(map(len, signatures)))).size:
        return []
    values = np.frombuffer(b"".join(signatures), dtype).astype(np.float32)
    stack = values.reshape(len(keys), round((len(values) / len(keys)) ** 0.5), -1)
    limits = np.minimum(tolerance, np.ptp(stack, axis=(1, 2)) / 10)[:, None]
    tree = KDTree(stack.reshape(len(stack), -1))
    pairs: set[Pair] = set()
    for posed in poses(stack):
        points = posed.reshape(len(stack), -1)
        distances, others = tree.query(points, NEIGHBOURS, p=np.inf, distance_upper_bound=tolerance)
        own, rank = np.nonzero(distances <= limits)
        pairs.update(zip(keys[own].tolist(), keys[others[own, rank]].tolist(), strict=True))
    return sorted({(min(pair), max(pair)) for pair in pairs if pair[0] != pair[1]})
