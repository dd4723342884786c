"""Open Images' table of photos: a seeded order over it, and the rows of the photos fetched."""

import csv
import heapq
import io
import itertools
from collections.abc import Iterable
from hashlib import sha256
from pathlib import Path

from ...schemas.errors import InputError
from ..job.atomic import write_atomically
from ..photos.attribution import OPEN_IMAGES
from ..readers.tables import read_table

HEADINGS = (
    *("ImageID", "Subset", "OriginalURL", "OriginalLandingURL", "License", "AuthorProfileURL"),
    *("Author", "Title", "OriginalSize", "OriginalMD5", "Thumbnail300KURL", "Rotation"),
)
_CREDIT = ("ImageID", "OriginalLandingURL", "License", "Author")

Entry = tuple[str, ...]
"""A photo's cells, in the order of HEADINGS."""


def in_seeded_order(listing: Path, seed: int, most: int) -> list[Entry]:
    """The first photos, each once, in an order that follows from the seed and the ids alone.

    Only the first `most` rows in that order are held, and never the whole table.
    """
    required = {name: [name] for name in _CREDIT}
    optional = {name: [name] for name in HEADINGS if name not in _CREDIT}
    rows = (row for _, row in read_table(listing, required, optional))
    # The id becomes part of a path and a URL, so malformed ones are skipped.
    named = (row for row in rows if OPEN_IMAGES.names.fullmatch(row["ImageID"]))
    entries = (tuple(map(row.__getitem__, HEADINGS)) for row in named)
    first = heapq.nsmallest(most, entries, lambda e: sha256(f"{seed} {e[0]}".encode()).digest())
    return [next(repeats) for _, repeats in itertools.groupby(first, key=lambda entry: entry[0])]


def add_credits(table: Path, entries: Iterable[Entry]) -> None:
    """Append the rows that `table` lacks, atomically. Its existing rows are not rewritten."""
    lacking, heading = {entry[0]: entry for entry in entries}, ",".join(HEADINGS)
    if not table.exists():
        write_atomically(table, heading.encode())
    with table.open(encoding="utf-8-sig", errors="replace") as stream:
        if stream.readline(1000).strip().replace('"', "") != heading:
            raise InputError(
                f"{table} does not start with Open Images' own headings, so no rows can be added "
                "to it. Move it away, or fetch into another folder."
            )
    # FiftyOne's table lists a whole split, so its ids are not held.
    for _, row in read_table(table, {"ImageID": ["ImageID"]}):
        lacking.pop(row["ImageID"], None)
    if lacking:
        csv.writer(rows := io.StringIO()).writerows(lacking.values())
        write_atomically(table, table.read_bytes().rstrip() + f"\r\n{rows.getvalue()}".encode())
