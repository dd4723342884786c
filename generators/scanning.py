"""The first half of the pipeline: list, scan, inspect, and join with the earlier version."""

import hashlib
import heapq
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..schemas import InputError, OpenQuestions
from ..schemas.phrases import counted, first_few
from .job.key_file import write_private
from .plan import digest
from .previous import Previous
from .readers.listing import SourceFile, source_names
from .scan.summary import questions, summary
from .scan.user_tables import UserTables
from .source_kind import SourceKind
from .sources.key import table_csv
from .sources.table import Assignment, Item, Source, Status, Table
from .sources.versions import earlier_table, join_versions, mark_corrections, publish_names
from .sources.withdrawals import Exclusions, apply_use, withdraw
from .world import World

WHOLE_FOLDER_FILES = 1000
"""A folder of this many files is always read whole, so that every bad file in it is named."""
REUSED_BLOCK_BYTES = 12 * 2**20
_MISSING = "named in a table, but missing"


class Scan:
    """Fills the table of sources. Every rank holds the same one, and calls each method."""

    def __init__(self, kind: SourceKind, exclusions: Exclusions, world: World) -> None:
        self.kind, self.exclusions, self.world = kind, exclusions, world
        self.file_count = 0
        self.items: dict[str, list[Item]] = {}
        """What each file that has been read yields, by the file's name."""
        self._files: list[SourceFile] = []
        """On rank 0 alone."""
        # Freeing one large block stops glibc from returning each image's buffers to the system:
        # see M_MMAP_THRESHOLD in mallopt(3). That saves a tenth of a B-mode job's time.
        np.empty(REUSED_BLOCK_BYTES, np.uint8)

    @property
    def is_sampled(self) -> bool:
        return self.kind.on_unusable == "skip" and self.file_count > WHOLE_FOLDER_FILES

    def table(self, most_files: int | None = None) -> list[Assignment]:
        """The lines of the files and of the earlier version, in a seeded order if they are many."""
        kind, world, previous = self.kind, self.world, self.kind.previous
        earlier = world.on_root(lambda: earlier_table(previous)) if previous else []
        lines, self.file_count = world.on_root(lambda: self._list(earlier, most_files))
        table = join_versions(self._inspect(lines), earlier)
        publish_names(table, kind.options.keep_names)
        if previous and not previous.key:
            self._require_key(table, previous)
        kind.identify(table)
        withdraw(table, self.exclusions)
        apply_use(table)
        present = {e.source.file.name: e for e in table if e.source.file.name in self.items}
        usable = {e.source.file.name: e for e in table if e.status is Status.USED}
        out = (Status.WITHDRAWN, Status.LEFT_OUT)
        kind.complete([e for e in (present | usable).values() if e.status not in out])
        withdraw(table, self.exclusions)  # Again, for the people whom `complete` has named.
        if previous:
            redrawn, stand_ins = world.on_root(lambda: self._read_old_rows(table, previous))
            for each in table:
                each.item = stand_ins.get(each.name, each.item)
            mark_corrections(table, redrawn, previous.name)
        return table

    def report(self, table: Table, proposal: Path, *, always: bool = False) -> None:
        """Print what the table says, and stop on any problem or question.

        The table is written to `proposal` if a question is open. With `always` it is written in
        any case, and questions are only printed.
        """
        problems = list(dict.fromkeys(self._problems(table)))
        present = (each.source for each in table if each.status is not Status.ABSENT)
        read = {each.file.name: each for each in present if each.file.name in self.items}
        masks = {name for each in read.values() for name in each.mask.split(";")}
        lines = [each for name, each in read.items() if each.file.path and name not in masks]
        asked = questions([each for each in lines if each.is_open], proposal)
        for line in (*summary(lines), *(asked if always else ())):
            self.world.progress.note(line)
        if others := list(map(repr, sorted(self.kind.other_files))):
            self.world.progress.note(f"Not sources, by their file types: {first_few(others)}.")
        if problems:
            raise InputError(" ".join(problems[: 1 if "\n" in problems[0] else 3]))
        if always or asked:
            text = table_csv(lines, getattr(self.kind.recipe, "carried_columns", {}))
            self.world.on_root(lambda: write_private(proposal, text))
        if asked and not always:
            advice = "Read that table, correct what is wrong, and accept it with --table:"
            raise OpenQuestions("\n".join([*asked, advice]), str(proposal))

    def _problems(self, table: Table) -> Iterator[str]:
        """What stops the run. Where a kind asks about an unusable file, that becomes a proposal."""
        is_lenient = getattr(self.kind.options, "skip_unusable", False)
        staying = {each.source.file.name for each in table if each.status is not Status.WITHDRAWN}
        kept = {e.earlier.source.file.name for e in table if e.rows and e.earlier and e.is_active}
        for each in table:
            source, problem = each.source, each.item.problem
            # The items of a file share its line, so a withdrawn one leaves that to the others.
            if source.file.name not in staying:
                source.use, source.is_open = "no", False
            elif source.use == "no" and not source.file.path and source.file.name in kept:
                yield f"{problem} It has moved. To withdraw it, give the name that it has now."
            elif is_lenient or source.use == "no" or not problem or each.status is Status.WITHDRAWN:
                continue
            elif each.item.omitted == _MISSING:
                yield from [] if each.earlier else [problem]
            elif self.kind.on_unusable == "stop":
                yield problem
            elif self.kind.on_unusable == "ask":
                source.propose(problem, use="no")

    def _list(self, earlier: Table, most: int | None) -> tuple[list[Source], int]:
        """The lines, as far as they can be filled before any file is read, and the file count."""
        kind, tables = self.kind, self.kind.options.table
        files = self._files = self._files or sorted(kind.files())
        if kind.sources and not files:
            raise InputError(
                f"There is no {kind.noun} in {', '.join(map(str, kind.sources))}: no file ends in "
                f"{' '.join(kind.suffixes)}. Archives must be unpacked."
            )
        self.file_count = len(files)
        chosen = self._sample(earlier, most) if self.is_sampled else files
        lines = {file.name: Source(file) for file in (files if tables else chosen)}
        users = UserTables(lines, [each.source for each in earlier], kind.options)
        users.apply_given(source_names([each for each in kind.sources if each.exists()]))
        left_out = {e.source.file.location for e in earlier if e.status is Status.LEFT_OUT} - {""}
        for line in lines.values():
            if left_out and line.file.location in left_out:
                line.state("the earlier version", use="no")
        if self.is_sampled:
            stated = (each.file for each in lines.values() if each.why)
            order = sorted({*chosen, *stated}, key=self._rank)
            lines = {file.name: lines[file.name] for file in order}
        kind.state(lines, users)
        return list(lines.values()), len(files)

    def _sample(self, earlier: Table, most: int | None) -> list[SourceFile]:
        """The first files of the seeded order, and those that have a history or are excluded."""
        known = {each.source.file.name.rpartition("/")[2] for each in earlier}
        is_named = self.exclusions.may_name()
        others = (f for f in self._files if f.name.rpartition("/")[2] in known or is_named(f))
        count = max(most or self.file_count, WHOLE_FOLDER_FILES)
        return [*heapq.nsmallest(count, self._files, key=self._rank), *others]

    def _rank(self, file: SourceFile) -> tuple[bytes, str]:
        """The order ignores folders, so it does not matter how the sources are given."""
        own = f"{self.kind.recipe.seed}/{file.name.rpartition('/')[2]}"
        return hashlib.blake2b(own.encode(), digest_size=8).digest(), file.name

    def _inspect(self, lines: Sequence[Source]) -> list[Assignment]:
        """Read each file once. Where files are fewer than ranks, the ranks share each."""
        unread = [each for each in lines if each.file.name not in self.items]
        count = math.ceil(self.world.size / max(len(unread), 1))
        tasks = [(each, slice(share, None, count)) for each in unread for share in range(count)]
        found = self.world.map(lambda task: self._read(*task), tasks, f"Reading {self.kind.noun}s")
        for (source, _), items in zip(tasks, found, strict=True):
            self.items.setdefault(source.file.name, []).extend(items)
        table = []
        for source in lines:
            items = sorted(self.items[source.file.name], key=lambda item: item.depth)
            content = digest([each.digest for each in items]) if items[1:] else items[0].digest
            for item in map(replace, items):
                name = item.digest and f"{self.kind.noun}-{content[:16]}{item.part}"
                status = Status.UNUSABLE if item.omitted else Status.USED
                table.append(Assignment(source, item, name, status=status))
        return table

    def _read(self, source: Source, share: slice) -> list[Item]:
        if not source.file.path:
            problem = f"A table names {source.file.name!r}, which the sources do not hold."
            return [Item(omitted=_MISSING, problem=problem)][share]
        if not source.is_readable:
            return [Item(omitted="not a source")][share]
        try:
            return self.kind.inspect(source, share)
        except InputError as error:
            return [Item(omitted="unreadable", problem=str(error))]

    def _require_key(self, table: Table, previous: Previous) -> None:
        """Only the key tells what was withdrawn, and whom a row shows once its file is gone."""
        lost = [e.name for e in table if e.name and e.earlier and not e.source.file.name]
        if lost or previous.manifest.lineage.withdrawals:
            gone = f"{counted(len(lost), 'item')}, such as {first_few(lost, 1)}, with no file here"
            raise InputError(
                f"{previous.name} has {gone if lost else 'withdrawn sources'}, so extending it "
                "needs its private key. Put NAME.key.csv beside its folder, or give it with --key."
            )

    def _read_old_rows(self, table: Table, previous: Previous) -> tuple[set[str], dict[str, Item]]:
        """Consult the stored rows of the items that have no file, or no digest in the key.

        Returns:
            The names of the items that differ from their rows, and by name, what the rows can
            tell about the items whose files are gone.
        """
        kept = [each for each in table if each.rows and each.is_active]
        keyed = {each for each in kept if each.earlier and each.earlier.item.digest}
        lines = {each.name: each for each in kept if each.item.data is None or each not in keyed}
        redrawn, stand_ins = set(), {}
        for stored in previous.whole_rows(each.rows[0] for each in lines.values()):
            line = lines[stored["source"]]
            if line.status is Status.USED and not self.kind.shows(line, stored):
                redrawn.add(line.name)
            elif line.status is Status.ABSENT and (item := self.kind.stand_in(stored)):
                signature = line.item.signature or item.signature
                stand_ins[line.name] = replace(line.item, data=item.data, signature=signature)
        return redrawn, stand_ins
