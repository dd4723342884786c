"""What `--exclude` and `use = no` take out of a dataset, and keep out of its later versions."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from ...schemas import InputError
from ...schemas.phrases import first_few
from ..previous import Previous
from ..readers.listing import SourceFile
from .groups import group_by
from .people import person_keys
from .table import Assignment, Source, Status, Table

_ROW_ID = re.compile(r"(?P<split>[a-z_]+)-(?P<index>[0-9]{6,})")


class Exclusions:
    """The lines of `--exclude`: published names, rows' ids, people, paths or bare file names."""

    def __init__(self, entries: Iterable[str], previous: Previous | None = None) -> None:
        self.entries, self.previous = tuple(map(str, entries)), previous

    def among(self, names: Iterable[str]) -> set[str]:
        """For a kind of your own: the excluded ones of `names` and of the earlier sources."""
        previous = self.previous
        inherited = set(previous.manifest.lineage.excluded if previous else ())
        known = {*names, *inherited, *(e.source for e in (previous.placements if previous else ()))}
        table = [Assignment(Source(SourceFile(name)), name=name) for name in sorted(known)]
        return inherited | {each.name for each in self.resolve(table)[0]}

    def may_name(self) -> Callable[[SourceFile], bool]:
        """A quick test that passes every file which an entry could name by its path."""
        ends = {_plain(entry).rpartition("/")[2] for entry in self.entries}
        return lambda file: bool(ends) and not ends.isdisjoint(file.name.split("/"))

    def resolve(self, table: Table) -> tuple[set[Assignment], list[str]]:
        """The lines that the entries name, and the folders among those entries.

        An entry that names nothing is an error, because a mistyped name would publish what was
        meant to be withheld. A path never matches by its ending alone.
        """
        rows = self.previous.short_rows() if self.previous and self.entries else ()
        by_id = {row["id"]: row["source"] for row in rows}
        spellings = {entry: _plain(by_id.get(entry, entry)) for entry in self.entries}
        by_name, by_person = _index(table, set(spellings.values()) - {""})
        named, folders, unknown = [], [], []
        for entry, spelling in spellings.items():
            found = by_name[spelling, True] or by_name[spelling, False]
            meant = sorted({path for path, _ in found})
            if len(meant) > 1 and not by_name[spelling, True]:
                raise InputError(
                    f"--exclude names {entry!r}, which may be {meant[0]} or {meant[1]}. "
                    "Write the name with its folders."
                )
            # A published number stands for the person, whose new files have no number yet.
            numbered = (line.source.identifiers for _, line in found if line.person == spelling)
            keys = set(person_keys(entry)).union(*numbered)
            people = [line for key in keys for line in by_person[key]]
            named += [*(line for _, line in found), *people]
            folders += [path for path in meant if path.endswith("/")]
            if not (found or people or self._was_issued(entry)):
                unknown.append(entry)
        if unknown:
            is_id = _ROW_ID.fullmatch(unknown[0]) and not self.previous
            raise InputError(
                f"--exclude names {first_few(list(map(repr, unknown)))}, and no source is called "
                "that. Write a published name, a person, or a path from the source's root."
                + (" A row's id means something only with --extend." if is_id else "")
            )
        return set(named), folders

    def _was_issued(self, entry: str) -> bool:
        """One growing file may serve every version, so it may name rows that are gone already."""
        row, previous = _ROW_ID.fullmatch(entry), self.previous
        return bool(row and previous and int(row["index"]) < previous.next_index(row["split"]))


def withdraw(table: list[Assignment], exclusions: Exclusions) -> None:
    """Mark what this version withdraws, and what is added to a withdrawn folder, file or person.

    A withdrawn folder gets a line of its own. A person or a file counts as withdrawn once all its
    lines are.
    """
    named, folders = exclusions.resolve(table)
    known = {each.source.file.name for each in table if each.source.file.name.endswith("/")}
    for folder in sorted(set(folders) - known):
        table.append(Assignment(Source(SourceFile(folder), use="no"), status=Status.WITHDRAWN))
    prefixes, gone = tuple(known), _people_out(table, Status.WITHDRAWN)
    for each in table:
        name = each.source.file.name
        has_stayed = each.rows and each.earlier and each.earlier.source.file.name == name
        joins = (name.startswith(prefixes) and not has_stayed) or gone & _owners(each.source, name)
        each.status = Status.WITHDRAWN if each in named or joins else each.status


def apply_use(table: Table) -> None:
    """`use = no` withdraws a line that has rows, and leaves any other out. It is inherited."""
    withheld = _people_out(table, Status.WITHDRAWN, Status.LEFT_OUT)
    for each in table:
        source = each.source
        if _was(each, Status.LEFT_OUT):
            source.state("the earlier version", use="no")
        if not each.rows and not withheld.isdisjoint(source.identifiers):
            source.state("the person's earlier files", use="no")
        if source.use == "no" and each.rows:
            each.status = Status.WITHDRAWN
        elif source.use == "no" and each.status is not Status.WITHDRAWN and not each.item.problem:
            each.status = Status.LEFT_OUT


def withdraw_copies(table: Table) -> None:
    """Withdraw the copies of what is withdrawn now, and the new copies of what was so earlier.

    A file that never had a row and is marked `use = no` may be an overlay or a spare copy, so a
    copy of it stays if the table says `yes` to that.
    """
    for copies in group_by(table, lambda each: each.copy_group).values():
        statuses = {each.status for each in copies}
        is_now = any(e.status is Status.WITHDRAWN and not _was(e, Status.WITHDRAWN) for e in copies)
        for each in (each for each in copies if each.is_active):
            is_unwanted = Status.LEFT_OUT in statuses and each.source.use != "yes"
            if Status.WITHDRAWN in statuses and (is_now or each.is_new or each.is_corrected):
                each.status = Status.WITHDRAWN
            elif each.is_new and (is_unwanted or Status.REPLACED in statuses):
                each.status = Status.COPY


def _people_out(table: Table, *statuses: Status) -> set[str]:
    """The `_owners` all of whose earlier lines had one of these statuses.

    Today's table may name such a person for the first time. It cannot bring one back, by giving
    her a file that was someone else's.
    """
    earlier: dict[bool, set[str]] = {True: set(), False: set()}
    today: dict[bool, set[str]] = {True: set(), False: set()}
    for each in table:
        if (old := each.earlier) and old.status is not Status.UNUSABLE:
            earlier[old.status in statuses] |= _owners(old.source, each.source.file.name)
            today[old.status in statuses].update(each.source.identifiers)
    return (earlier[True] | (today[True] - today[False])) - earlier[False]


def _owners(source: Source, file_name: str) -> set[str]:
    """Its person's identifiers, and its file, by today's name, which no identifier can equal."""
    return {*source.identifiers, f"file {file_name}"} - {"file "}


def _was(line: Assignment, status: Status) -> bool:
    return bool(line.earlier and line.earlier.status is status)


def _index(table: Table, wanted: set[str]) -> tuple[dict, dict]:
    """Two ways to look lines up.

    Returns:
        By a wanted spelling and whether it is exact: each line, after the file or folder that the
        spelling means there. And by a person's key: that person's lines.
    """
    by_name, by_person = defaultdict(list), defaultdict(list)
    has_sites = len({each.source.file.root for each in table} - {""}) > 1
    for line in table if wanted else ():
        for spelling, is_exact, meant in _spellings(line, has_sites):
            if spelling in wanted:
                by_name[spelling, is_exact].append((meant, line))
        for key in line.source.identifiers:
            by_person[key].append(line)
    return by_name, by_person


def _spellings(line: Assignment, has_sites: bool) -> Iterator[tuple[str, bool, str]]:
    """Each way to name the line, whether that is exact, and the file or folder that it means."""
    file, part = line.source.file, line.item.part
    old = line.earlier.source.file.name if line.earlier else ""
    yield from ((name, True, "") for name in (line.name, line.published_file, line.person))
    within = file.name.partition("/")[2] if has_sites else ""
    for name, is_exact in ((file.name, True), (file.location, True), (old, False), (within, False)):
        yield name + part, is_exact, file.name
        # The same number of names is cut from both, so that both still name one folder.
        for path, meant in zip(_ancestors(name), _ancestors(file.name), strict=False):
            yield path, is_exact, meant if meant == file.name else f"{meant}/"
    bare = file.name.rpartition("/")[2]
    yield from ((name, False, file.name) for name in (bare, bare + part))


def _ancestors(path: str) -> Iterator[str]:
    """`a/b/c`, then `a/b`, then `a`."""
    while path:
        yield path
        path = path.rpartition("/")[0]


def _plain(entry: str) -> str:
    """The name as sources are listed, whichever system typed it."""
    name = unicodedata.normalize("NFC", os.path.expanduser(entry))
    return name.replace("\\", "/").removeprefix("./").rstrip("/")
