"""Which split each section of each label volume belongs to. Row counts have no say in it."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...schemas.phantoms import PhantomsDetails, PhantomsRecipe
from ...schemas.recipe import SPLITS
from ..plan import seeded_rng
from ..previous import Previous, whole_and_parts
from .assignment import apportion, split_shares
from .blocks import (
    NO_SPLIT,
    TEST,
    TRAIN,
    VALIDATION,
    Numbers,
    Stack,
    split_in_blocks,
    stacks_of_files,
)
from .cohort import Cohort
from .people import MIN_SUBJECTS

Unit = Literal["subject", "block", "slice"]
BLOCK_MARK = "#block"


class Sections(NamedTuple):
    """What splitting needs to know of one volume. The arrays have an entry for each section."""

    stem: str
    subject: str
    is_image: bool
    sources: Sequence[str]
    depths: NDArray[np.intp]
    has_tumor: NDArray[np.bool_]


@dataclass(frozen=True)
class Partition:
    """The sections of all volumes, one volume after another."""

    unit: Unit
    splits: Numbers
    groups: Sequence[str]
    dropped: Counter[str]


def earlier_volumes(previous: Previous | None) -> dict[str, tuple[str, str]]:
    """The person and the place of each earlier volume, as `gather_cohort` takes them.

    A place is a split. Where each person was cut into blocks of their own, it is the person.
    """
    unit = _earlier_unit(previous)
    if not previous or unit == "slice":
        return {}
    volumes = {}
    for each in previous.placements:
        subject = each.group.rpartition(BLOCK_MARK)[0] if unit == "block" else each.group
        if each.split in SPLITS:
            place = subject if unit == "block" else each.split
            volumes[whole_and_parts(each.source)[-1]] = subject, place
    return volumes


def partition(
    volumes: Sequence[Sections], cohort: Cohort, recipe: PhantomsRecipe, previous: Previous | None
) -> Partition:
    """Split by person, by blocks if there are few people, or by slice as the paper did."""
    sources = [source for volume in volumes for source in volume.sources]
    subjects = [volume.subject for volume in volumes for _ in volume.sources]
    has_tumor = np.concatenate([volume.has_tumor for volume in volumes])
    placements = [each for each in previous.placements if each.split in SPLITS] if previous else []
    stored_splits = {each.source: SPLITS.index(each.split) for each in placements}
    stored = np.array([stored_splits.get(source, NO_SPLIT) for source in sources], dtype=np.int8)

    by_count: Unit = "subject" if len(set(subjects)) >= MIN_SUBJECTS else "block"
    unit = "slice" if recipe.protocol == "paper" else _earlier_unit(previous) or by_count
    if unit == "slice":
        shares = split_shares(recipe.validation_fraction, recipe.test_fraction)
        sizes = apportion(len(sources), shares)
        numbers = np.repeat([TEST, VALIDATION, TRAIN], [sizes[split] for split in SPLITS[::-1]])
        dealt = seeded_rng(recipe.seed, "slices").permutation(numbers)
        splits, groups = np.where(stored == NO_SPLIT, dealt, stored).astype(np.int8), sources
    elif unit == "subject":
        split_of = cohort.splits(recipe)
        splits = np.array([SPLITS.index(split_of[each]) for each in subjects], dtype=np.int8)
        groups = subjects
    else:
        stored_blocks: dict[str, dict[int, int]] = defaultdict(dict)
        for each in placements:
            subject, _, block = each.group.rpartition(BLOCK_MARK)
            stored_blocks[subject][int(block) - 1] = SPLITS.index(each.split)
        splits, blocks = np.empty((2, len(sources)), dtype=np.int8)
        for subject, stacks in _stacks(volumes):
            cut = split_in_blocks(
                subject, stacks, recipe, stored, ~has_tumor, stored_blocks[subject]
            )
            for stack, own in zip(stacks, cut, strict=True):
                splits[stack.members], blocks[stack.members] = own
        groups = [f"{name}{BLOCK_MARK}{at + 1}" for name, at in zip(subjects, blocks, strict=True)]
    stored_groups: Mapping[str, str] = {each.source: each.group for each in placements}
    groups = [stored_groups.get(*pair) for pair in zip(sources, groups, strict=True)]

    dropped = Counter(gap=int((splits == NO_SPLIT).sum()))
    rules = {
        "parted": np.array([subject in cohort.parted for subject in subjects]),
        "tumor": has_tumor & (splits != TEST) & (not recipe.labelled_tumors_in_training),
    }
    for reason, applies in rules.items():
        dropped[reason] = int((applies & (splits != NO_SPLIT)).sum())
        splits[applies] = NO_SPLIT
    return Partition(unit, splits, groups, +dropped)


def earlier_details(previous: Previous | None) -> PhantomsDetails | None:
    details = previous.manifest.provenance.details if previous else None
    return details if isinstance(details, PhantomsDetails) else None


def _earlier_unit(previous: Previous | None) -> Unit | None:
    return details.split_unit if (details := earlier_details(previous)) else None


def _stacks(volumes: Sequence[Sections]) -> Iterator[tuple[str, list[Stack]]]:
    """Each person's volumes, and the stacks that their label images form."""
    stacks: dict[str, list[Stack]] = defaultdict(list)
    images: dict[str, dict[int, str]] = defaultdict(dict)
    start = 0
    for volume in volumes:
        if volume.is_image:
            images[volume.subject][start] = volume.stem
        else:
            members = np.arange(start, start + len(volume.sources))
            stacks[volume.subject].append(Stack(members, volume.depths))
        start += len(volume.sources)
    for subject in sorted(stacks.keys() | images.keys()):
        yield subject, stacks[subject] + stacks_of_files(images[subject])
