"""Which split each section belongs to. The numbers of rows have no say in it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ...schemas.phantoms import PhantomsRecipe
from ..plan import digest, seeded_rng
from .survey import Survey

SPLITS = ("train", "validation", "test")
TRAIN, VALIDATION, TEST = range(3)
DROPPED = -1
MIN_SUBJECTS = 5
MIN_GAP_SLICES = 2

Numbers = NDArray[np.int8]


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
    surveys: Sequence[Survey], subjects: Sequence[str], recipe: PhantomsRecipe
) -> Partition:
    lengths = [len(survey.sections) for survey in surveys]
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
        cut = [_by_blocks(*pair, recipe) for pair in zip(surveys, subjects, strict=True)]
        splits, blocks = [each[0] for each in cut], [each[1] for each in cut]

    dropped = Counter(gap=sum(int((each == DROPPED).sum()) for each in splits))
    if not recipe.labelled_tumors_in_training:
        for survey, numbers in zip(surveys, splits, strict=True):
            is_seen = survey.sections["has_tumor"] & np.isin(numbers, (TRAIN, VALIDATION))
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


def _by_blocks(survey: Survey, subject: str, recipe: PhantomsRecipe) -> tuple[Numbers, Numbers]:
    """Five blocks from front to back: train, held out, train, held out, train.

    They lie at the same relative depths in all of a subject's volumes.
    """
    rng = seeded_rng(recipe.seed, "blocks", subject)
    fraction = {VALIDATION: recipe.validation_fraction, TEST: recipe.test_fraction}
    first, second = rng.permutation([VALIDATION, TEST]).tolist()
    train = 1 - sum(fraction.values())
    edges = np.cumsum(
        [rng.uniform(0.15, 0.5) * train, fraction[first], train / 3, fraction[second]]
    )

    depths, slice_of = np.unique(survey.sections["depth"].astype(int), return_inverse=True)
    blocks = np.searchsorted(edges, (np.arange(len(depths)) + 0.5) / len(depths)).astype(np.int8)
    splits = np.array([TRAIN, first, TRAIN, second, TRAIN], dtype=np.int8)[blocks]
    gap = max(MIN_GAP_SLICES, np.ceil(recipe.gap_fraction * (depths[-1] + 1)))
    for held_out in (TEST, VALIDATION):
        if (own := depths[splits == held_out]).size:
            is_near = (depths >= own[0] - gap) & (depths <= own[-1] + gap)
            splits[is_near & (splits != held_out)] = DROPPED
    return splits[slice_of], blocks[slice_of]
