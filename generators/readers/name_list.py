"""A list of names: a text file with one on each line, or a column of a CSV file or a workbook."""

import re
from pathlib import Path

from ...schemas.errors import InputError
from ...schemas.text import open_text
from .tables import WORKBOOK_SUFFIXES, read_headings, read_table

HEADINGS = (
    *("source", "path", "file path", "file name", "file names", "file", "image file name"),
    *("image name", "image", "photo", "name", "id", "row id", "exclude"),
)
"""Of the column that holds the names, best first. Plurals are more likely folders to leave out."""


def read_names(path: Path) -> list[str]:
    """The names in the file. An empty one is more likely the wrong file than a wish for nothing."""
    names = [name for name in _entries(path) if name and name.split()[0] != "#"]
    if not names:
        raise InputError(f"{path} names nothing to exclude.")
    return names


def _entries(path: Path) -> list[str]:
    """A table needs one of `HEADINGS`, unless it has only one column.

    No other first line is taken for a heading, since it could be a name that was mistyped.
    """
    suffix = path.suffix.lower()
    is_table = suffix in (".csv", ".tsv", *WORKBOOK_SUFFIXES)
    headings = read_headings(path, {"name": HEADINGS}) if is_table else []
    if headings and not headings[0].endswith(("/", "\\")):
        return _column(path, HEADINGS)
    if suffix in WORKBOOK_SUFFIXES:
        first_row = read_headings(path, {})
        return first_row + _column(path, tuple(first_row) if len(first_row) == 1 else HEADINGS)
    with open_text(path) as stream:
        return [re.sub(r'^"(.*)"$', r"\1", line.strip().rstrip(",;")) for line in stream]


def _column(path: Path, headings: tuple[str, ...]) -> list[str]:
    return [row["name"] for _, row in read_table(path, {"name": headings})]
