"""Splitting each person's slices in blocks, with a gap between blocks of different splits."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...schemas.recipe import SPLITS
from ..plan import seeded_rng
from .groups import group_by
from .table import Assignment, Status, Table

PLACES = ("", *SPLITS)
NO_SPLIT, TRAIN, VALIDATION, TEST = range(len(PLACES))
MIN_GAP_SLICES = 2
LAYOUT_DRAWS = 100
SCORED_STACKS = 32
ENOUGH_OF_SHARE = 0.8

_NUMBER = re.compile(r"(?:(?<![a-z\d])-)?\d+(?:\.\d+)?", re.IGNORECASE)

Splits = NDArray[np.intp]
"""For each slice of a stack, an index into `PLACES`."""


class Stack(NamedTuple):
    """The slices of one volume."""

    lines: Table
    depths: NDArray[np.intp]
    gap: float

    def near(self, is_anchor: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The slices that lie within the gap of an anchor."""
        anchors = np.sort(self.depths[is_anchor])
        first = np.searchsorted(anchors, self.depths - self.gap)
        return first < np.searchsorted(anchors, self.depths + self.gap, side="right")


def split_in_blocks(people: Iterable[Table], recipe: Any) -> None:
    """Give each new slice its split, or drop it. `people` holds the slices of each person."""
    stacks: list[Stack] = []
    new: dict[Assignment, str] = {}
    for own in people:
        name = min(each.person for each in own) or own[0].published_file
        new |= {each: name for each in own if not each.split}
        own_stacks = list(_stacks(own, recipe.gap_fraction))
        _cut_in_blocks(own_stacks, name, recipe)
        stacks += own_stacks
    # Drop the new slices that are, or lie near, a copy of a slice in another split. The earlier
    # version's slices have precedence, and then those that are held out.
    earlier = [each for stack in stacks for each in stack.lines if each not in new]
    for lines, split in itertools.product((earlier, new), reversed(SPLITS)):
        anchors = {each.copy_group for each in lines if each.split == split}
        for stack in stacks:
            near = stack.near(np.array([each.copy_group in anchors for each in stack.lines]))
            for each in itertools.compress(stack.lines, near):
                each.split = "" if each in new and each.split != split else each.split
    for each, name in new.items():
        each.group = each.split and f"{name}#{each.split}"
        each.status = each.status if each.split else Status.GAP


def _cut_in_blocks(stacks: Sequence[Stack], person: str, recipe: Any) -> None:
    """Place a person's new slices, by cutting all stacks at the same shares of their depth.

    A layout has five blocks: train, held out, train, held out, train. Of a fixed sequence of random
    layouts, this takes the first that agrees best with an earlier version and fills each split.
    """
    rng = seeded_rng(recipe.seed, "blocks", person)
    train = max(0, 1 - recipe.validation_fraction - recipe.test_fraction)
    # Gaps come out of the training blocks, so less is asked of them.
    shares = np.array([0, train / 2, recipe.validation_fraction, recipe.test_fraction])
    stored = [np.array([PLACES.index(e.split) for e in stack.lines]) for stack in stacks]
    usable = [np.array([not e.item.is_for_test_only for e in stack.lines]) for stack in stacks]
    scored = sorted(range(len(stacks)), key=lambda at: -stored[at].max())[:SCORED_STACKS]

    def draw() -> tuple[np.ndarray, Splits]:
        first, second = rng.permutation([VALIDATION, TEST]).tolist()
        front, middle, _ = rng.dirichlet([1, 1, 1]) * train
        edges = np.cumsum([front, shares[first], middle, shares[second]])
        return edges, np.array([TRAIN, first, TRAIN, second, TRAIN])

    def cut(stack: Stack, edges: np.ndarray, blocks: Splits) -> Splits:
        distinct, rank = np.unique(stack.depths, return_inverse=True)
        splits = blocks[np.searchsorted(edges, (rank + 0.5) / len(distinct))]
        if len(stacks) > 1:
            # One stack may continue another, so no held-out slice lies at an end.
            is_at_end = np.minimum(rank, len(distinct) - 1 - rank) < stack.gap
            splits[is_at_end & (splits != TRAIN)] = NO_SPLIT
        for held_out in (TEST, VALIDATION):
            splits[stack.near(splits == held_out) & (splits != held_out)] = NO_SPLIT
        return splits

    def merit(layout: tuple[np.ndarray, Splits]) -> tuple[Any, ...]:
        splits = np.concatenate([cut(stacks[at], *layout) for at in scored])
        old, counted = (np.concatenate([each[at] for at in scored]) for each in (stored, usable))
        counts = np.bincount(splits[counted], minlength=len(PLACES))
        enough = ENOUGH_OF_SHARE * counted.sum()
        poorest = min((counts[shares > 0] / shares[shares > 0]).min(), enough)
        return ((splits == old) & (old != NO_SPLIT)).sum(), poorest, 0 if poorest else counts[TRAIN]

    layout = max((draw() for _ in range(LAYOUT_DRAWS)), key=merit)
    for stack in stacks:
        for each, split in zip(stack.lines, cut(stack, *layout).tolist(), strict=True):
            each.split = each.split or PLACES[split]


def _stacks(lines: Table, gap_fraction: float) -> Iterator[Stack]:
    """Each file of several slices, and the series that files of one slice form by their numbers.

    Among names that differ only in their numbers, the slice's is the one with the most values.
    """
    files = group_by((e for e in lines if e.item.part), lambda e: e.published_file)
    single = sorted((e for e in lines if not e.item.part), key=lambda each: each.source.file.name)
    series = []
    for own in group_by(single, lambda each: _NUMBER.sub("#", each.source.file.name)).values():
        numbers = np.array([[0, *map(float, _NUMBER.findall(e.source.file.name))] for e in own])
        place = int(np.argmax([len(set(column)) for column in numbers.T]))
        others = [tuple(row) for row in np.delete(numbers, place, axis=1)]
        for rows in group_by(np.argsort(numbers[:, place]).tolist(), others.__getitem__).values():
            series.append([own[at] for at in rows])
    loose = [own[0] for own in series if len(own) == 1]
    for own in filter(None, [*files.values(), *(e for e in series if len(e) > 1), loose]):
        depths = np.array([e.item.depth if e.item.part else at for at, e in enumerate(own)])
        yield Stack(own, depths, max(MIN_GAP_SLICES, np.ceil(gap_fraction * (depths.max() + 1))))
