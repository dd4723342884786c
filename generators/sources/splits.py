"""From links to groups, and from groups to splits. No item with rows ever moves."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ...schemas import InputError
from ...schemas.bmode import FOLD_SPLITS, FOLDS, SPLIT_FOLDS
from ...schemas.phrases import first_few
from ..plan import seeded_rng
from .blocks import split_in_blocks
from .folds import stratified_folds
from .groups import Pair, group_by, join, pairs_sharing
from .shares import assign_splits, split_by_hash, split_shares
from .table import Assignment, Status, Table

MIN_PEOPLE = 5
"""With fewer, each person's slices are cut into blocks."""

_ROWS_NEVER_MOVE = "Rows never move, so withdraw them with --exclude, or do not use --extend."

Group = list[Assignment]
Place = tuple[str, int | None]
"""A split, and a fold if the kind has folds."""
Unit = Literal["subject", "block", "chance", "slice"]


class Splitting(NamedTuple):
    """A kind's way to split."""

    unit: Unit
    """What is dealt out: whole people, blocks of slices, independent items with their copies, or
    single items as in the papers."""
    has_folds: bool = False
    keeps_given: bool = True
    """Whether a line's `split` cell decides."""
    only_split: str = ""
    """The split of every fold, for an external test set."""
    is_sampled: bool = False
    """Whether only some files may have been read, so that no group may depend on the others."""


def number_people(table: Table, word: str) -> None:
    """Give each person a number to be published under. No number is ever used again."""
    people = join(len(table), pairs_sharing(each.source.identifiers for each in table)).tolist()
    numbers = {person: e.person for person, e in zip(people, table, strict=True) if e.person}
    highest = max((int(e.person.rpartition("-")[2]) for e in table if e.person), default=0)
    for person, each in zip(people, table, strict=True):
        if each.source.identifiers and each.is_active and person not in numbers:
            highest += 1
            numbers[person] = f"{word}-{highest:05d}"
        each.person = each.person or numbers.get(person, "")


def person_links(table: Table) -> list[Pair]:
    """The pairs of one person. The items of one file are of one person, whoever that is."""

    def keys(each: Assignment) -> tuple[str, ...]:
        file = each.item.part and f"file {each.published_file}"
        return (*each.source.identifiers, each.person, file, *each.item.ties)

    return pairs_sharing(keys(each) if each.is_active or each.split else () for each in table)


def assign(table: Table, splitting: Splitting, recipe: Any) -> int:
    """Give each new item its group and its split, or the reason why it can have none.

    The lines that an earlier version has placed must come first in the table.

    Returns:
        How many groups of copies the earlier version had already put into different splits.
    """
    unit = splitting.unit
    for each in (e for e in table if e.rows and e.status is Status.USED and splitting.keeps_given):
        if each.source.split not in ("", each.split):
            moved = f"{each.file_and_part!r} has rows in {each.split}, and is now given"
            raise InputError(f"{moved} {each.source.split}. {_ROWS_NEVER_MOVE}")
    people = [] if unit == "chance" else person_links(table)
    if unit == "block":
        person_of = dict(zip(table, join(len(table), people).tolist(), strict=True))
        slices = (each for each in table if each.is_new or each.split)
        split_in_blocks(group_by(slices, person_of.get).values(), recipe)
        return 0
    links = [*people, *pairs_sharing((each.copy_group + 1, each.group) for each in table)]
    leaks = 0 if unit == "slice" else _check_kept_rows(table, people)
    groups = _inherit_places(table, [] if unit == "slice" else links, splitting.keeps_given)
    deal = _deal_folds if splitting.has_folds else _deal_shares
    places = deal(groups, table, splitting, recipe)
    for group, place in zip(groups, places, strict=True):
        for each in group:
            each.split, each.fold = place
    firsts = {each: group[0] for group in groups for each in group}
    if unit == "slice" and splitting.has_folds:
        # The paper's folds ignore the groups, but the rows name them, so that the leak can be seen.
        firsts = dict(zip(table, (table[root] for root in join(len(table), links)), strict=True))
    for each in table:
        first = firsts.get(each, each)
        name = first.published_file if unit == "subject" else first.name
        each.group = each.group or first.group or name
    return leaks


def _place(each: Assignment) -> Place:
    return each.split, each.fold


def _check_kept_rows(table: Table, people: Sequence[Pair]) -> int:
    """Refuse corrections that show one person or one picture in two splits."""
    kept = {index: each for index, each in enumerate(table) if each.rows and each.is_active}
    person = join(len(table), (pair for pair in people if pair[1] in kept))
    leaks = 0
    for noun, key in (("person", person.__getitem__), ("picture", lambda i: kept[i].copy_group)):
        for members in group_by(kept, key).values():
            lines = list({_place(kept[index]): kept[index] for index in members}.values())
            if len(lines) > 1 and (noun == "person" or any(kept[i].is_corrected for i in members)):
                first, second = (each.file_and_part or each.name for each in lines[:2])
                raise InputError(
                    f"{first!r} and {second!r} are one {noun}, and the earlier version has them in "
                    f"different splits or folds. {_ROWS_NEVER_MOVE}"
                )
            leaks += len(lines) > 1
    return leaks


def _inherit_places(table: Table, links: Sequence[Pair], keeps_given: bool) -> list[Group]:
    """Let new items join the placed ones that they are linked to, and return the other groups.

    New items that are linked to each other go to one place. A withdrawn item keeps its place, so
    that what is linked to it cannot enter another split.
    """
    placed = sum(bool(each.split) for each in table)
    cluster = join(len(table), ((a, b) for a, b in links if (a < placed) == (b < placed))).tolist()
    members = group_by(range(len(table)), cluster.__getitem__)
    crossings = group_by(((a, b) for a, b in links if a < placed <= b), lambda p: cluster[p[1]])
    groups = []
    for root in (root for root in members if root >= placed):
        new = [table[index] for index in members[root] if table[index].is_new]
        reached = sorted({cluster[old] for old, _ in crossings[root]})
        anchors = {_place(table[i]): table[i] for old in reached for i in members[old]}
        groups += [new] if new and not anchors else []
        for each in new if anchors else ():
            anchor, *others = anchors.values()
            if others or (keeps_given and each.source.split not in ("", anchor.split)):
                each.status = Status.JOINS_SPLITS
            else:
                each.group, each.split, each.fold = anchor.group, anchor.split, anchor.fold
    return groups


def _given_split(group: Table, way: Splitting) -> str:
    """The split that the user gives a group, or "" for none."""
    lines = {each.source.split: each for each in group if each.source.split and way.keeps_given}
    if len(lines) > 1:
        places = [f"{each.source.file.name!r} in {split}" for split, each in lines.items()]
        raise InputError(
            f"The given splits leak. These are copies, or of one person: {first_few(places)}. "
            "Give them one split, or have the splits made anew."
        )
    return next(iter(lines), "")


def _deal_shares(groups: list[Group], table: Table, way: Splitting, recipe: Any) -> list[Place]:
    """Each group's split. In a sample of the files, it does not depend on the other groups."""
    given = [_given_split(group, way) for group in groups]
    shares = split_shares(recipe.validation_fraction, recipe.test_fraction)
    # Groups are dealt by their content, so that renaming files moves none.
    items = (min(group, key=lambda each: not each.item.signature).item for group in groups)
    names = [each.digest + each.signature.hex() + each.part for each in items]
    free = [name for name, split in zip(names, given, strict=True) if not split]
    held = {each.group: each.split for each in table if each.split and each.is_active}
    if way.is_sampled:
        dealt = {name: split_by_hash(name, shares, recipe.seed) for name in free}
    else:
        dealt = assign_splits(free, shares, recipe.seed, Counter([*held.values(), *given]))
    return [(split or dealt[name], None) for name, split in zip(names, given, strict=True)]


def _deal_folds(groups: list[Group], table: Table, way: Splitting, recipe: Any) -> list[Place]:
    number = {label: at for at, label in enumerate(sorted({e.source.label for e in table}))}

    def class_counts(lines: Iterable[Assignment]) -> np.ndarray:
        return np.bincount([number[each.source.label] for each in lines], minlength=len(number))

    held = group_by((each for each in table if each.is_active), lambda each: each.fold)
    filled = np.array([class_counts(held[fold]) for fold in range(FOLDS)])
    allowed = [SPLIT_FOLDS.get(_given_split(group, way), range(FOLDS)) for group in groups]
    counts = np.reshape([class_counts(group) for group in groups], (-1, len(number)))
    folds = stratified_folds(counts, filled, allowed, seeded_rng(recipe.seed, "folds"))
    return [(way.only_split or FOLD_SPLITS[fold], fold) for fold in folds]
