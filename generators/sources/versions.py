"""Joining an earlier version's table with today's, once, for every kind."""

import dataclasses
import itertools
import operator
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable

from ...schemas import InputError
from ...schemas.manifest import is_excluded, whole_and_parts
from ...schemas.recipe import TUMOR_SPLIT
from ..previous import SPLIT, Previous
from ..readers.listing import SourceFile
from .groups import group_by
from .key import read_key
from .people import person_keys, word_key
from .table import NO_LESION, UNANNOTATED, Assignment, Item, Source, Status, Table

OPAQUE_NAME = re.compile(r"([a-z]+-[0-9a-f]{16})(?:-\d+)?(#.*)?")


def earlier_table(previous: Previous) -> list[Assignment]:
    """Rebuild a version's table from its rows, its manifest and its key, in any format.

    A line's file has no name if its published name is opaque and there is no key.
    """
    manifest, excluded = previous.manifest, set(previous.manifest.lineage.excluded)
    keyed = list(read_key(previous.key)) if previous.key else []
    withdrawals = sum(each.status is Status.WITHDRAWN for each in keyed)
    lines = {each.name: each for each in keyed if each.name}
    for name in sorted({*(each.source for each in previous.placements), *excluded} - lines.keys()):
        file = whole_and_parts(name)[-1]
        source = Source(SourceFile("" if OPAQUE_NAME.fullmatch(name) else file))
        lines[name] = Assignment(source, Item(part=name.removeprefix(file)), name)
    classes = previous.classes
    rows = group_by(previous.short_rows(), lambda row: row["source"])
    for placement in (each for each in previous.placements if each.split != TUMOR_SPLIT):
        line = lines[placement.source]
        line.group, line.split, line.fold = placement.group, placement.split, placement.fold
        line.rows = tuple(row for row in rows[line.name] if row[SPLIT] != TUMOR_SPLIT)
        first = line.rows[0] if line.rows else {}
        line.source.label = classes[first["label"]] if "label" in first else line.source.label
        line.person = first.get("patient") or first.get("person") or line.person
        if re.fullmatch("[0-9a-f]{64}", line.group):  # A photo's group is its checksum.
            line.item.digest = line.item.digest or line.group[:16]
        if manifest.format_version == 1 and manifest.kind == "phantoms":
            # Its group was the subject's own name, unless single slices were dealt out.
            subject = whole_and_parts(line.group.rpartition("#block")[0] or line.group)[-1]
            line.source.person, line.source.identifiers = subject, tuple(person_keys(subject))
    for line in lines.values():
        line.status = Status.WITHDRAWN if is_excluded(line.name, excluded) else line.status
    withheld = getattr(manifest.provenance.details, "withheld", ())
    others = [Assignment(Source(SourceFile("")), Item(d), status=Status.LEFT_OUT) for d in withheld]
    table = [*lines.values(), *(each for each in keyed if not each.name), *others]
    lacks_rows = any(each.rows and not each.source.file.name for each in table)
    if previous.key and (lacks_rows or withdrawals < manifest.lineage.withdrawals):
        raise InputError(f"{previous.key} is not the key of {previous.name}: it lacks some lines.")
    # Of equal items, the one that has rows is recognised first.
    return sorted(table, key=lambda each: not each.rows)


def join_versions(current: Table, earlier: Table) -> list[Assignment]:
    """Give today's items their earlier lines, and add the lines that no item has taken.

    Content decides before names do, since files get moved. Today's items still have their opaque
    names, by which an earlier line is recognised when there is no key.
    """
    replaced = [each for each in earlier if each.status is Status.REPLACED]
    free = dict.fromkeys(each for each in earlier if each.status is not Status.REPLACED)

    def match(key: Callable[[Assignment], Hashable], old_key: Callable | None = None) -> None:
        waiting = group_by((each for each in reversed(current) if not each.earlier), key)
        for old in list(free):
            if (wanted := (old_key or key)(old)) and waiting.get(wanted):
                _inherit(waiting[wanted].pop(), old)
                del free[old]

    def opaque(each: Assignment) -> str:
        return OPAQUE_NAME.sub(r"\1\2", each.name) if OPAQUE_NAME.fullmatch(each.name) else ""

    content = operator.attrgetter("item.digest")
    match(lambda each: content(each) and (content(each), each.file_and_part))
    match(lambda each: content(each) and (content(each), each.file_and_part.rpartition("/")[2]))
    match(content)
    match(opaque, lambda old: "" if content(old) else opaque(old))
    renamed = _follow_moves(current, earlier)
    for old in free:
        old.source.file = old.source.file._replace(name=renamed(old.source.file.name))
    match(lambda each: content(each) and each.file_and_part, lambda old: old.file_and_part)

    # A file that yields no item today, being unreadable or gone, is matched by its name alone.
    by_file, table = group_by(free, lambda each: each.source.file.name), []
    for each in current:
        file, is_read = each.source.file, each.item.digest or each.item.part
        old_lines = [] if is_read else by_file[file.name] or by_file[renamed(file.name)]
        for old in old_lines:
            old.source.use = each.source.use or old.source.use
        if not any(old.rows or old.status is Status.WITHDRAWN for old in old_lines):
            table.append(each)
            for old in old_lines:
                each.earlier = old
                del free[old]
        elif each.source.file.path and any(old.rows for old in old_lines):
            table.append(each)  # So that its fault is reported, while its rows are kept.
    for old in free:
        old.earlier = dataclasses.replace(old)
        if old.rows and old.status is not Status.WITHDRAWN:
            old.status = Status.ABSENT
    remembered = (Status.ABSENT, Status.WITHDRAWN, Status.LEFT_OUT)
    return [*table, *(each for each in free if each.status in remembered), *replaced]


def _inherit(line: Assignment, old: Assignment) -> None:
    line.earlier, line.rows, line.person = old, old.rows, old.person
    line.group, line.split, line.fold = old.group, old.split, old.fold
    source, stored = line.source, old.rows[0] if old.rows else {}
    if not source.person:
        source.identifiers = tuple(sorted({*source.identifiers, *old.source.identifiers}))
    mask = old.source.mask if old.source.mask in (NO_LESION, UNANNOTATED) else ""
    person = "" if source.person else old.source.person
    source.state("the earlier version", person=person, label=old.source.label, mask=mask)
    source.values = {name: text or stored.get(name) or "" for name, text in source.values.items()}
    # A line with rows says `no` only if the user has written that into the key.
    if old.status is Status.WITHDRAWN or (old.rows and old.source.use == "no"):
        line.status = Status.WITHDRAWN


def _follow_moves(current: Table, earlier: Table) -> Callable[[str], str]:
    """A function from an earlier name to today's, which follows the folders that have moved.

    The files that were recognised by their content show the moves. A table that knows no content,
    as in format 1, leaves only the names that have gained a source's own name.
    """
    pairs = [(e.earlier.source.file.name, e.source.file.name) for e in current if e.earlier]
    names = {each.source.file.name for each in current}
    if not pairs:
        old_names = {each.source.file.name for each in earlier}
        spellings = ((old, name) for name in names for old in (name, name.partition("/")[2]))
        pairs = sorted(each for each in spellings if each[0] in old_names)
    moves: dict[str, str] = {}
    for (before, after), _ in Counter(_moves(pairs)).most_common():
        moves.setdefault(before, after)
    known = names | {name[: slash.end()] for name in names for slash in re.finditer("/", name)}

    def renamed(name: str) -> str:
        found = [new + name[len(old) :] for old, new in moves.items() if name.startswith(old)]
        return name and next((each for each in found if each in known), [*found, name][0])

    return renamed


def _moves(pairs: Iterable[tuple[str, str]]) -> Iterable[tuple[str, str]]:
    """The leading folders in which the two names of a file differ."""
    for pair in pairs:
        parts = [name.split("/") for name in pair]
        from_end = map(operator.eq, *map(reversed, parts))
        if shared := sum(itertools.takewhile(bool, from_end)):
            old, new = ("".join(f"{folder}/" for folder in each[:-shared]) for each in parts)
            yield old, new


def mark_corrections(table: list[Assignment], redrawn: Collection[str], dataset: str) -> None:
    """Mark the items whose rows must be made again, and withdraw the parts that files have lost.

    `redrawn` names those whose stored rows differ from their files, where no key has the digests.
    Replaced content keeps a line, since it was published in a split and its copies must stay out.
    """
    by_roots = defaultdict(list)
    for each in list(table):
        if not (each.rows and (old := each.earlier) and each.status is Status.USED):
            continue
        item, stored = each.item, each.rows[0]
        is_other = each.name in redrawn or old.item.digest not in ("", item.digest)
        has_other_mask = old.item.digest and item.mask_digest not in ("", old.item.mask_digest)
        item.mask_digest = item.mask_digest or old.item.mask_digest
        has_other_class = word_key(each.source.label) != word_key(old.source.label)
        values = each.source.values.items()
        has_other_text = any((stored.get(key, text) or "") != text for key, text in values)
        each.is_corrected = bool(is_other or has_other_mask or has_other_class or has_other_text)
        if is_other and old.item.signature:
            nameless = Source(SourceFile(""))
            table.append(Assignment(nameless, old.item, status=Status.REPLACED, earlier=old))
        by_roots[old.source.file.root, each.source.file.root].append((each, is_other))
    for (before, root), lines in by_roots.items():
        # Any two collections may number their files alike.
        if before != root and all(is_other for _, is_other in lines):
            raise InputError(
                f"{root} has files with the names of {dataset}'s, such as "
                f"{lines[0][0].source.file.name!r}, but none with the same content. If they "
                f"correct those, put them {f'at {before}' if before else 'among the others'}. If "
                "they are other files, give the earlier source too, or rename them."
            )
    # The published name tells a file from another that has since been given its name.
    file_of = operator.attrgetter("source.file.name", "published_file")
    present = {file_of(e) for e, _ in itertools.chain(*by_roots.values())}
    # A file none of whose parts is known, such as a stack in place of one map, has lost them all.
    known = {e.source.file for e in table if e.earlier and e.status is Status.USED}
    remade = {file.name: file for file in {e.source.file for e in table if e.is_new} - known}
    for each in table:
        file, now = each.source.file, remade.get(each.source.file.name)
        # It is the same file if it lies where it lay, or if its source has moved with others.
        is_remade = now and (now.location == file.location or (file.root, now.root) in by_roots)
        is_lost = is_remade or file_of(each) in present
        if each.earlier and each.status is Status.ABSENT and is_lost:
            # As if it had been withdrawn before, so that the copies which the file keeps stay.
            each.status = each.earlier.status = Status.WITHDRAWN


def publish_names(table: Table, keep_names: bool) -> None:
    """Replace each item's opaque name by its earlier or its public one, and make all distinct."""
    earlier = [each.earlier for each in table if each.earlier]
    taken = {name for each in earlier for name in (each.name, each.published_file)}

    def distinct(name: str) -> str:
        numbered = (f"{name}-{number}" for number in itertools.count(2))
        taken.add(name := next(e for e in itertools.chain([name], numbered) if e not in taken))
        return name

    def content(each: Assignment) -> tuple[str, bool, str, str, str]:
        source = each.source
        return each.name, source.use == "no", source.label, each.item.mask_digest, source.file.name

    current = sorted((e for e in table if e.item.data is not None and e.item.digest), key=content)
    for file, lines in group_by(current, lambda each: each.source.file.name).items():
        old = [each.earlier.published_file for each in lines if each.earlier and each.earlier.name]
        own = lines[0].item.public_name or (file if keep_names else lines[0].published_file)
        stem = old[0] if old else distinct(own)
        for each in lines:
            name = stem + each.item.part
            each.name = (each.earlier and each.earlier.name) or (distinct(name) if old else name)
