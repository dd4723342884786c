"""Counts and lists as they stand in a message."""

from collections.abc import Sequence


def counted(count: int, noun: str) -> str:
    """A count with its noun, such as "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def first_few(items: Sequence[str], shown: int = 3) -> str:
    """The first items and a count of the others, such as "a, b, c and 7 more"."""
    more = f" and {len(items) - shown:,} more" if len(items) > shown else ""
    return ", ".join(items[:shown]) + more
