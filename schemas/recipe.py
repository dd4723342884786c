"""What every recipe holds, whatever it makes."""

from typing import Annotated, Literal

from pydantic import Field

from .value import Value

SPLITS = ("train", "validation", "test")
TUMOR_SPLIT = "test_tumor"
MAX_SPLIT_ROWS = 10_000_000

RowCount = Annotated[int, Field(ge=0, le=MAX_SPLIT_ROWS, strict=True)]


class Recipe(Value):
    """Everything but the source files that decides a dataset's bytes. It never holds a path."""

    kind: str
    seed: Annotated[int, Field(ge=0, lt=2**63, strict=True)] = 0
    protocol: Literal["grouped", "paper"] = "grouped"
    rows_per_shard: Annotated[int, Field(ge=1, le=100_000, strict=True)] | None = None
    """By default this follows from the size of a row, its cost and the number of rows."""
