"""Tables as people save them: CSV with any usual delimiter, or an Excel workbook."""

import csv
import itertools
import json
import re
import unicodedata
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ...schemas.errors import InputError, check_limit, unreadable_as
from ...schemas.text import open_text

Headings = Mapping[str, Collection[str]]
"""For each column, the caller's name for it and the headings that are accepted, best first."""
Rows = Iterator[tuple[int, dict[str, str]]]
"""Each row's cells, with the number of its line."""
_Lines = Iterator[tuple[int, list[str]]]

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods", ".numbers")
MAX_TITLE_LINES = 100
MAX_LINE_CHARACTERS = 1_000_000
MAX_WORKBOOK_BYTES = 256 * 2**20
MAX_SHEET_CELLS = 2**26

_PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\ufeff"
"""White space, and the invisible characters that exports and web pages leave beside a value."""
_END = "\uffff"
"""Follows a CSV's last line, and so ends up inside a cell whose quotation mark is never closed."""
_WORKBOOK_DIGITS = 15
"""Spreadsheets keep this many digits of a number, and write zeros for the rest."""


class _Sheet:
    def __init__(self, path: Path, lines: _Lines) -> None:
        """The first of the lines is the heading. The others can be read once."""
        self.path, self.lines = path, lines
        self.heading_line, self.heading_cells = next(lines)
        self.headings = [e.strip() or f"column {at}" for at, e in enumerate(self.heading_cells, 1)]

    def places(self, wanted: Headings) -> dict[str, int]:
        """Of the wanted columns that the sheet has."""
        keys, places = list(map(heading_key, self.headings)), {}
        for name, headings in wanted.items():
            if key := next((key for key in map(heading_key, headings) if key in keys), None):
                places[name] = keys.index(key)
                if keys.count(key) > 1:
                    raise InputError(
                        f"{self.path}, line {self.heading_line}: two columns are headed "
                        f"{self.headings[places[name]]!r}."
                    )
        return places

    def rows(self, places: Mapping[str, int]) -> Rows:
        width = len(self.heading_cells)
        heading = {name: self.heading_cells[at].strip() for name, at in places.items()}
        for number, cells in self.lines:
            if "".join(cells[width:]).strip():
                raise InputError(
                    f"{self.path}, line {number}: there are more cells than the {width} headings. "
                    "A value that holds the delimiter needs quotation marks."
                )
            cells += [""] * (width - len(cells))
            row = {name: cells[at].strip(_PADDING) for name, at in places.items()}
            if any(row.values()) and row != heading and cells[0] != "```":
                yield number, row

    def whole(self, known: Headings) -> dict[int, dict[str, str]]:
        self.places(known)  # Refuses a known heading that stands twice.
        return dict(self.rows({heading: at for at, heading in enumerate(self.headings)}))


def read_table(path: Path, required: Headings, optional: Headings | None = None) -> Rows:
    """Stream the rows below the heading, as stripped text. An absent optional column gives "".

    Headings match whatever their case, spaces, hyphens and underscores. Title rows, blank rows
    and repeats of the heading are skipped.
    """
    wanted, sheet = {**required, **(optional or {})}, None
    blank = dict.fromkeys(wanted, "")
    for sheet in _sheets(path, required):
        yield from ((number, blank | row) for number, row in sheet.rows(sheet.places(wanted)))
    if sheet is None:
        listing = "; ".join(" or ".join(headings) for headings in required.values())
        raise InputError(
            f"{path} has no heading row in its first {MAX_TITLE_LINES} lines that names these "
            f"columns: {listing}."
        )


def read_sheets(path: Path, known: Headings) -> list[dict[int, dict[str, str]]]:
    """For each table in the file, each line's cells by their headings. JSON Lines are read too.

    A heading is the first row that has the first of the `known` columns, or else any of them, or
    else the first row. A known heading must not stand twice.
    """
    if path.suffix.lower() == ".jsonl":
        return [dict(_json_lines(path))]
    first, *others = known.values()
    sheets = _sheets(path, {"": first}, {"": [*itertools.chain(*others)]}, {})
    return [sheet.whole(known) for sheet in sheets]


def read_headings(path: Path, required: Headings) -> list[str]:
    """Every heading of the table that `read_table` would read, as it is written.

    A column without a heading is called by its place, as `column 3`.
    """
    return [heading for sheet in _sheets(path, required) for heading in sheet.headings]


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def _json_lines(path: Path) -> Rows:
    with open_text(path) as stream:
        for number, line in enumerate(stream, 1):
            with unreadable_as(f"{path}, line {number}: this is no JSON object."):
                cells = json.loads(line.strip() or "{}").items()
            yield number, {key: "" if value is None else str(value) for key, value in cells}


def _sheets(path: Path, *choices: Headings) -> Iterator[_Sheet]:
    """Each sheet's table, from the first line that has the headings of the best choice."""
    if not path.exists() or path.is_dir():
        raise InputError(f"The table {path} is not a file.")
    is_workbook = path.suffix.lower() in WORKBOOK_SUFFIXES
    return _workbook_sheets(path, choices) if is_workbook else _csv_sheets(path, choices)


def _is_heading(cells: Sequence[str], required: Headings) -> bool:
    keys = set(map(heading_key, cells)) - {""}
    return bool(keys) and all(keys & set(map(heading_key, own)) for own in required.values())


def _csv_sheets(path: Path, choices: Sequence[Headings]) -> Iterator[_Sheet]:
    """Each line is tried with each delimiter, so that the heading also tells the delimiter."""
    with open_text(path) as stream:
        head = [stream.readline(MAX_LINE_CHARACTERS + 1) for _ in range(MAX_TITLE_LINES)]
        check_limit(path, max(map(len, head)), MAX_LINE_CHARACTERS, "or more characters in a line")
        for required, (at, line) in itertools.product(choices, enumerate(head)):
            for mark in sorted(",;\t|", key=line.count, reverse=True):
                if _is_heading(line.split(mark), required):
                    lines = itertools.chain(head[at:], stream)
                    yield _Sheet(path, _csv_lines(path, lines, mark, at + 1))
                    return


def _csv_lines(path: Path, lines: Iterable[str], delimiter: str, first: int) -> _Lines:
    """Each record with the number of its first line, since a quoted cell may span several."""
    marked, number = itertools.chain(lines, [_END]), first
    reader = csv.reader(marked, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in itertools.takewhile(lambda cells: cells != [_END], reader):
            if cells and cells[-1].endswith(_END):
                raise csv.Error
            yield number, cells
            number = first + reader.line_num
    except csv.Error:
        # The module's own error is for a cell that has run past its limit of 128 KiB.
        raise InputError(f"{path}, line {number}: a quotation mark is never closed.") from None


def _workbook_sheets(path: Path, choices: Sequence[Headings]) -> Iterator[_Sheet]:
    """Of each visible sheet."""
    import openpyxl

    problem = f"{path} is damaged, or is not an xlsx workbook. Save it as xlsx or CSV."
    with path.open("rb") as packed:
        with unreadable_as(problem):
            size = sum(member.file_size for member in zipfile.ZipFile(packed).infolist())
            check_limit(path, size, MAX_WORKBOOK_BYTES, "bytes when it is unpacked")
            workbook = openpyxl.load_workbook(packed, read_only=True, data_only=True)
        for sheet in (each for each in workbook.worksheets if each.sheet_state == "visible"):
            with unreadable_as(problem):
                rows = _cells(path, sheet)
            for required, at in itertools.product(choices, range(len(rows[:MAX_TITLE_LINES]))):
                if _is_heading(rows[at], required):
                    yield _Sheet(path, enumerate(rows[at:], at + 1))
                    break


def _cells(path: Path, sheet: Any) -> list[list[str]]:
    width, remedy = sheet.max_column or 0, f"Delete the unused rows and columns of {sheet.title!r}."
    check_limit(path, width * (sheet.max_row or 0), MAX_SHEET_CELLS, "cells in a sheet", remedy)
    sheet.reset_dimensions()  # Some programs state too small a size, which would hide rows.
    return [[*map(_cell_text, own), *[""] * (width - len(own))] for own in sheet.values]


def _cell_text(value: object) -> str:
    if isinstance(value, int | float) and abs(value) >= 10**_WORKBOOK_DIGITS:
        return f"{value:.{_WORKBOOK_DIGITS - 1}E}"
    return "" if value is None else str(value)
