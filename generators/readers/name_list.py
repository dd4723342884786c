"""A list of names: a text file with one on each line, or a column of a CSV file or a workbook."""

from pathlib import Path

from ...schemas.text import open_text
from .tables import read_headings, read_table

HEADINGS = (
    *("source", "sources", "path", "paths", "file path", "file name", "file names", "file"),
    *("files", "image file name", "image name", "image", "images", "photo", "photos"),
    *("name", "names", "id", "row id", "exclude", "excluded"),
)
"""Of the column that holds the names, best first."""

_CSV_SUFFIXES = (".csv", ".tsv")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods", ".numbers")


def read_names(path: Path) -> list[str]:
    """The names in the file. A table needs one of `HEADINGS`, unless it has only one column.

    No other first line is taken for a heading, since it could be a name that was mistyped.
    """
    suffix = path.suffix.lower()
    if suffix in _CSV_SUFFIXES + _WORKBOOK_SUFFIXES and read_headings(path, {"name": HEADINGS}):
        return _column(path, HEADINGS)
    if suffix in _WORKBOOK_SUFFIXES:
        first_row = read_headings(path, {})
        return first_row + _column(path, tuple(first_row) if len(first_row) == 1 else HEADINGS)
    with open_text(path) as stream:
        lines = [line.strip().rstrip(",;") for line in stream]
    names = (line for line in lines if line and not _is_comment(line))
    return [name[1:-1] if name[0] == name[-1] == '"' else name for name in names]


def _column(path: Path, headings: tuple[str, ...]) -> list[str]:
    names = (row["name"] for row in read_table(path, {"name": headings}))
    return [name for name in names if not _is_comment(name)]


def _is_comment(line: str) -> bool:
    return line.split()[:1] == ["#"]
