"""The volumes that a dataset draws on, given exclusions, copies and an earlier version."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...schemas.errors import InputError
from ...schemas.manifest import LeftOut
from ...schemas.phantoms import PhantomsDetails, PhantomsRecipe
from ..exclusions import Exclusions
from ..previous import Previous
from ..renaming import (
    earlier_files,
    named_parts,
    note_kept_copies,
    require_earlier_files,
    under_earlier_names,
)
from ..splits.blocks import look_like_one_stack
from ..splits.cohort import Cohort, gather_cohort, report_people
from ..splits.people import ANONYMOUS, People
from ..splits.volume_splits import earlier_details, earlier_volumes
from ..world import World
from .library import Library
from .sources import find_volumes, whose_volumes
from .survey import MIN_DIAMETER_VOXELS, VolumeSurvey


@dataclass(frozen=True)
class VolumeSelection:
    surveys: Sequence[VolumeSurvey]
    """Distinct volumes that have sections."""
    cohort: Cohort
    left_out: Sequence[LeftOut]
    excluded: Collection[str]
    fingerprints: Mapping[str, str]


def select_volumes(
    recipe: PhantomsRecipe,
    sources: Sequence[Path],
    library: Library,
    world: World,
    previous: Previous | None,
    exclude: Exclusions,
) -> VolumeSelection:
    """Find the volumes, read them into the library, and tell whose they are. Call on every rank."""
    found, passed_over = world.on_root(lambda: find_volumes(sources))
    files = under_earlier_names(found, previous)
    names = [file.name for file in files]
    if passed_over:
        world.progress.note(
            f"{len(passed_over):,} file(s) beside the volumes, such as {passed_over[0]}, are "
            "passed over. If they hold labels, give them as a source of their own."
        )
    excluded = exclude.among([*names, *named_parts(names, exclude)])
    require_earlier_files(names, previous, excluded)
    if strays := sorted(recipe.subjects.keys() - {*names, *excluded}):
        raise InputError(
            f"The recipe's subjects name {strays[0]}, which is no volume here; "
            f"the first is called {names[0]}."
        )
    if not (wanted := [name for name in names if name not in excluded]):
        raise InputError("Every volume is excluded.")
    # The names are judged before the volumes are read, which can take minutes.
    placed = earlier_volumes(previous)
    people = whose_volumes(wanted, placed, recipe)
    report_people(people.subjects, world.progress)

    surveys = {
        each.file.name: each for each in library.read_volumes(files, excluded, recipe, world)
    }
    earlier, old = earlier_details(previous), earlier_files(previous)
    fingerprints = dict(earlier.fingerprints) if earlier else {}
    for name, survey in surveys.items():
        if name in old - excluded and fingerprints.get(name) not in (None, survey.fingerprint):
            raise InputError(
                f"{name} is not the volume that the earlier version was made from. To replace it, "
                "--exclude that name, and give the new file another."
            )
        if survey.sections.size and not (name in excluded and name in fingerprints):
            fingerprints[name] = survey.fingerprint

    subjects = _with_stacked_images(people, surveys, earlier, world)
    # Of two copies, the one that has rows already is kept.
    candidates = [surveys[name] for name in sorted(wanted, key=lambda name: name not in old)]
    withdrawn = {own for name, own in fingerprints.items() if name in excluded}
    reasons, copies = _unusable(candidates, withdrawn, old)
    stated = recipe.subjects.keys()
    links = [pair for pair in copies if not stated >= set(pair)]
    cohort = gather_cohort(subjects, [*links, *people.returning], placed)
    reasons |= cohort.bridges
    note_kept_copies(
        [name for name in wanted if name in old and surveys[name].fingerprint in withdrawn],
        world.progress,
    )
    for name in wanted:
        if name not in reasons and cohort.subjects[name].casefold() != subjects[name].casefold():
            world.progress.note(f"{name} belongs to the subject {cohort.subjects[name]}.")
    left_out = [LeftOut(source=name, reason=reasons[name]) for name in wanted if name in reasons]
    if len(left_out) == len(wanted):
        raise InputError(f"No volume can be used. {left_out[0].source}: {left_out[0].reason}.")
    usable = [surveys[name] for name in wanted if name not in reasons]
    return VolumeSelection(usable, cohort, left_out, excluded, dict(sorted(fingerprints.items())))


def _with_stacked_images(
    people: People,
    surveys: Mapping[str, VolumeSurvey],
    earlier: PhantomsDetails | None,
    world: World,
) -> dict[str, str]:
    """Take plainly numbered label images for one person's slices, if neighbours look alike."""
    images = [name for name in people.numbered if surveys[name].is_image]
    if earlier and earlier.images and earlier.split_unit == "subject":
        return people.subjects
    if len(images) < 2 or not look_like_one_stack(
        np.array([surveys[each].thumbnail for each in images])
    ):
        return people.subjects
    world.progress.note(
        f"The {len(images):,} numbered images may be neighbouring slices, so they count as one "
        'subject. If each is another person\'s, set subject_pattern = "(.*)" in a recipe.'
    )
    return people.subjects | dict.fromkeys(images, ANONYMOUS)


def _unusable(
    surveys: Sequence[VolumeSurvey], withdrawn: Collection[str], old: Collection[str]
) -> tuple[dict[str, str], list[tuple[str, str]]]:
    """Why each volume that gives no rows is left out, and the pairs of volumes that are copies."""
    same: dict[str, str] = {}
    alike: dict[str, str] = {}
    reasons, copies = {}, []
    for survey in surveys:
        name = survey.file.name
        if not survey.sections.size:
            reasons[name] = _why_empty(survey)
            continue
        copies.append((alike.setdefault(survey.fingerprint, name), name))
        if same.setdefault(survey.digest, name) != name and name not in old:
            reasons[name] = f"the same labels as {same[survey.digest]}"
        elif survey.fingerprint in withdrawn and name not in old:
            reasons[name] = "a copy of an excluded volume"
    return reasons, copies


def _why_empty(survey: VolumeSurvey) -> str:
    if survey.dropped["too_wide"]:
        return "at its true size, no slice fits in the scanner"
    if survey.is_image:
        return f"it shows no tissue that is {MIN_DIAMETER_VOXELS} pixels across"
    return "no coronal slice shows a whole breast, apart from the chest and not a sliver"
