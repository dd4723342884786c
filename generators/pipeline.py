"""From sources to a plan, for every built-in kind: scan, link, assign and plan.

Only this module and `scanning` see the ranks, the earlier version's table and the exclusions.
"""

import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ..schemas.errors import InputError
from ..schemas.manifest import LeftOut, Provenance
from ..schemas.phrases import counted
from ..schemas.recipe import SPLITS
from ..schemas.text import printable_line
from .plan import Plan, Row, digest
from .scanning import Scan
from .source_kind import SourceKind
from .sources.groups import group_by, join, pairs_sharing
from .sources.key import key_csv
from .sources.rows import RowPlan
from .sources.splits import Splitting, assign, number_people
from .sources.table import Assignment, Status, Table
from .sources.versions import OPAQUE_NAME
from .sources.withdrawals import withdraw_copies

SAMPLE_GROWTH = 1.5
"""A sample of a large folder that is too small for the rows grows by this factor."""


def plan_sources(scan: Scan, proposal: Path) -> Plan:
    """Call on every rank. Open questions stop the run, with the table written to `proposal`."""
    kind, most_files = scan.kind, scan.kind.files_needed()
    while True:
        table = scan.table(most_files)
        scan.report(table, proposal)
        splitting, leaks = _link_and_assign(table, scan)
        rows = RowPlan(_in_order_of_use(table, scan), kind.row_counts(), kind.previous)
        uncompared = _uncompared(table, kind)
        is_all_read = not scan.is_sampled or (most_files or scan.file_count) >= scan.file_count
        if is_all_read or not (uncompared or any(rows.missing.values())):
            break
        most_files = int(SAMPLE_GROWTH * len(table))
    if uncompared:
        raise InputError(
            f"The sources lack {counted(len(uncompared), 'item')} of the earlier version, such as "
            f"{uncompared[0].file_and_part!r}, and too little of them is stored to check new "
            "files against. Give those files too, or drop their rows with --exclude."
        )
    _check_counts(rows, table, kind)
    return _plan(rows, table, scan, {"split_by": splitting.unit, "leaking_pairs": leaks})


def _link_and_assign(table: list[Assignment], scan: Scan) -> tuple[Splitting, int]:
    """Find the copies, and place every item. The table is left with the placed lines first."""
    kind, world = scan.kind, scan.world
    if not scan.is_sampled:
        table.sort(key=lambda each: (each.item.digest, each.name))
    table.sort(key=lambda each: not each.split)
    own = kind.links(table, world.map)
    found = world.on_each(lambda: own)
    contents = (each.item.signature and (each.item.digest, each.item.signature) for each in table)
    equal = pairs_sharing(zip(contents, (each.earlier_copies for each in table), strict=True))
    for each, first in zip(table, join(len(table), itertools.chain(equal, *found)), strict=True):
        each.copy_group = int(first)
    withdraw_copies(table)
    number_people(table, kind.person_column)
    splitting = kind.splitting(table)._replace(is_sampled=scan.is_sampled)
    leaks = assign(table, splitting, kind.recipe)
    for copies in group_by((e for e in table if e.is_active), lambda e: e.copy_group).values():
        best = min(copies, key=lambda each: (not each.rows, each.item.rank))
        for each in (each for each in copies if each.is_new or each.is_corrected):
            if each.is_new and each is not best and not kind.keeps_copies:
                each.status = Status.COPY
            elif each.item.is_for_test_only and each.split != "test":
                each.status = Status.WITHDRAWN if each.rows else Status.TEST_ONLY
    return splitting, leaks


def _in_order_of_use(table: list[Assignment], scan: Scan) -> list[Assignment]:
    """Shuffled, so that a stream or a first page is a fair sample, unless the kind keeps order."""
    if scan.kind.keeps_order:
        return sorted(table, key=_file_order)
    if scan.is_sampled:  # The sample is in a seeded order already.
        return table
    return sorted(table, key=lambda each: digest([scan.kind.recipe.seed, "order", each.name]))


def _file_order(line: Assignment) -> tuple[str, int]:
    return line.source.file.name, line.item.depth


def _uncompared(table: Table, kind: SourceKind) -> list[Assignment]:
    """The kept items whose files are gone, if a new item could be their copy or their person."""
    new = [each for each in table if each.is_new and each.item.data is not None]
    has_copies = any(each.item.signature for each in new)
    has_people = any(each.source.identifiers for each in new)

    def is_uncompared(old: Assignment) -> bool:
        lacks_content = old.item.data is None and (kind.compares_pixels or not old.source.file.root)
        lacks_person = bool(old.person) and not old.source.identifiers
        return (has_copies and lacks_content) or (has_people and lacks_person)

    return [each for each in table if each.status is Status.ABSENT and is_uncompared(each)]


def _check_counts(rows: RowPlan, table: Table, kind: SourceKind) -> None:
    left_out = "; ".join(_describe_left_out(table))
    if not any(each.is_active for each in table):
        raise InputError(f"No {kind.noun} is left to make rows of: {left_out}.")
    for split in SPLITS:
        count = getattr(kind.recipe, split, None)
        has_share = count is None and getattr(kind.recipe, f"{split}_fraction", 0) > 0
        can_fill = not kind.previous and len(table) >= kind.least_items_to_split
        is_short = count and rows.missing[split]
        if not rows.candidates[split] and ((has_share and can_fill) or is_short):
            raise InputError(
                f"Nothing is left for {split}, since no item may be in two splits"
                f"{f' ({left_out})' if left_out else ''}. Add sources, or give that split no rows."
            )


def _why_left_out(line: Assignment) -> str:
    """Why the line has no row, or "" if it can have one or is only a table or the like."""
    # Such a line only remembers a folder, or a slice that could never have had a row.
    is_mark = line.status is Status.WITHDRAWN and not (line.name or line.item.omitted)
    if line.is_active or is_mark or line.status is Status.REPLACED or not line.source.is_readable:
        return ""
    return line.item.omitted if line.status is Status.UNUSABLE else line.status.value


def _describe_left_out(table: Table) -> Iterator[str]:
    """Each reason, with a count and the first files' names."""
    for reason, own in group_by(filter(_why_left_out, table), _why_left_out).items():
        names = ", ".join(repr(each.file_and_part) for each in own[: 1 if own[0].item.part else 3])
        yield printable_line(f"{reason}: {len(own):,}, such as {names}")


def _plan(rows: RowPlan, table: Table, scan: Scan, facts: Row) -> Plan:
    kind, shown = scan.kind, rows.shown()
    description, by_name = kind.describe(rows, scan.world.map), {each.name: each for each in shown}
    names = [column.name for column in description.columns]

    def short_values(line: Assignment) -> Row:
        own = {"source": line.name, "group": line.group, kind.person_column: line.person}
        return own | kind.short_values(line)

    def make_rows(split: str, numbers: range) -> Iterator[Row]:
        for number in numbers:
            slot = rows.slot(split, number) if split in SPLITS else None
            row = kind.row(slot) if slot else description.extra_splits[split][1](number)
            row = short_values(slot.line if slot else by_name[row["source"]]) | row
            yield {name: row[name] for name in names}

    left_out = list(filter(_why_left_out, table))
    details = kind.recipe.details_type(
        **facts | dict(description.details),
        files=scan.file_count,
        examined=len(scan.items),
        subjects=len({each.person for each in shown} - {""}),
        split_items=Counter(sorted(each.split for each in shown)),
        opaque_names=sum(bool(OPAQUE_NAME.fullmatch(each.name)) for each in shown),
        left_out=Counter(sorted(map(_why_left_out, left_out))),
        options=kind.options.for_the_card(),
    )
    unusable = [e for e in left_out if e.status is Status.UNUSABLE and not e.item.part]
    named = [e for e in unusable if kind.options.keep_names and e.source.file.path]
    withdrawn = [each for each in table if each.status is Status.WITHDRAWN]
    for note in _notes(table, details.leaking_pairs):
        scan.world.progress.note(note)
    # Private names stay out of the digest, where someone could test a guess at them.
    contents = [(e.item.digest, e.item.mask_digest, e.split, short_values(e)) for e in shown]
    provenance = Provenance(
        credits=description.credits,
        left_out=tuple(LeftOut(source=e.file_and_part, reason=e.item.omitted) for e in named),
        unattributed_photos=description.unattributed_photos,
        details=details,
    )
    return Plan(
        columns=description.columns,
        split_rows=rows.counts | {split: n for split, (n, _) in description.extra_splits.items()},
        rows=make_rows,
        inputs_digest=digest(contents),
        provenance=provenance,
        extra_files=description.extra_files,
        private_files=description.private_files,
        excluded=[each.name for each in withdrawn if each.earlier and each.earlier.split],
        withdrawals=len(withdrawn),
        corrected=[each.name for each in shown if each.is_corrected],
        amend=lambda stored: short_values(by_name[stored["source"]]) | stored,
        # Rank 0 writes the key, and the others need only know that there is one.
        key=key_csv(sorted(table, key=_file_order)) if scan.world.is_root else b"-",
    )


def _notes(table: Table, leaks: int) -> Iterator[str]:
    """For the terminal alone, so they may name files."""
    yield from (f"Left out, {each}." for each in _describe_left_out(table))
    if dropped := sum(len(each.rows) for each in table if each.status is Status.WITHDRAWN):
        yield f"Rows of the earlier version that are dropped: {dropped:,}."
    if corrected := [each for each in table if each.is_corrected and each.is_active]:
        yield f"Corrected: {len(corrected):,}, such as {corrected[0].file_and_part!r}."
    if absent := sum(each.status is Status.ABSENT for each in table):
        yield f"Kept from the earlier version, although their files are gone: {absent:,}."
    if leaks:
        yield f"The earlier version has {leaks:,} groups of copies across its splits. They stay."
