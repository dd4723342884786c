"""The sources that a user leaves out with `--exclude`."""

import itertools
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..schemas.errors import InputError
from .previous import Previous, whole_and_parts
from .readers.name_list import read_names


@dataclass(frozen=True)
class Exclusions:
    """Entries that each name a source, a folder of sources, or a row of the previous version."""

    entries: tuple[str, ...] = ()
    previous: Previous | None = None

    def among(self, names: Iterable[str]) -> set[str]:
        """The excluded ones of `names` and of the previous version's sources.

        Call this once, with every name by which the user may know a source. An entry that matches
        none is an error, because a mistyped name would publish what was meant to be withheld.
        What earlier versions excluded stays excluded. A file's name covers its parts, such as
        `volume.mha#slice12`, so test those with `is_excluded`.
        """
        inherited = set(self.previous.excluded) if self.previous else set()
        if not self.entries and not inherited:
            return set()
        placed = {each.source for each in self.previous.placements} if self.previous else set()
        wanted = {part for each in (*self.entries, *inherited) for part in _endings(_plain(each))}
        whole: dict[str, set[str]] = defaultdict(set)
        partial: dict[str, set[str]] = defaultdict(set)

        def index(sources: Iterable[str]) -> None:
            for name in itertools.chain.from_iterable(map(whole_and_parts, sources)):
                plain, *shorter = _endings(_plain(name))
                for key in wanted.intersection([plain, *_folders(plain)]):
                    whole[key].add(name)
                for key in wanted.intersection(shorter):
                    partial[key].add(name)

        def by_longest_ending(entry: str) -> set[str]:
            return next((whole[each] for each in _endings(_plain(entry)) if each in whole), set())

        index(names)
        # Names gain or lose a leading folder when the command lists other source folders.
        old_names = {name for source in placed for name in whole_and_parts(source)}
        respelt = (
            by_longest_ending(each) or partial.get(_plain(each), set()) for each in inherited
        )
        excluded = inherited | (set().union(*respelt) - old_names)
        index(placed | inherited)
        sources_by_id = self.previous.sources_by_id() if self.previous else {}
        unknown = []
        for entry in self.entries:
            # A path from the file manager is longer than a source's name, and a bare name shorter.
            if longest := by_longest_ending(entry):
                excluded |= longest
            elif entry in sources_by_id:
                excluded.add(sources_by_id[entry])
            elif len(found := partial.get(_plain(entry), set())) == 1:
                excluded |= found
            elif found:
                first, second = sorted(found)[:2]
                raise InputError(
                    f"--exclude names {entry!r}, which may be {first} or {second}. "
                    "Write the name with its folder."
                )
            else:
                unknown.append(entry)
        if unknown:
            more = f" and {len(unknown) - 3:,} more" if len(unknown) > 3 else ""
            raise InputError(
                f"--exclude names {', '.join(map(repr, unknown[:3]))}{more}, and no source is "
                "called that. Write each name as the `source` column has it."
            )
        return excluded


def excluded_entries(given: Path | str | Sequence[str] | None) -> tuple[str, ...]:
    """`given` is a file of names, or the names themselves."""
    if isinstance(given, Path | str):
        return tuple(read_names(Path(given).expanduser()))
    return tuple(given or ())


def _plain(name: str) -> str:
    """The name as sources are listed, whichever system typed it."""
    return unicodedata.normalize("NFC", name).replace("\\", "/").removeprefix("./").rstrip("/")


def _endings(name: str) -> Iterator[str]:
    """`a/b/c`, then `b/c`, then `c`."""
    parts = name.split("/")
    return ("/".join(parts[start:]) for start in range(len(parts)))


def _folders(name: str) -> Iterator[str]:
    parts = name.split("/")
    return ("/".join(parts[:stop]) for stop in range(1, len(parts)))
