"""Tables as people save them: CSV with any usual delimiter, or an Excel workbook."""

import contextlib
import itertools
import math
import re
import unicodedata
import warnings
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Any, TextIO

from ...schemas.errors import InputError
from ...schemas.text import open_text

Headings = Mapping[str, Collection[str]]
"""For each column, the caller's name for it and the headings that are accepted, best first."""
_Lines = Iterator[tuple[int, Sequence[str]]]

MAX_TITLE_LINES = 100
MAX_LINE_CHARACTERS = 1_000_000
MAX_WORKBOOK_BYTES = 256 * 2**20
MAX_SHEET_ROWS = 2**20
MAX_SHEET_CELLS = 2**26
WORKBOOK_ERROR = "#ERROR!"
"""The text of a workbook's error cell, such as #REF! or #N/A. pandas does not say which."""

_DELIMITERS = ",;\t|"
_PADDING = "".join(filter(str.isspace, map(chr, range(0x3001)))) + "\0\u200b\ufeff"
"""White space, and the invisible characters that exports and web pages leave beside a value."""
_CODE_FENCE = "```"
_RECORDS_AT_A_TIME = 2000
_SPARE_COLUMNS = 8
"""Room to the right of a CSV's heading, for trailing delimiters."""
_WORKBOOK_DIGITS = 15
"""Spreadsheets keep this many digits of a number, and write zeros for the rest."""
_NONE: Headings = MappingProxyType({})


def read_table(
    path: Path, required: Headings, optional: Headings = _NONE
) -> Iterator[dict[str, str]]:
    """Stream the rows below the heading, as stripped text. An absent optional column gives "".

    Headings match whatever their case, spaces, hyphens and underscores. Title rows, blank rows
    and repeats of the heading are skipped.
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
    """Every heading of the table that `read_table` would read, as it is written.

    A column without a heading is called by its place, as `column 3`.
    """
    return [cell for lines in _tables(path, required) for cell in _named(next(lines)[1])]


def _named(heading: Sequence[str]) -> list[str]:
    return [cell.strip() or f"column {place}" for place, cell in enumerate(heading, 1)]


def _tables(path: Path, required: Headings) -> Iterator[_Lines]:
    if not path.exists() or path.is_dir():
        raise InputError(f"The table {path} is not a file.")
    suffix = path.suffix.lower()
    if suffix in (".xls", ".xlsb", ".ods", ".numbers"):
        raise InputError(f"{path} cannot be read in this format. Save it as xlsx or CSV.")
    return (_workbook_tables if suffix in (".xlsx", ".xlsm") else _csv_tables)(path, required)


def _rows(path: Path, lines: _Lines, wanted: Headings) -> Iterator[tuple[int, dict[str, str]]]:
    number, heading = next(lines)
    keys = [heading_key(cell) for cell in _named(heading)]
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
        if len(cells) > width and "".join(cells[width:]).strip():
            used = max(place for place, cell in enumerate(cells, 1) if cell.strip())
            raise InputError(f"{path}, line {number}: {_too_many_cells(used, width)}")
        row = blank.copy()
        for name, place in places:
            row[name] = cells[place].strip(_PADDING)
        if row != blank and row != repeated and cells[0] != _CODE_FENCE:
            yield number, row


def _too_many_cells(count: int, width: int) -> str:
    return (
        f"{count:,} cells under {width} headings. "
        "A value that holds the delimiter needs quotation marks."
    )


def heading_key(heading: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", heading).casefold())


def _is_heading(cells: Iterable[str], required: Headings) -> bool:
    keys = {heading_key(cell) for cell in cells}
    return all(not keys.isdisjoint(map(heading_key, headings)) for headings in required.values())


def _csv_tables(path: Path, required: Headings) -> Iterator[_Lines]:
    """The file's table, from its heading on, if it has one."""
    with open_text(path) as stream:
        for number in range(1, MAX_TITLE_LINES + 1):
            start, line = stream.tell(), stream.readline(MAX_LINE_CHARACTERS)
            if len(line) == MAX_LINE_CHARACTERS:
                raise InputError(
                    f"{path} has a line of {MAX_LINE_CHARACTERS:,} characters or more."
                )
            for delimiter in sorted(_DELIMITERS, key=line.count, reverse=True):
                if _is_heading(line.split(delimiter), required):
                    yield _CsvTable(path, stream, start, number, delimiter).lines()
                    return


@dataclass(frozen=True)
class _CsvTable:
    path: Path
    stream: TextIO
    start: int
    """The heading's position in the stream."""
    first_line: int
    delimiter: str

    def lines(self) -> _Lines:
        import pandas

        width = 0
        try:
            width = self._read(nrows=1).shape[1]
            for number, _, cells in self._records(width):
                yield number, cells if any(cells[width:]) else cells[:width]
        except pandas.errors.ParserError as error:
            raise InputError(self._explain(str(error), width)) from error

    def _read(self, **options: Any) -> Any:
        import pandas

        self.stream.seek(self.start)
        return pandas.read_csv(
            self.stream,
            sep=self.delimiter,
            header=None,
            dtype=object,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            **options,
        )

    def _records(self, width: int, count: int | None = None) -> Iterator[tuple[int, int, Any]]:
        """Each record's first line, the line after its last, and its cells."""
        number, columns = self.first_line, range(width + _SPARE_COLUMNS)
        with self._read(names=columns, nrows=count, chunksize=_RECORDS_AT_A_TIME) as frames:
            for frame in frames:
                for cells in frame.to_numpy().tolist():
                    text = "".join(cells)
                    first, number = number, number + 1 + (text.count("\n") or text.count("\r"))
                    yield first, number, cells

    def _explain(self, complaint: str, width: int) -> str:
        """Name the line at fault. pandas counts records, and a record may span several lines."""
        if found := re.search(r"EOF inside string starting at row (\d+)", complaint):
            before, problem = int(found[1]), "a quotation mark is never closed."
        elif found := re.search(r"in line (\d+), saw (\d+)", complaint):
            before, problem = int(found[1]) - 1, _too_many_cells(int(found[2]), width)
        else:
            return f"{self.path} cannot be read as CSV: {complaint.strip()}"
        ends = (end for _, end, _ in self._records(width, before)) if before else ()
        return f"{self.path}, line {max(ends, default=self.first_line)}: {problem}"


def _workbook_tables(path: Path, required: Headings) -> Iterator[_Lines]:
    """The table of each visible sheet that has one, from its heading on."""
    import pandas

    with _workbook_errors(path), zipfile.ZipFile(path) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > MAX_WORKBOOK_BYTES:
        raise InputError(f"{path} unpacks to more than {MAX_WORKBOOK_BYTES // 2**20} MiB.")
    with _workbook_errors(path):
        workbook = pandas.ExcelFile(path, engine="openpyxl")
    with workbook:
        for sheet in workbook.book.worksheets:
            if sheet.sheet_state != "visible":
                continue
            # pandas fills the whole rectangle, however few of its cells are used.
            area = (sheet.max_row or 0) * (sheet.max_column or 0)
            for number, cells in _sheet_lines(path, workbook, sheet.title, MAX_TITLE_LINES):
                if not _is_heading(cells, required):
                    continue
                if area > MAX_SHEET_CELLS:
                    raise InputError(
                        f"The sheet {sheet.title!r} of {path} spans {area:,} cells. Delete its "
                        "unused rows and columns, or save it as CSV."
                    )
                lines = _sheet_lines(path, workbook, sheet.title, MAX_SHEET_ROWS)
                yield itertools.islice(lines, number - 1, None)
                break


def _sheet_lines(path: Path, workbook: Any, sheet: str, count: int) -> _Lines:
    with _workbook_errors(path):
        frame = workbook.parse(sheet, header=None, nrows=count, dtype=object, na_filter=False)
    for number, values in enumerate(frame.to_numpy(), 1):
        yield number, [_cell_text(value) for value in values]


def _cell_text(value: object) -> str:
    if isinstance(value, float) and math.isnan(value):
        return WORKBOOK_ERROR
    if isinstance(value, int) and abs(value) >= 10**_WORKBOOK_DIGITS:
        return f"{value:.{_WORKBOOK_DIGITS - 1}E}"
    return str(value)


@contextlib.contextmanager
def _workbook_errors(path: Path) -> Iterator[None]:
    try:
        # openpyxl warns about each feature that it ignores, such as data validation.
        with warnings.catch_warnings(action="ignore"):
            yield
    except Exception as error:
        # A damaged workbook fails in the zip, the XML or the cells, each with its own types.
        raise InputError(f"{path} is not an xlsx workbook that can be read ({error}).") from error
