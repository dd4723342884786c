"""Splitting one person's slices in blocks, with a gap between blocks of different splits."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...schemas.maps import MapsRecipe
from ...schemas.phantoms import PhantomsRecipe
from ...schemas.recipe import SPLITS
from ..plan import seeded_rng
from .people import SLICE

TRAIN, VALIDATION, TEST = range(3)
NO_SPLIT = -1
MIN_GAP_SLICES = 2
LAYOUT_DRAWS = 100
SCORED_STACKS = 32
ENOUGH_OF_SHARE = 0.8
MAX_STEP_RATIO = 0.7
MAX_SEAM_RATIO = 0.25
MIN_COMPARED_SLICES = 4
THUMBNAIL_SIZE = 4

_NUMBER = re.compile(rf"{SLICE.pattern}|([-+]?\d+(?:\.\d+)?)_?mm|(\d+)", re.IGNORECASE)

Numbers = NDArray[np.int8]
"""For each slice, an index into `SPLITS`, or `NO_SPLIT`."""


class Stack(NamedTuple):
    """The slices of one volume, as part of a longer list of slices."""

    members: NDArray[np.intp]
    """Their indices in that list."""
    depths: NDArray[np.intp]
    """How many slices each lies behind the first."""

    def near(self, is_anchor: NDArray[np.bool_], gap_fraction: float) -> NDArray[np.bool_]:
        """The members that lie within the gap of a member that is an anchor."""
        anchors = np.sort(self.depths[is_anchor])
        gap = max(MIN_GAP_SLICES, np.ceil(gap_fraction * (self.depths.max() + 1)))
        first = np.searchsorted(anchors, self.depths - gap)
        return first < np.searchsorted(anchors, self.depths + gap, side="right")


class _Layout(NamedTuple):
    """Five blocks from front to back: train, held out, train, held out, train."""

    edges: NDArray[np.float64]
    """Between the blocks, as shares of a stack's slices."""
    splits: Numbers


def split_in_blocks(
    subject: str,
    stacks: Sequence[Stack],
    recipe: PhantomsRecipe | MapsRecipe,
    stored: Numbers,
    is_usable: NDArray[np.bool_],
    stored_blocks: Mapping[int, int] | None = None,
) -> list[tuple[Numbers, Numbers]]:
    """The split and the block of each slice of each of one person's stacks.

    All stacks are cut at the same shares of their depth. Of a fixed sequence of random layouts,
    this takes the first that agrees with an earlier version and starves no split.

    Args:
        subject: The person, who seeds the layouts.
        stacks: Their `members` index `stored` and `is_usable`.
        recipe: Its seed, shares and gap.
        stored: The split in which an earlier version has each slice. Those slices keep it.
        is_usable: The slices that count towards a split's share.
        stored_blocks: The split of each block in which an earlier version has rows.
    """
    rng = seeded_rng(recipe.seed, "blocks", subject)
    train = max(0, 1 - recipe.validation_fraction - recipe.test_fraction)
    # Gaps come out of the training blocks, so less is asked of them.
    shares = np.array([train / 2, recipe.validation_fraction, recipe.test_fraction])
    positions = [_relative_depths(stack) for stack in stacks]

    def draw() -> _Layout:
        first, second = rng.permutation([VALIDATION, TEST]).tolist()
        front, middle, _ = rng.dirichlet([1, 1, 1]) * train
        edges = np.cumsum([front, shares[first], middle, shares[second]])
        return _Layout(edges, np.array([TRAIN, first, TRAIN, second, TRAIN], dtype=np.int8))

    def cut(number: int, layout: _Layout) -> tuple[Numbers, Numbers]:
        blocks = np.searchsorted(layout.edges, positions[number]).astype(np.int8)
        splits = layout.splits[blocks]
        for held_out in (TEST, VALIDATION):
            is_near = stacks[number].near(splits == held_out, recipe.gap_fraction)
            splits[is_near & (splits != held_out)] = NO_SPLIT
        return splits, blocks

    scored = sorted(range(len(stacks)), key=lambda at: -stored[stacks[at].members].max())
    scored = scored[:SCORED_STACKS]
    members = np.concatenate([stacks[number].members for number in scored])

    def merit(layout: _Layout) -> tuple[Any, ...]:
        splits = np.concatenate([cut(number, layout)[0] for number in scored])
        keeps_blocks = all(layout.splits[at] == own for at, own in (stored_blocks or {}).items())
        agreeing = np.count_nonzero((splits == stored[members]) & (splits != NO_SPLIT))
        usable = splits[is_usable[members]]
        counts = np.bincount(usable[usable != NO_SPLIT], minlength=len(SPLITS))
        poorest = min(
            (counts[shares > 0] / shares[shares > 0]).min(), ENOUGH_OF_SHARE * usable.size
        )
        return keeps_blocks, agreeing, poorest, 0 if poorest else counts[TRAIN]

    layout = max((draw() for _ in range(LAYOUT_DRAWS)), key=merit)
    results = [cut(number, layout) for number in range(len(stacks))]
    for stack, (splits, _) in zip(stacks, results, strict=True):
        own = stored[stack.members]
        for split in np.unique(own[own != NO_SPLIT]):
            splits[stack.near(own == split, recipe.gap_fraction) & (splits != split)] = NO_SPLIT
        splits[own != NO_SPLIT] = own[own != NO_SPLIT]
    return results


def _relative_depths(stack: Stack) -> NDArray[np.float64]:
    distinct, rank = np.unique(stack.depths, return_inverse=True)
    return (rank + 0.5) / len(distinct)


def stacks_of_files(stems: Mapping[int, str]) -> list[Stack]:
    """Stack one person's files of one slice each, given by index, by their names' numbers.

    Among names that differ only in their numbers, the slice's is the one that follows a word for
    a slice, or else the one that takes the most values. Files that are left over form one stack.
    """
    forms: dict[str, dict[int, list[re.Match[str]]]] = defaultdict(dict)
    for index, stem in sorted(stems.items(), key=lambda each: each[1]):
        forms[_NUMBER.sub("#", stem).casefold()][index] = list(_NUMBER.finditer(stem))
    series = defaultdict(list)
    for form, files in forms.items():
        places = list(zip(*files.values(), strict=True))
        merits = [
            (len(values) > 1 and bool(place[0][1]), len(values), at)
            for at, place in enumerate(places)
            for values in [{each[0] for each in place}]
        ]
        chosen = max(merits)[-1] if merits else 0
        for index, found in files.items():
            numbers = [float(each[each.lastindex or 0]) for each in found] or [0.0]
            position = numbers.pop(chosen)
            series[form, tuple(numbers)].append((position, index))
    ordered = [
        # In slice-1, slice-2 and so on, the hyphen is no minus sign.
        sorted(each, reverse=max(each)[0] <= 0)
        for _, each in sorted(series.items())
    ]
    loose = [each[0] for each in ordered if len(each) == 1]
    return [
        Stack(np.array([index for _, index in each]), np.arange(len(each)))
        for each in (*(each for each in ordered if len(each) > 1), loose)
        if each
    ]


def thumbnail(values: NDArray[Any]) -> NDArray[np.float32]:
    """The means of 4 × 4 parts of a slice, for `look_like_one_stack`."""
    for axis in (0, 1):
        starts = np.arange(THUMBNAIL_SIZE) * values.shape[axis] // THUMBNAIL_SIZE
        sizes = np.diff(starts, append=values.shape[axis]).clip(1)
        values = np.add.reduceat(values, starts, axis, dtype=float) / np.expand_dims(
            sizes, 1 - axis
        )
    return values.astype(np.float32).ravel()


def look_like_one_stack(thumbnails: NDArray[Any]) -> bool:
    """Whether each slice is more like the next than like the others, or too few are there to tell.

    This is von Neumann's ratio, halved: it is near 1 for unrelated slices in any order.
    """
    if len(thumbnails) < MIN_COMPARED_SLICES:
        return True
    steps = np.square(np.diff(thumbnails.astype(float), axis=0)).mean()
    return bool(steps <= MAX_STEP_RATIO * 2 * thumbnails.var(axis=0, ddof=1, dtype=float).mean())


def continue_each_other(firsts: NDArray[Any], lasts: NDArray[Any]) -> bool:
    """Whether stacks are consecutive parts of one, from the thumbnails of their two ends.

    Each part then begins much more like the end of the one before than like its beginning.
    """
    seams = np.square(firsts[1:] - lasts[:-1]).sum()
    strides = min(np.square(np.diff(ends, axis=0)).sum() for ends in (firsts, lasts))
    return bool(seams < MAX_SEAM_RATIO * strides)
