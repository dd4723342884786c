"""Finding source files, in an order and under names that do not depend on the machine."""

import os
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...schemas.errors import InputError
from ...schemas.manifest import MANIFEST_NAME, STAGING_NAME
from ...schemas.recipe_file import RECIPE_NAME

_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "lost+found"}


class SourceFile(NamedTuple):
    name: str
    """Relative to its source, with forward slashes, so that it holds no path of this machine."""
    path: str


def is_litter(name: str) -> bool:
    """Whether a file or folder is one that systems and editors leave behind."""
    return name.startswith((".", "~$")) or name.lower() in _LITTER


def find_files(sources: Sequence[Path], suffixes: Collection[str]) -> list[SourceFile]:
    """The files with these lower-case suffixes, in any case, sorted by name."""
    return sorted(iter_files(sources, suffixes))


def iter_files(sources: Sequence[Path], suffixes: Collection[str]) -> Iterator[SourceFile]:
    """The files of `find_files` in any order, without holding a folder's listing in memory.

    A source is a file or a folder tree. With several sources, names start with the source's own.
    Symlinks are followed, and each folder is read once. Datasets inside a tree are passed over.
    """
    wanted = tuple(suffixes)
    visited: set[tuple[int, int]] = set()
    uses: Counter[str] = Counter()
    for source in sources:
        if not source.exists():
            raise InputError(f"The source {source} does not exist.")
        label = portable_name(Path(os.path.abspath(source)).name)
        uses[label] += 1
        prefix = f"{label}-{uses[label]}/" if uses[label] > 1 else f"{label}/"
        if source.is_dir():
            yield from _walk(str(source), prefix if len(sources) > 1 else "", wanted, visited)
        elif label.lower().endswith(wanted):
            yield SourceFile(prefix + label if uses[label] > 1 else label, str(source))
        else:
            raise InputError(f"{source} is none of these kinds of file: {' '.join(sorted(wanted))}")


def _walk(
    root: str, prefix: str, suffixes: tuple[str, ...], visited: set[tuple[int, int]]
) -> Iterator[SourceFile]:
    pending = [(root, prefix)]
    while pending:
        folder, prefix = pending.pop()
        status = os.stat(folder)
        if (status.st_dev, status.st_ino) in visited:
            continue
        visited.add((status.st_dev, status.st_ino))
        if _holds_dataset(Path(folder)):
            continue
        subfolders = []
        with os.scandir(folder) as listing:
            for entry in listing:
                if is_litter(entry.name):
                    continue
                # os.path's tests, unlike the entry's own, answer False for a link that loops.
                if os.path.isdir(entry) if entry.is_symlink() else entry.is_dir():
                    subfolders.append((entry.path, f"{prefix}{portable_name(entry.name)}/"))
                elif entry.name.lower().endswith(suffixes) and _is_file_or_dead_link(entry):
                    yield SourceFile(prefix + portable_name(entry.name), entry.path)
        # In order, so that a folder with two links to it gets the same name on every machine.
        pending += sorted(subfolders, reverse=True)


def _holds_dataset(folder: Path) -> bool:
    is_finished = (folder / MANIFEST_NAME).exists() and (folder / RECIPE_NAME).exists()
    return is_finished or (folder / STAGING_NAME).exists()


def _is_file_or_dead_link(entry: os.DirEntry[str]) -> bool:
    """A dead link is listed, so that its reader reports it. A pipe would block the reader."""
    if entry.is_symlink():
        return os.path.isfile(entry) or not os.path.exists(entry)
    return entry.is_file()


def portable_name(name: str) -> str:
    """The name as composed Unicode: macOS decomposes accents, and Linux allows any bytes."""
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))
