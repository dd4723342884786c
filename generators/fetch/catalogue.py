"""Open Images' table of photos: a seeded order over it, and the rows of the photos fetched."""

import csv
import hashlib
import heapq
import io
import itertools
from collections.abc import Iterable, Iterator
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
    ranked = heapq.nsmallest(most, _ranked(listing, seed))
    return [next(repeats)[1] for _, repeats in itertools.groupby(ranked, key=lambda each: each[0])]


def _ranked(listing: Path, seed: int) -> Iterator[tuple[bytes, Entry]]:
    required = {name: [name] for name in _CREDIT}
    optional = {name: [name] for name in HEADINGS if name not in _CREDIT}
    for _, row in read_table(listing, required, optional):
        # The id becomes part of a path and a URL, so malformed ones are skipped.
        if OPEN_IMAGES.names.fullmatch(row["ImageID"]):
            rank = hashlib.sha256(f"{seed} {row['ImageID']}".encode()).digest()
            yield rank, tuple(map(row.__getitem__, HEADINGS))


def add_credits(table: Path, entries: Iterable[Entry]) -> None:
    """Append the rows that `table` lacks, atomically. Its existing rows are not rewritten."""
    heading = ",".join(HEADINGS)
    if not table.exists():
        write_atomically(table, heading.encode())
    with table.open(encoding="utf-8-sig", errors="replace") as stream:
        if stream.readline(1000).strip().replace('"', "") != heading:
            raise InputError(
                f"{table} does not start with Open Images' own headings, so no rows can be added "
                "to it. Move it away, or fetch into another folder."
            )
    credited = {row["ImageID"] for _, row in read_table(table, {"ImageID": ["ImageID"]})}
    if lacking := [entry for entry in entries if entry[0] not in credited]:
        csv.writer(rows := io.StringIO()).writerows(lacking)
        write_atomically(table, table.read_bytes().rstrip() + f"\r\n{rows.getvalue()}".encode())
