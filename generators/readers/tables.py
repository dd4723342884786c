"""Tables as people save them: CSV with any usual delimiter, or an Excel workbook."""

import contextlib
import csv
import itertools
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, TextIO

from ...schemas.errors import InputError
from ...schemas.text import open_text

Headings = Mapping[str, Collection[str]]
"""Our name for each column, and the headings that stand for it, the preferred one first."""
_Lines = Iterator[tuple[int, Sequence[str]]]

MAX_TITLE_LINES = 100
MAX_LINE_CHARACTERS = 1_000_000
MAX_WORKBOOK_BYTES = 256 * 2**20
MAX_SHEET_ROWS = 2**20

_DELIMITERS = ",;\t|"
_NONE: Headings = MappingProxyType({})


def read_table(
    path: Path, required: Headings, optional: Headings = _NONE
) -> Iterator[dict[str, str]]:
    """Stream the rows below the heading, as stripped text. An absent optional column gives "".

    Headings match whatever their case, spaces, hyphens and underscores. Title rows, blank rows
    and repeats of the heading are passed over.
    """
    return (row for _, row in read_numbered_table(path, required, optional))


def read_numbered_table(
    path: Path, required: Headings, optional: Headings = _NONE
) -> Iterator[tuple[int, dict[str, str]]]:
    """Each row of `read_table` with the number of its line, for the caller's own messages."""
    wanted = {**required, **optional}
    found = False
    for lines in _tables(path, required):
        found = True
        yield from _rows(path, lines, wanted)
    if not found:
        listing = "; ".join(" or ".join(headings) for headings in required.values())
        raise InputError(
            f"{path} has no heading row in its first {MAX_TITLE_LINES} lines that names these "
            f"columns: {listing}."
        )


def read_headings(path: Path, required: Headings) -> list[str]:
    """Every heading of the table that `read_table` would read, as it is written."""
    return [cell.strip() for lines in _tables(path, required) for cell in next(lines)[1]]


def _tables(path: Path, required: Headings) -> Iterator[_Lines]:
    if not path.exists() or path.is_dir():
        raise InputError(f"The table {path} is not a file.")
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"{path} cannot be read in this format. Save it as xlsx or CSV.")
    return (_workbook_lines if suffix in (".xlsx", ".xlsm") else _csv_lines)(path, required)


def _rows(path: Path, lines: _Lines, wanted: Headings) -> Iterator[tuple[int, dict[str, str]]]:
    number, heading = next(lines)
    keys = [heading_key(cell) for cell in heading]
    places = []
    for name, headings in wanted.items():
        if key := next((key for key in map(heading_key, headings) if key in keys), None):
            if keys.count(key) > 1:
                raise InputError(
                    f"{path}, line {number}: two columns are headed "
                    f"{heading[keys.index(key)].strip()!r}."
                )
            places.append((name, keys.index(key)))
    blank = dict.fromkeys(wanted, "")
    repeated = blank | {name: heading[place].strip() for name, place in places}
    width = len(heading)
    for number, cells in lines:
        if len(cells) != width:
            if "".join(cells[width:]).strip():
                raise InputError(
                    f"{path}, line {number}: {len(cells)} cells under {width} headings. "
                    "A value that holds the delimiter needs quotation marks."
                )
            cells = [*cells, *[""] * (width - len(cells))]
        row = blank.copy()
        for name, place in places:
            row[name] = cells[place].strip()
        if row != blank and row != repeated:
            yield number, row


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def _is_heading(cells: Iterable[str], required: Headings) -> bool:
    keys = {heading_key(cell) for cell in cells}
    return all(not keys.isdisjoint(map(heading_key, headings)) for headings in required.values())


def _csv_lines(path: Path, required: Headings) -> Iterator[_Lines]:
    """The file's table, from its heading on, if it has one."""
    with open_text(path) as stream:
        lines = _bounded_lines(path, stream)
        for skipped, line in enumerate(itertools.islice(lines, MAX_TITLE_LINES)):
            for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
                if _is_heading(line.split(delimiter), required):
                    yield _records(path, itertools.chain([line], lines), delimiter, skipped)
                    return


def _bounded_lines(path: Path, stream: TextIO) -> Iterator[str]:
    while line := stream.readline(MAX_LINE_CHARACTERS):
        if len(line) == MAX_LINE_CHARACTERS:
            raise InputError(f"{path} has a line of {MAX_LINE_CHARACTERS:,} characters or more.")
        yield line


def _records(path: Path, lines: Iterator[str], delimiter: str, skipped: int) -> _Lines:
    # Strict parsing would refuse a space after a closing quotation mark. One that never closes
    # shows instead by swallowing the empty line that is added here.
    reader = csv.reader(itertools.chain(lines, ["\n"]), delimiter=delimiter, skipinitialspace=True)
    start = skipped + 1
    try:
        held = start, next(reader)
        start = skipped + reader.line_num + 1
        for cells in reader:
            yield held
            held = start, cells
            start = skipped + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {start}: {error}. Is a quotation mark open?") from error
    if held[1]:
        raise InputError(f"{path}, line {held[0]}: a quotation mark is never closed.")


def _workbook_lines(path: Path, required: Headings) -> Iterator[_Lines]:
    """The table of each visible sheet that has one, from its heading on."""
    import openpyxl

    with _workbook_errors(path), zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MAX_WORKBOOK_BYTES:
        raise InputError(f"{path} unpacks to more than {MAX_WORKBOOK_BYTES // 2**20} MiB.")
    with _workbook_errors(path), warnings.catch_warnings(action="ignore"):
        workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
    with contextlib.closing(workbook):
        for sheet in workbook.worksheets:
            lines = _sheet_lines(path, sheet)
            for number, cells in itertools.islice(lines, MAX_TITLE_LINES):
                if sheet.sheet_state == "visible" and _is_heading(cells, required):
                    # A note beside the table shifts no cell, as a stray delimiter would.
                    table = ((line, row[: len(cells)]) for line, row in lines)
                    yield itertools.chain([(number, cells)], table)
                    break


def _sheet_lines(path: Path, sheet: Any) -> _Lines:
    with _workbook_errors(path):
        # Some programs record a wrong size, which would cut the sheet short.
        sheet.reset_dimensions()
        rows = itertools.islice(sheet.iter_rows(values_only=True), MAX_SHEET_ROWS)
        for number, values in enumerate(rows, 1):
            yield number, [_cell_text(value) for value in values]


def _cell_text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "" if value is None else str(value)


@contextlib.contextmanager
def _workbook_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # A damaged workbook fails in the zip, the XML or the cells, each with its own types.
        raise InputError(f"{path} is not an xlsx workbook that can be read ({error}).") from error
