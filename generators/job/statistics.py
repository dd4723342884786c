"""Column statistics, taken shard by shard so that no rank has to read the dataset again."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from ...schemas.manifest import Statistics


def statistics_of(numbers: np.ndarray) -> Statistics:
    return Statistics(
        count=numbers.size,
        minimum=float(numbers.min()),
        maximum=float(numbers.max()),
        mean=float(numbers.mean(dtype=np.float64)),
        std=float(numbers.std(dtype=np.float64)),
    )


def merge_statistics(summaries: Sequence[Mapping[str, Statistics]]) -> dict[str, Statistics]:
    """Each column's statistics over all parts together."""
    names = dict.fromkeys(name for summary in summaries for name in summary)
    return {name: _merge([each[name] for each in summaries if name in each]) for name in names}


def _merge(parts: list[Statistics]) -> Statistics:
    count = sum(part.count for part in parts)
    mean = math.fsum(part.count * part.mean for part in parts) / count
    squares = math.fsum(part.count * (part.std**2 + (part.mean - mean) ** 2) for part in parts)
    return Statistics(
        count=count,
        minimum=min(part.minimum for part in parts),
        maximum=max(part.maximum for part in parts),
        mean=mean,
        std=math.sqrt(squares / count),
    )
