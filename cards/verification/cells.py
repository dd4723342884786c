"""One row: its cells against their columns, and its signals against physics."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...generators.plan import Row
from ...schemas.columns import Column

SIGNAL_TOLERANCE = 2e-7
"""As a share of the largest signal at one frequency. Rounding to float32 takes up to 6e-8 of it,
and two engines whose residuals are below 1e-8 take less than the rest."""


def cell_problems(row: Row, columns: Sequence[Column]) -> Iterator[str]:
    for column in columns:
        cell = row[column.name]
        if cell is None:
            if not column.nullable:
                yield f"{column.name} is empty"
        elif column.dtype == "label":
            if not 0 <= cell < len(column.labels):
                yield f"{column.name} is {cell}, and there are {len(column.labels)} classes"
        elif (column.is_numeric or column.dtype == "image") and (
            problem := column.range_problem(cell)
        ):
            yield problem


def physics_problems(signals: NDArray[Any]) -> Iterator[str]:
    """What holds for every medium, and so needs no solve."""
    # Under e^(−iωt), Im p at the source is in proportion to the power that it radiates.
    radiated = signals.imag.diagonal(axis1=1, axis2=2)
    if not (radiated > 0).all():
        frequency, element = np.argwhere(radiated <= 0)[0]
        cause = ": the signals are conjugated" if (radiated < 0).all() else ""
        yield (
            "the diagonal's imaginary part is not positive, against the sign convention "
            f"(frequency {frequency}, element {element}){cause}"
        )
    if (asymmetry := difference(signals, signals.swapaxes(1, 2))) > SIGNAL_TOLERANCE:
        yield f"the signals change by {asymmetry:.2g} when source and receiver swap (reciprocity)"


def difference(signals: NDArray[Any], reference: NDArray[Any]) -> float:
    """The largest difference of any one value, as a share of its frequency's largest signal."""
    peaks = np.abs(reference).max(axis=(1, 2))
    gaps = np.abs(signals - reference).max(axis=(1, 2))
    return float((gaps / np.where(peaks > 0, peaks, 1)).max())
