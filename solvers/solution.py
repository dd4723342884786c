"""What an engine is asked for, and what it gives back."""

from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from scipy import sparse

from .medium import Array, Medium
from .residual import check_residual, probe

FIELD_VALUES_AT_ONCE = 6_000_000

Share = Callable[[Callable[[], Any]], Any]
"""Runs a builder on one rank, and gives every rank its result."""


class Request(NamedTuple):
    frequency_index: int
    sources: Array
    """The elements that send."""
    fields: Literal["inside", "whole"] | None = None
    """Where the field is wanted too: at least where the ring's map affects A, or everywhere."""


class Solution(NamedTuple):
    signals: Array
    """(sources, M)."""
    nodes: Array
    """The grid node of each row of `fields`."""
    fields: Array
    """(nodes, sources). It has no columns unless fields were requested."""


class SolvingEngine(Protocol):
    """An engine that has been set up for one acquisition."""

    def solve(self, medium: Medium, request: Request) -> Solution:
        """Solve at one frequency. Raise `UnreliableSolve` if the residual is too large."""


def source_blocks(count: int, node_count: int) -> Iterator[slice]:
    """Many sources are solved a few at a time, which bounds the memory."""
    step = max(FIELD_VALUES_AT_ONCE // node_count, 4)
    return (slice(start, start + step) for start in range(0, count, step))


def solve_sources(
    solve: Callable[[sparse.csr_array], Array],
    matrix: sparse.csr_array,
    weights: sparse.csr_array,
    nodes: Array,
    request: Request,
) -> Solution:
    """Apply `solve`, a factored `matrix`, to the requested columns of `weights`, and check it."""
    count = len(request.sources)
    signals = np.empty((count, weights.shape[1]), np.complex128)
    fields = np.empty((len(nodes), count if request.fields else 0), np.complex128)
    touched = np.flatnonzero(np.diff(weights.indptr))
    for block in source_blocks(count, len(nodes)):
        sources = weights[:, request.sources[block]].astype(np.complex128)
        solved, mixture = solve(sources), probe(sources.shape[1])
        with np.errstate(all="ignore"):
            check_residual(matrix @ (solved @ mixture) - sources @ mixture)
        signals[block] = (weights[touched].T @ solved[touched]).T
        if request.fields:
            fields[:, block] = solved
    return Solution(signals, nodes, fields)
