"""Column statistics, taken shard by shard so that no rank has to read the dataset again."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...schemas.manifest import Statistics


def statistics_of(numbers: NDArray[Any]) -> Statistics:
    return Statistics(
        count=numbers.size,
        minimum=float(numbers.min()),
        maximum=float(numbers.max()),
        mean=float(numbers.mean(dtype=np.float64)),
        std=float(numbers.std(dtype=np.float64)),
    )


def merge_statistics(summaries: Iterable[Mapping[str, Statistics]]) -> dict[str, Statistics]:
    """Each column's statistics over all parts together."""
    parts_by_column = defaultdict(list)
    for summary in summaries:
        for name, part in summary.items():
            parts_by_column[name].append(part)
    return {name: _merge(parts) for name, parts in parts_by_column.items()}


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
