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
    """Relative to its source, with forward slashes: safe to publish."""
    path: str


def is_litter(name: str) -> bool:
    """Whether a file or folder is one that systems and editors leave behind."""
    return name.startswith((".", "~$")) or name.lower() in _LITTER


def find_files(sources: Sequence[Path], suffixes: Collection[str]) -> list[SourceFile]:
    """The files with these lower-case suffixes, in any case, sorted by name.

    A source is a file or a folder tree. With several sources, names start with the source's own.
    Symlinks are followed, and each folder is read once. Datasets inside a tree are passed over.
    """
    wanted = tuple(suffixes)
    visited: set[tuple[int, int]] = set()
    uses: Counter[str] = Counter()
    found: list[SourceFile] = []
    for source in sources:
        if not source.exists():
            raise InputError(f"The source {source} does not exist.")
        label = _portable(Path(os.path.abspath(source)).name)
        uses[label] += 1
        prefix = f"{label}-{uses[label]}/" if uses[label] > 1 else f"{label}/"
        if source.is_dir():
            found += _walk(str(source), prefix if len(sources) > 1 else "", wanted, visited)
        elif label.lower().endswith(wanted):
            found.append(SourceFile(prefix + label if uses[label] > 1 else label, str(source)))
        else:
            raise InputError(f"{source} is none of these kinds of file: {' '.join(sorted(wanted))}")
    return sorted(found)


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
        with os.scandir(folder) as listing:
            entries = {entry.name: entry for entry in listing}
        if STAGING_NAME in entries or (MANIFEST_NAME in entries and RECIPE_NAME in entries):
            continue
        for name in sorted(entries, reverse=True):
            entry = entries[name]
            if is_litter(name):
                continue
            # os.path's tests, unlike the entry's own, answer False for a link that loops.
            linked = entry.is_symlink()
            if os.path.isdir(entry) if linked else entry.is_dir():
                pending.append((entry.path, f"{prefix}{_portable(name)}/"))
            elif name.lower().endswith(suffixes) and (
                # A dead link is listed, so that its reader reports it; a pipe would block.
                entry.is_file()
                if not linked
                else os.path.isfile(entry) or not os.path.exists(entry)
            ):
                yield SourceFile(prefix + _portable(name), entry.path)


def _portable(name: str) -> str:
    """macOS decomposes accents, and Linux allows names that are not text at all."""
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))
