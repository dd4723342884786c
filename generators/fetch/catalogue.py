"""Open Images' table of photos: a seeded order over it, and the rows of the photos fetched."""

import contextlib
import csv
import hashlib
import heapq
import os
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from ...schemas.errors import InputError
from ..job.atomic import replacing
from ..photos.attribution import OPEN_IMAGES_ID
from ..readers.tables import read_table

HEADINGS = (
    *("ImageID", "Subset", "OriginalURL", "OriginalLandingURL", "License", "AuthorProfileURL"),
    *("Author", "Title", "OriginalSize", "OriginalMD5", "Thumbnail300KURL", "Rotation"),
)
_CREDIT = ("ImageID", "OriginalLandingURL", "License", "Author")

Entry = tuple[str, ...]
"""A photo's cells, in the order of HEADINGS."""


def in_seeded_order(listing: Path, seed: int, batch: int) -> Iterator[Entry]:
    """Every photo once, in an order that follows from the seed and the ids alone.

    Only `batch` rows are held: when they run out, the table is read again for the next ones.
    """
    last = b""
    while ranked := heapq.nsmallest(batch, _ranked(listing, seed, after=last)):
        for rank, entry in ranked:
            if rank != last:
                last = rank
                yield entry
        if len(ranked) < batch:
            return


def _ranked(listing: Path, seed: int, after: bytes) -> Iterator[tuple[bytes, Entry]]:
    required = {name: [name] for name in _CREDIT}
    optional = {name: [name] for name in HEADINGS if name not in _CREDIT}
    for row in read_table(listing, required, optional):
        # The id becomes part of a path and a URL, so malformed ones are skipped.
        if OPEN_IMAGES_ID.fullmatch(row["ImageID"]):
            rank = hashlib.sha256(f"{seed} {row['ImageID']}".encode()).digest()
            if rank > after:
                yield rank, tuple(map(row.__getitem__, HEADINGS))


def check_credits(table: Path) -> None:
    """Refuse a table to which official rows cannot be added as they are."""
    with contextlib.suppress(FileNotFoundError), table.open("rb") as file:
        heading = file.readline(1000).decode("utf-8-sig", "replace")
        if heading.strip().replace('"', "") != ",".join(HEADINGS):
            raise InputError(
                f"{table} does not start with Open Images' own headings, so no rows can be added "
                "to it. Move it away, or fetch into another folder."
            )


def add_credits(table: Path, entries: Iterable[Entry], scratch: Path) -> None:
    """Append the rows that `table` lacks, atomically. Its existing rows are not rewritten."""
    lacking = {entry[0]: entry for entry in entries}
    if table.exists():
        for row in read_table(table, {"ImageID": ["ImageID"]}):
            lacking.pop(row["ImageID"], None)
    if not lacking:
        return
    table.parent.mkdir(exist_ok=True)
    with replacing(table, scratch) as partial:
        if table.exists():
            shutil.copyfile(table, partial)
        else:
            partial.write_bytes(",".join(HEADINGS).encode())
        with partial.open("rb") as file:
            file.seek(-1, os.SEEK_END)
            lacks_line_end = file.read() != b"\n"
        with partial.open("a", encoding="utf-8", newline="") as stream:
            stream.write("\r\n" * lacks_line_end)
            csv.writer(stream).writerows(lacking.values())
