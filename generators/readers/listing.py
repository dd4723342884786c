"""Finding source files, in an order and under names that do not depend on the machine."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...schemas.errors import InputError, UnreadableFile
from ...schemas.manifest import MANIFEST_NAME, STAGING_NAME
from ...schemas.recipe_file import RECIPE_NAME
from .zips import check_bytes, list_members, read_member

_LITTER = {"__macosx", "thumbs.db", "desktop.ini", "@eadir", "$recycle.bin", "lost+found"}
_OWN_FILE = re.compile(r"\.(key|sources|text-check)(\.\d+)?\.(csv|png)$")
"""The private files that sonoset writes beside a dataset."""


class SourceFile(NamedTuple):
    name: str
    """Relative to its source, with forward slashes. With several sources, it starts with the
    source's own name."""
    path: str = ""
    """Of the file, or of the zip that holds it. Empty if the file is not on hand."""
    root: str = ""
    """The absolute path of the source in which it was found."""
    member: str = ""
    """Its name in the zip."""

    @property
    def location(self) -> str:
        """Its absolute path, as a file manager shows it."""
        return portable_name(f"{self.path}/{self.member}" if self.member else self.path)

    def read(self, first_bytes: int | None = None) -> bytes:
        """The whole file, or its start. An `UnreadableFile` gives the reason without the name."""
        if self.member:
            return read_member(self.path, self.member, first_bytes)
        try:
            check_bytes(first_bytes or os.path.getsize(self.path))
            with open(self.path, "rb") as file:
                return file.read(first_bytes)
        except OSError as error:
            raise UnreadableFile(f"not readable ({error.strerror})") from error


def is_litter(name: str) -> bool:
    """Whether a file or folder is one that systems and editors leave behind."""
    return name.startswith((".", "~$")) or name.lower() in _LITTER


def source_names(sources: Sequence[Path]) -> dict[str, str]:
    """Each source's own name by its absolute path, numbered if an earlier source has it too."""
    uses: Counter[str] = Counter()
    names: dict[str, str] = {}
    for source in sources:
        if not source.exists():
            raise InputError(f"The source {source} does not exist.")
        root = os.path.abspath(source)
        name = re.sub(r"(?i)\.zip$", "", portable_name(os.path.basename(root)))
        uses[name] += 1
        names.setdefault(root, name if uses[name] == 1 else f"{name}-{uses[name]}")
    return names


def list_files(
    sources: Sequence[Path], suffixes: tuple[str, ...] = ("",), others: list[str] | None = None
) -> Iterator[SourceFile]:
    """The files with these lower-case suffixes, in any order. `others` gets the rest's names.

    A source is a file or a folder tree. Symlinks are followed, and each folder is read once.
    Datasets inside a tree are passed over.
    """
    visited: set[tuple[int, int]] = set()
    for root, name in source_names(sources).items():
        own = portable_name(os.path.basename(root))
        if os.path.isdir(root):
            prefix = f"{name}/" if len(sources) > 1 else ""
            for file in _walk(SourceFile(prefix, root, root), visited):
                if file.name.lower().endswith(suffixes):
                    yield file
                elif others is not None:
                    others.append(file.name)
        elif own.lower().endswith(suffixes):
            yield SourceFile(own if own == name else f"{name}/{own}", root, root)
        else:
            raise InputError(f"{root} is none of these kinds of file: {' '.join(sorted(suffixes))}")


def list_zip(archive: SourceFile, prefix: str) -> Iterator[SourceFile]:
    """The files inside a zip, which are read in place."""
    for name, member in list_members(archive.path).items():
        if not any(map(is_litter, name.split("/"))):
            yield archive._replace(name=prefix + name, member=member)


def _walk(folder: SourceFile, visited: set[tuple[int, int]]) -> Iterator[SourceFile]:
    """The folder's `name` is what the names of its files start with."""
    status = os.stat(folder.path)
    if (status.st_dev, status.st_ino) in visited or _holds_dataset(Path(folder.path)):
        return
    visited.add((status.st_dev, status.st_ino))
    subfolders = []
    for entry in os.scandir(folder.path):
        if is_litter(entry.name) or _OWN_FILE.search(entry.name):
            continue
        found = SourceFile(folder.name + portable_name(entry.name), entry.path, folder.root)
        # A dead or looping link is listed, so that its reader reports it. A pipe would block that.
        if (entry.is_symlink() and not os.path.exists(entry)) or entry.is_file():
            yield found
        elif entry.is_dir():
            subfolders.append(found._replace(name=f"{found.name}/"))
    # In order, so that a folder with two links to it gets the same name on every machine.
    for subfolder in sorted(subfolders):
        yield from _walk(subfolder, visited)


def _holds_dataset(folder: Path) -> bool:
    is_finished = (folder / MANIFEST_NAME).exists() and (folder / RECIPE_NAME).exists()
    return is_finished or (folder / STAGING_NAME).exists()


def portable_name(name: str) -> str:
    """The name as composed Unicode: macOS decomposes accents, and Linux allows any bytes."""
    return unicodedata.normalize("NFC", os.fsencode(name).decode(errors="backslashreplace"))


def without_suffix(name: str) -> str:
    """DICOM files are often named by numbers with dots between them, and those are no suffix."""
    return re.sub(r"(?i)\.[a-z][a-z0-9]{1,4}(\.gz)?$", "", name)
