"""The table as CSV: the proposal that a user edits, and the key beside a finished dataset."""

import csv
import io
import re
from base64 import b32decode, b32encode
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from ...schemas import InputError
from ...schemas.manifest import whole_and_parts
from ..readers.listing import SourceFile
from ..readers.tables import read_table
from .table import CELLS, Assignment, Item, Source, Status

_CHANGED = re.compile(r"'*(?:[=+\-@\t\r]|(?!(?:0|[1-9]\d{0,10})$)\d[\d.,:/Ee-]*$)")
"""What a spreadsheet runs as a formula, or respells as a number or a date."""
_KEY_COLUMNS = (
    *("source", "file", *CELLS, "why", "status", "published_person", "identifiers"),
    *("digest", "mask_digest", "signature", "copies", "root", "path"),
)
_FORMAT_1_HEADINGS = {"published_person": ["patient"], "identifiers": ["patient_identifiers"]}


def table_csv(sources: Iterable[Source], carried: Mapping[str, str]) -> bytes:
    """`carried` gives the heading of each of the lines' `values` that is written too."""
    rows = ([*_cells(each), *(each.values.get(name, "") for name in carried)] for each in sources)
    return _csv(["file", *CELLS, "why", *carried.values()], rows)


def key_csv(table: Iterable[Assignment]) -> bytes:
    """A line for each item, with what the next version needs to recognise it."""

    def line(each: Assignment) -> list[str]:
        source, item = each.source, each.item
        signature = b32encode(item.signature).decode().rstrip("=")
        codes = (item.digest, item.mask_digest, signature, str(each.copy_group))
        return [
            *(each.name, *_cells(source, each.split), each.status, each.person),
            " ".join(source.identifiers),
            # Each code stands behind a letter, so that a spreadsheet never takes it for a number.
            *(code and f"x{code}" for code in codes),
            *(source.file.root, source.file.location),
        ]

    return _csv(_KEY_COLUMNS, map(line, table))


def read_key(path: Path) -> Iterator[Assignment]:
    """The lines of a key. That of format 1 has only names and people."""
    optional = {name: [name, *_FORMAT_1_HEADINGS.get(name, ())] for name in _KEY_COLUMNS}
    for _, written in read_table(path, {"source": ["source"], "file": ["file"]}, optional):
        row = {name: unescaped(cell) for name, cell in written.items()}
        part = row["source"].removeprefix(whole_and_parts(row["source"])[-1])
        # Format 1 names a clip's frame in place of its file.
        file_name = row["file"] if row["status"] else whole_and_parts(row["file"])[-1]
        source = Source(SourceFile(file_name, row["path"], row["root"]))
        source.state("the earlier version", **{cell: row[cell] for cell in CELLS})
        source.identifiers = tuple(row["identifiers"].split())
        signature = row["signature"][1:] + "=" * (-len(row["signature"][1:]) % 8)
        try:
            status, copies = Status(row["status"] or Status.USED), int(row["copies"][1:] or -1)
            item = Item(row["digest"][1:], part, row["mask_digest"][1:], b32decode(signature))
        except ValueError as error:
            raise InputError(f"{path} is damaged in the line of {file_name!r}: {error}.") from error
        person = row["published_person"]
        yield Assignment(source, item, row["source"], person, copy_group=copies, status=status)


def unescaped(cell: str) -> str:
    """The cell without the apostrophe that kept a spreadsheet from changing it."""
    return cell[1:] if cell.startswith("'") and _CHANGED.match(cell) else cell


def _cells(source: Source, split: str = "") -> list[str]:
    cells = {name: getattr(source, name) for name in CELLS}
    cells |= {"split": split or source.split, "use": source.use or "yes"}
    return [source.file.name, *cells.values(), "; ".join(source.why)]


def _csv(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> bytes:
    """With a byte-order mark, without which a spreadsheet does not take the text for UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text)
    for row in (headings, *rows):
        writer.writerow(f"'{cell}" if _CHANGED.match(cell) else cell for cell in row)
    return text.getvalue().encode("utf-8-sig", errors="backslashreplace")
