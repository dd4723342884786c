"""Which split each section belongs to. The numbers of rows have no say in it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...schemas.phantoms import PhantomsRecipe
from ...schemas.recipe import SPLITS
from ..plan import digest, seeded_rng

TRAIN, VALIDATION, TEST = range(3)
DROPPED = -1
MIN_SUBJECTS = 5
MIN_GAP_SLICES = 2
LAYOUT_DRAWS = 100
ENOUGH_OF_SHARE = 0.8

Numbers = NDArray[np.int8]
Sections = NDArray[Any]
"""One record for each section of a volume, with the fields `depth` and `has_tumor`."""


class _Layout(NamedTuple):
    """Five blocks from front to back: train, held out, train, held out, train."""

    edges: NDArray[np.float64]
    """Between the blocks, as shares of a volume's slices."""
    splits: tuple[int, ...]


@dataclass(frozen=True)
class Partition:
    unit: Literal["subject", "block", "slice"]
    subjects: Sequence[str]
    """Of each volume."""
    splits: Sequence[Numbers]
    """Of each section of each volume, as an index into `SPLITS`, or `DROPPED`."""
    blocks: Sequence[Numbers]
    dropped: Counter[str]

    def group(self, volume: int, section: int, source: str) -> str:
        if self.unit == "block":
            return f"{self.subjects[volume]}#block{self.blocks[volume][section] + 1}"
        return self.subjects[volume] if self.unit == "subject" else source


def partition(
    volumes: Sequence[Sections], subjects: Sequence[str], recipe: PhantomsRecipe
) -> Partition:
    lengths = [len(sections) for sections in volumes]
    blocks: list[Numbers] = []
    unit: Literal["subject", "block", "slice"]
    if recipe.protocol == "paper":
        unit = "slice"
        dealt = seeded_rng(recipe.seed, "slices").permutation(_shares(sum(lengths), recipe))
        splits = np.split(dealt, np.cumsum(lengths)[:-1])
    elif len(set(subjects)) >= MIN_SUBJECTS:
        unit = "subject"
        shuffled = sorted(set(subjects), key=lambda subject: digest([recipe.seed, subject]))
        split_of = dict(zip(shuffled, _shares(len(shuffled), recipe), strict=True))
        splits = [np.full(n, split_of[each]) for n, each in zip(lengths, subjects, strict=True)]
    else:
        unit = "block"
        pairs = list(zip(volumes, subjects, strict=True))
        layouts = {
            subject: _choose_layout(
                [own for own, name in pairs if name == subject], subject, recipe
            )
            for subject in set(subjects)
        }
        cut = [_cut(sections, layouts[subject], recipe.gap_fraction) for sections, subject in pairs]
        splits, blocks = [each[0] for each in cut], [each[1] for each in cut]

    dropped = Counter(gap=sum(int((each == DROPPED).sum()) for each in splits))
    if not recipe.labelled_tumors_in_training:
        for sections, numbers in zip(volumes, splits, strict=True):
            is_seen = sections["has_tumor"] & np.isin(numbers, (TRAIN, VALIDATION))
            numbers[is_seen] = DROPPED
            dropped["tumor"] += int(is_seen.sum())
    return Partition(unit, subjects, splits, blocks, +dropped)


def _shares(count: int, recipe: PhantomsRecipe) -> Numbers:
    test = max(1, round(recipe.test_fraction * count))
    validation = max(1, round(recipe.validation_fraction * count))
    numbers = np.full(count, TRAIN, dtype=np.int8)
    numbers[: test + validation] = VALIDATION
    numbers[:test] = TEST
    return numbers


def _choose_layout(volumes: Sequence[Sections], subject: str, recipe: PhantomsRecipe) -> _Layout:
    """For all of a subject's volumes: the first draw in which tumours and gaps starve no split."""
    rng = seeded_rng(recipe.seed, "blocks", subject)
    train = 1 - recipe.validation_fraction - recipe.test_fraction
    # Gaps come out of the training blocks, so less is asked of them.
    shares = np.array([train / 2, recipe.validation_fraction, recipe.test_fraction])

    def draw() -> _Layout:
        first, second = rng.permutation([VALIDATION, TEST]).tolist()
        front, middle, _ = rng.dirichlet([1, 1, 1]) * train
        edges = np.cumsum([front, shares[first], middle, shares[second]])
        return _Layout(edges, (TRAIN, first, TRAIN, second, TRAIN))

    def poorest_split(layout: _Layout) -> float:
        tumor_free = np.concatenate(
            [
                _cut(sections, layout, recipe.gap_fraction)[0][~sections["has_tumor"]]
                for sections in volumes
            ]
        )
        counts = np.bincount(tumor_free[tumor_free != DROPPED], minlength=len(SPLITS))
        return min((counts / shares).min(), ENOUGH_OF_SHARE * tumor_free.size)

    return max((draw() for _ in range(LAYOUT_DRAWS)), key=poorest_split)


def _cut(sections: Sections, layout: _Layout, gap_fraction: float) -> tuple[Numbers, Numbers]:
    """The split and the block of each section."""
    depths, slice_of = np.unique(sections["depth"].astype(int), return_inverse=True)
    blocks = np.searchsorted(layout.edges, (np.arange(len(depths)) + 0.5) / len(depths))
    splits = np.array(layout.splits, dtype=np.int8)[blocks]
    gap = max(MIN_GAP_SLICES, np.ceil(gap_fraction * (depths[-1] + 1)))
    for held_out in (TEST, VALIDATION):
        if (own := depths[splits == held_out]).size:
            is_near = (depths >= own[0] - gap) & (depths <= own[-1] + gap)
            splits[is_near & (splits != held_out)] = DROPPED
    return splits[slice_of], blocks[slice_of].astype(np.int8)
