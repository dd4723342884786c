"""The sources that a user leaves out with `--exclude`."""

import itertools
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..schemas.errors import InputError
from ..schemas.phrases import first_few
from .previous import Previous, whole_and_parts
from .readers.name_list import read_names

_ROW_ID = re.compile(r"(?P<split>[a-z]+)-(?P<index>[0-9]{6,})")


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
        previous = self.previous
        inherited = set(previous.excluded) if previous else set()
        if not self.entries and not inherited:
            return set()
        placed = (each.source for each in previous.placements) if previous else ()
        old_names = {name for source in placed for name in whole_and_parts(source)}
        index = _NameIndex((*self.entries, *inherited), old_names)
        index.add(names)
        excluded = inherited | (set().union(*map(index.respellings, inherited)) - old_names)
        index.add(old_names | inherited)
        sources_by_id = previous.sources_by_id() if previous else {}
        unknown = []
        for entry in self.entries:
            if found := index.matches(entry):
                excluded |= found
            elif entry in sources_by_id:
                excluded.add(sources_by_id[entry])
            # One growing file may serve every version, so it may name rows that are gone already.
            elif not (previous and _was_issued(entry, previous)):
                unknown.append(entry)
        if unknown:
            raise InputError(
                f"--exclude names {first_few(list(map(repr, unknown)))}, and no source is "
                f"called that. {self._remedy(unknown[0])}"
            )
        return excluded

    def _remedy(self, entry: str) -> str:
        if _ROW_ID.fullmatch(entry) and not self.previous:
            return "A row's id means something only with --extend."
        remedy = "Write each name as the `source` column has it."
        if entry == self.entries[0]:
            remedy += (
                " If the file is a table, save it as CSV or xlsx, and head the names `source`."
            )
        return remedy


class _NameIndex:
    """Those of the sources' names that some entries can mean. The others are not kept."""

    def __init__(self, entries: Iterable[str], old_names: set[str]) -> None:
        self._wanted = {ending for entry in entries for ending in _endings(_plain(entry))}
        self._old_names = old_names
        self._by_name_or_folder: dict[str, set[str]] = defaultdict(set)
        self._by_ending: dict[str, set[str]] = defaultdict(set)
        self._old_names_in: Counter[str] = Counter()
        """For each leading folder, how many of the previous version's names follow it."""

    def add(self, sources: Iterable[str]) -> None:
        for name in itertools.chain.from_iterable(map(whole_and_parts, sources)):
            plain, *shorter = _endings(_plain(name))
            for key in self._wanted.intersection([plain, *_folders(plain)]):
                self._by_name_or_folder[key].add(name)
            for key in self._wanted.intersection(shorter):
                self._by_ending[key].add(name)
            if shorter and shorter[0] in self._old_names:
                self._old_names_in[name.partition("/")[0]] += 1

    def matches(self, entry: str) -> set[str]:
        """A path from the file manager is longer than a source's name, and a bare name shorter."""
        if found := self._within(entry):
            return found
        if len(found := self._by_ending.get(_plain(entry), set())) > 1:
            first, second = sorted(found)[:2]
            raise InputError(
                f"--exclude names {entry!r}, which may be {first} or {second}. "
                "Write the name with its folder."
            )
        return found

    def respellings(self, old_name: str) -> set[str]:
        """Names gain or lose a leading folder when the command lists other source folders.

        Cameras and scanners number their files alike. So of several longer names, this takes those
        in the folder that holds most of the old sources and, of these, the shortest.
        """

        def rank(name: str) -> tuple[int, int]:
            return -self._old_names_in[name.partition("/")[0]], name.count("/")

        longer = self._by_ending.get(_plain(old_name), set())
        best = min(map(rank, longer), default=None)
        return self._within(old_name) or {name for name in longer if rank(name) == best}

    def _within(self, path: str) -> set[str]:
        """The source or the folder whose name is the longest ending of this path."""
        found = (self._by_name_or_folder.get(ending) for ending in _endings(_plain(path)))
        return next(filter(None, found), set())


def _was_issued(entry: str, previous: Previous) -> bool:
    row = _ROW_ID.fullmatch(entry)
    return row is not None and int(row["index"]) < previous.next_index(row["split"])


NO_EXCLUSIONS = Exclusions()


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
