"""Checking the cells of a batch of rows against their columns' definitions."""

from collections.abc import Iterator
from typing import Any

from ...schemas.columns import Column


def cell_problems(cells: Any, column: Column) -> Iterator[tuple[int, str]]:
    """The index and the fault of each wrong cell, among a batch's `cells` of one column."""
    if column.is_array and not column.range_problem(cells):
        return
    for index, cell in enumerate(cells):
        if cell is None:
            # Only datasets of release 0.1 have columns that allow this.
            if not column.nullable:
                yield index, f"{column.name} is empty"
        elif column.dtype == "label":
            if not 0 <= cell < len(column.labels):
                yield index, f"{column.name} is {cell}, and there are {len(column.labels)} classes"
        elif (column.is_numeric or column.dtype == "image") and (
            problem := column.range_problem(cell)
        ):
            yield index, problem
