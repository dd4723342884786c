"""What rank 0 knows about each file. It lies in a temporary SQLite database, and not in memory."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ..readers.listing import SourceFile
from .attribution import Attribution, image_id, read_attributions

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE listed (name TEXT, path BLOB);
CREATE TABLE photos (
    number INTEGER PRIMARY KEY, name TEXT, path BLOB, sha256 TEXT, pixels INTEGER,
    image_id TEXT, home BLOB, author TEXT, title TEXT, licence TEXT, link TEXT
);
"""


class Photo(NamedTuple):
    number: int
    """Its place in the order in which files are examined."""
    name: str
    path: str
    sha256: str
    pixels: int
    attribution: Attribution = Attribution()


class Catalogue:
    def __init__(self) -> None:
        # An empty name makes a private database, which moves to disk when it outgrows its cache.
        self._database = sqlite3.connect("")
        self._database.executescript(_SCHEMA)

    def close(self) -> None:
        self._database.close()

    def add_files(self, files: Iterable[SourceFile]) -> int:
        rows = ((file.name, os.fsencode(file.path)) for file in files)
        return self._database.executemany("INSERT INTO listed VALUES (?, ?)", rows).rowcount

    def names(self) -> Iterator[str]:
        return (name for (name,) in self._database.execute("SELECT name FROM listed"))

    def shuffle(self, seed: int, comes_first: Callable[[str], bool]) -> int:
        """Number the files in a seeded order, and return how many of them come first.

        The order ignores their folders, so it does not matter how the sources are given.
        """

        def sort_key(name: str) -> bytes:
            own = hashlib.blake2b(f"{seed}/{name.rpartition('/')[2]}".encode(), digest_size=8)
            return bytes([not comes_first(name)]) + own.digest()

        self._database.create_function("sort_key", 1, sort_key)
        self._database.execute(
            "CREATE TABLE files AS SELECT name, path FROM listed ORDER BY sort_key(name), name"
        )
        first = sum(map(comes_first, self.names()))
        self._database.execute("DROP TABLE listed")
        return first

    def files(self, numbers: range) -> list[SourceFile]:
        rows = self._database.execute(
            "SELECT name, path FROM files WHERE rowid > ? AND rowid <= ? ORDER BY rowid",
            (numbers.start, numbers.stop),
        )
        return [SourceFile(name, os.fsdecode(path)) for name, path in rows]

    def add_photos(self, photos: Iterable[Photo]) -> None:
        self._database.executemany(
            "INSERT INTO photos VALUES (?, ?, ?, ?, ?, ?, ?, NULL, NULL, NULL, NULL)",
            (
                (
                    *(photo.number, photo.name, os.fsencode(photo.path), photo.sha256),
                    *(photo.pixels, image_id(photo.name), _prefix(os.path.dirname(photo.path))),
                )
                for photo in photos
            ),
        )

    def attribute(self, sources: Sequence[Path]) -> None:
        """Give the photos their attributions. A complete row from a nearer table wins."""
        homes = self._database.execute("SELECT DISTINCT home FROM photos").fetchall()
        tables = read_attributions((Path(os.fsdecode(home)) for (home,) in homes), sources)
        for folder, rows in tables:
            self._database.execute("CREATE INDEX IF NOT EXISTS by_id ON photos (image_id)")
            prefix = _prefix(folder)
            # Cameras number their files alike, so a table applies only below its own folder.
            self._database.executemany(
                "UPDATE photos SET author = ?, title = ?, licence = ?, link = ? "
                "WHERE image_id = ? AND substr(home, 1, ?) = ? AND (? OR author IS NULL)",
                ((*row, key, len(prefix), prefix, row.is_complete) for key, row in rows),
            )

    def photo(self, number: int) -> Photo:
        name, path, sha256, pixels, *attribution = self._database.execute(
            "SELECT name, path, sha256, pixels, author, title, licence, link "
            "FROM photos WHERE number = ?",
            (int(number),),
        ).fetchone()
        known = Attribution(*(each or "" for each in attribution))
        return Photo(int(number), name, os.fsdecode(path), sha256, pixels, known)


def _prefix(folder: str | Path) -> bytes:
    return os.fsencode(os.path.join(os.path.abspath(folder), ""))
