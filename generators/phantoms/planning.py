"""From label volumes to the plan of a dataset."""

import hashlib
import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from ...schemas.errors import InputError
from ...schemas.manifest import Credit, LeftOut, Provenance
from ...schemas.phantoms import PhantomsDetails, PhantomsRecipe, phantom_columns
from ...schemas.recipe import SPLITS, TUMOR_SPLIT
from ...schemas.tissues import LABEL_TABLES
from ..plan import Plan, digest
from ..splits.blocks import Partition, partition
from ..splits.people import identify_people
from ..world import World
from .library import Library
from .order import RowOrder
from .row_maker import PhantomRows
from .sources import find_volumes, stem_of
from .survey import Survey

DEFAULT_TWIN_COUNT = 100

CREDITS = {
    "oa-breast": Credit(
        name="OA-Breast",
        url="https://anastasio.bioengineering.illinois.edu/downloadable-content/oa-breast-database/",
        citation="Lou et al. (2017)",
    ),
    "pelicano": Credit(
        name="MRI-derived breast models",
        citation="Pelicano et al., Sensors 21:8265 and PLoS One 19:e0302974",
    ),
}


def plan_phantoms(recipe: PhantomsRecipe, sources: Sequence[Path], world: World) -> Plan:
    """Every rank calls this. The source `synthetic`, if no such file exists, is built in."""
    files = world.on_root(lambda: find_volumes(sources))
    if strays := sorted(set(recipe.subjects) - {file.name for file in files}):
        raise InputError(
            f"The recipe's subjects name {strays[0]}, which is no volume here; "
            f"the first is called {files[0].name}."
        )
    library = Library()
    surveys, subjects, left_out = _usable(library.read_volumes(files, recipe, world), recipe)
    parts = partition([survey.sections for survey in surveys], subjects, recipe)

    orders = {}
    for split in SPLITS:
        wanted = getattr(recipe, split)
        orders[split] = RowOrder(split, wanted, parts, recipe.seed)
        if wanted != 0 and not orders[split].section_count:
            raise InputError(
                f"No slice is left for {split}, once tumours and the gaps between splits are "
                f"dropped. Add volumes, try another seed, or leave it out with --{split} 0."
            )
    twins, tumor_rows = _twins(recipe, orders["test"], surveys)
    rows = PhantomRows(recipe, surveys, library, parts, orders, twins)
    if tumor_rows:
        # Tumours that fit nowhere are refused now, and not after all the other splits are solved.
        world.on_root(lambda: len(next(rows(TUMOR_SPLIT, range(1)))))
    elif orders["test"].row_count and recipe.test_tumor is None:
        world.progress.note("Every test row has a tumour already, so there is no test_tumor.")

    details = _details(surveys, parts, orders)
    _report(details, world)
    credits = tuple(each for table, each in CREDITS.items() if table in details.label_tables)
    contents = [
        (each.file.name, each.digest, each.pixel_size, hashlib.sha256(each.sections).hexdigest())
        for each in surveys
    ]
    return Plan(
        columns=phantom_columns(recipe),
        split_rows={split: orders[split].row_count for split in SPLITS} | {TUMOR_SPLIT: tumor_rows},
        rows=rows,
        inputs_digest=digest(contents),
        provenance=Provenance(credits=credits, left_out=tuple(left_out), details=details),
    )


def _usable(
    surveys: Sequence[Survey], recipe: PhantomsRecipe
) -> tuple[list[Survey], list[str], list[LeftOut]]:
    """The distinct volumes that have sections, the subject of each, and the other volumes."""
    kept: dict[str, Survey] = {}
    left_out, copies = [], []
    for survey in surveys:
        if survey.dropped["too_wide"] and not survey.sections.size:
            reason = "at its true size, no slice fits in the ring"
        elif not survey.sections.size:
            reason = "no coronal slice shows a whole breast, apart from the chest and not a sliver"
        elif survey.digest in kept:
            reason = f"the same labels as {kept[survey.digest].file.name}"
            copies.append((kept[survey.digest].file.name, survey.file.name))
        else:
            kept[survey.digest] = survey
            continue
        left_out.append(LeftOut(source=survey.file.name, reason=reason))
    if not kept:
        raise InputError(f"No volume can be used. {left_out[0].source}: {left_out[0].reason}.")
    stems = {survey.file.name: stem_of(survey.file.name) for survey in surveys}
    people = identify_people(stems, recipe.subjects, copies)
    return list(kept.values()), [people[each.file.name] for each in kept.values()], left_out


def _twins(
    recipe: PhantomsRecipe, test: RowOrder, surveys: Sequence[Survey]
) -> tuple[list[int], int]:
    """The test rows that take tumours, and how many rows that makes."""

    def is_tumor_free(index: int) -> bool:
        volume, section, _ = test[index]
        return not surveys[volume].sections["has_tumor"][section]

    sizes = len(recipe.tumor_diameters_wavelengths)
    wanted = DEFAULT_TWIN_COUNT * sizes if recipe.test_tumor is None else recipe.test_tumor
    candidates = filter(is_tumor_free, range(min(test.row_count, test.section_count)))
    twins = list(itertools.islice(candidates, -(-wanted // sizes)))
    if recipe.test_tumor and not twins:
        raise InputError("test_tumor needs a tumour-free row in test, and there is none.")
    return twins, len(twins) * sizes if recipe.test_tumor is None else wanted


def _details(
    surveys: Sequence[Survey], parts: Partition, orders: Mapping[str, RowOrder]
) -> PhantomsDetails:
    tables = Counter(survey.table for survey in surveys)
    subjects = {
        split: {
            subject
            for subject, numbers in zip(parts.subjects, parts.splits, strict=True)
            if (numbers == number).any()
        }
        for number, split in enumerate(SPLITS)
    }
    return PhantomsDetails(
        volumes=len(surveys),
        synthetic_volumes=tables["synthetic"],
        label_tables=tuple(sorted(tables)),
        subjects=len(set(parts.subjects)),
        split_unit=parts.unit,
        split_subjects={split: len(subjects[split]) for split in SPLITS},
        split_sections={split: orders[split].section_count for split in SPLITS},
        dropped_sections=dict(sum((each.dropped for each in surveys), parts.dropped)),
        reoriented=tuple(each.file.name for each in surveys if each.overrules_header),
    )


def _report(details: PhantomsDetails, world: World) -> None:
    world.progress.note(
        f"{sum(details.split_sections.values()):,} sections of {details.subjects:,} "
        f"subject(s), split by {details.split_unit}."
    )
    for name in sorted(LABEL_TABLES.keys() & details.label_tables):
        labels = ", ".join(f"{label} {tissue}" for label, tissue in LABEL_TABLES[name].items())
        world.progress.note(f"Labels and credit are {name}'s: {labels}.")
    if reoriented := details.reoriented:
        world.progress.note(
            f"{len(reoriented):,} volume(s), such as {reoriented[0]}, do not lie as their header "
            "says, and were sliced as their skin or the recipe shows."
        )
    if too_wide := details.dropped_sections.get("too_wide"):
        world.progress.note(f"{too_wide:,} section(s) are wider than the ring, and are left out.")
