"""From label volumes to the plan of a dataset."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from ...schemas.errors import InputError
from ...schemas.manifest import Provenance
from ...schemas.medium import SOUND_SPEED
from ...schemas.phantoms import PhantomsDetails, PhantomsRecipe, phantom_columns, tissue_column_name
from ...schemas.recipe import SPLITS, TUMOR_SPLIT
from ...schemas.tissues import LABEL_TABLES, Tissue
from ..exclusions import NO_EXCLUSIONS, Exclusions
from ..plan import Plan, digest
from ..previous import POSITION, Previous, is_excluded, whole_and_parts
from ..renaming import check_parts_exist
from ..splits.volume_splits import Partition, Sections, earlier_details, partition
from ..world import World
from .draws import value_ranges
from .label_tables import COLLECTIONS
from .library import Library
from .order import RowOrder
from .row_maker import PhantomRows
from .selection import VolumeSelection, select_volumes
from .sources import stem_of
from .survey import VolumeSurvey
from .twins import Twin, choose_twins

MIN_SECTIONS_TO_SPLIT = 10


def plan_phantoms(
    recipe: PhantomsRecipe,
    sources: Sequence[Path],
    world: World,
    *,
    previous: Previous | None = None,
    exclude: Exclusions = NO_EXCLUSIONS,
) -> Plan:
    """Plan a dataset of sections of breasts. Call on every rank.

    Args:
        recipe: The tissues, the splits and the acquisition.
        sources: Files or folders of label volumes or label images. The source `synthetic`, if no
            such file exists, is built in.
        world: The ranks, which share the reading.
        previous: The version to extend, whose volumes must be among the sources.
        exclude: Volumes or sections to leave out.

    Returns:
        The plan, whose rows hold float32 maps of shape (N, N).
    """
    library = Library()
    selection = select_volumes(recipe, sources, library, world, previous, exclude)
    surveys, kept = selection.surveys, previous.without(selection.excluded) if previous else None
    volumes = [_sections_of(each, selection.cohort.subjects[each.file.name]) for each in surveys]
    parts = partition(volumes, selection.cohort, recipe, previous)
    sections = [(survey, number) for survey in surveys for number in range(len(survey.sections))]
    names = [source for volume in volumes for source in volume.sources]
    check_parts_exist(selection.excluded, set(names), "section")

    is_wanted = np.array([not is_excluded(name, selection.excluded) for name in names])
    orders, counts = {}, {}
    for number, split in enumerate(SPLITS):
        own = np.flatnonzero((parts.splits == number) & is_wanted)
        shown = Counter(kept.column(split, "source") if kept else ())
        uses = np.array([shown[names[each]] for each in own], dtype=np.intp)
        orders[split] = RowOrder(
            split, recipe.seed, own, uses, kept.next_index(split) if kept else 0
        )
        counts[split] = _row_count(split, recipe, orders[split], shown.total(), len(names), kept)

    has_tumor = np.concatenate([volume.has_tumor for volume in volumes])
    upright = _upright_test_rows(orders["test"], counts["test"], names, kept)
    twins = choose_twins((each for each in upright if not has_tumor[each.section]), recipe, kept)
    tissues = _tissues_in_use(recipe, surveys, previous)
    ranges = value_ranges(recipe, tissues)
    rows = PhantomRows(recipe, tissues, ranges, library, sections, parts.groups, orders, twins)
    if kept:
        world.on_root(lambda: _check_kept_rows(rows, names, kept))
    if twins.rows:
        # Tumours that fit nowhere are refused now, and not after all the other splits are solved.
        world.on_root(lambda: len(next(rows(TUMOR_SPLIT, range(1)))))
    elif counts["test"] and recipe.test_tumor is None:
        world.progress.note("No row of test is free of tumour, so there is no test_tumor.")

    details = _details(selection, volumes, parts, orders, previous)
    _report(details, world)
    credits = [COLLECTIONS[origin].credit for origin in details.origins or ()]
    contents = [
        (each.file.name, each.digest, each.pixel_size, hashlib.sha256(each.sections).hexdigest())
        for each in surveys
    ]
    return Plan(
        columns=phantom_columns(recipe, tissues, ranges),
        split_rows=counts | {TUMOR_SPLIT: twins.row_count},
        rows=rows,
        inputs_digest=digest(contents),
        provenance=Provenance(
            credits=tuple(filter(None, credits)),
            left_out=tuple(selection.left_out),
            details=details,
        ),
        excluded=selection.excluded,
        amend=rows.amend,
    )


def _sections_of(survey: VolumeSurvey, subject: str) -> Sections:
    return Sections(
        stem=stem_of(survey.file.name),
        subject=subject,
        is_image=survey.is_image,
        sources=[survey.source(number) for number in range(len(survey.sections))],
        depths=survey.sections["depth"].astype(np.intp),
        has_tumor=survey.sections["has_tumor"],
    )


def _check_kept_rows(rows: PhantomRows, names: Sequence[str], kept: Previous) -> None:
    """Draw one kept row of each volume again, to prove that it is the same volume, read alike."""
    section_of = {name: number for number, name in enumerate(names)}
    for split in SPLITS:
        sources = kept.column(split, "source")
        firsts: dict[str, int] = {}
        for source, position in zip(sources, kept.column(split, POSITION), strict=True):
            firsts.setdefault(whole_and_parts(source)[-1], position)
        changed = [source for source in sources if source not in section_of] or [
            stored["source"]
            for stored in kept.read_rows(split, list(firsts.values()))
            if not rows.redraws(stored, section_of[stored["source"]])
        ]
        if changed:
            raise InputError(
                f"The sources no longer give {kept.name}'s row of {changed[0]}. The volume has "
                "changed, or the recipe reads its labels or its axes in another way."
            )


def _row_count(
    split: str,
    recipe: PhantomsRecipe,
    order: RowOrder,
    kept_rows: int,
    all_sections: int,
    kept: Previous | None,
) -> int:
    """As the recipe asks, or else the kept rows and one for each section that has none yet."""
    wanted = getattr(recipe, split)
    if wanted is None:
        is_starved = not kept and all_sections >= MIN_SECTIONS_TO_SPLIT
    else:
        is_starved = wanted > kept_rows
    if is_starved and not order.sections.size:
        raise InputError(
            f"No slice is left for {split}, once tumours and the gaps between splits are "
            f"dropped. Add volumes, try another seed, set labelled_tumors_in_training = true in a "
            f"recipe, or give --{split} {kept_rows}."
        )
    return kept_rows + order.unused if wanted is None else wanted


def _upright_test_rows(
    order: RowOrder, count: int, names: Sequence[str], kept: Previous | None
) -> Iterator[Twin]:
    """The rows of `test` that show a section as it is, an earlier version's first."""
    new_rows = count
    if kept:
        usable = {names[section]: int(section) for section in order.sections}
        columns = (kept.column("test", name) for name in ("id", "source", "rotation_deg"))
        for own_id, source, rotation_deg in zip(*columns, strict=True):
            if not rotation_deg and source in usable:
                yield Twin(int(own_id.rpartition("-")[2]), usable[source])
        new_rows -= kept.row_count("test")
    for index in range(order.start, order.start + min(new_rows, order.unused)):
        yield Twin(index, order[index][0])


def _tissues_in_use(
    recipe: PhantomsRecipe, surveys: Sequence[VolumeSurvey], previous: Previous | None
) -> dict[str, Tissue]:
    """The recipe's tissues, and any other that a volume holds or an earlier version records."""
    columns = {column.name for column in previous.manifest.columns} if previous else set()
    used = set(recipe.tissues).union(*(survey.tissues for survey in surveys))
    return {
        name: tissue
        for name, tissue in recipe.all_tissues.items()
        if name in used or tissue_column_name(name, SOUND_SPEED) in columns
    }


def _details(
    selection: VolumeSelection,
    volumes: Sequence[Sections],
    parts: Partition,
    orders: Mapping[str, RowOrder],
    previous: Previous | None,
) -> PhantomsDetails:
    surveys, earlier = selection.surveys, earlier_details(previous)
    subjects = [volume.subject for volume in volumes for _ in volume.sources]
    origins = Counter(survey.origin for survey in surveys)
    return PhantomsDetails(
        volumes=len(surveys),
        synthetic_volumes=origins["synthetic"],
        label_tables=tuple(
            sorted({*(each.table for each in surveys), *(earlier.label_tables if earlier else ())})
        ),
        subjects=len(set(subjects)),
        split_unit=parts.unit,
        split_subjects={
            split: len({subjects[at] for at in orders[split].sections}) for split in SPLITS
        },
        split_sections={split: len(orders[split].sections) for split in SPLITS},
        dropped_sections=dict(sum((each.dropped for each in surveys), parts.dropped)),
        reoriented=tuple(each.file.name for each in surveys if each.overrules_header),
        images=sum(survey.is_image for survey in surveys),
        origins=tuple(sorted(filter(None, origins))),
        visits_joined=True,
        parted_subjects=len(selection.cohort.parted.intersection(subjects)),
        fingerprints=dict(selection.fingerprints),
    )


def _report(details: PhantomsDetails, world: World) -> None:
    note = world.progress.note
    note(
        f"{sum(details.split_sections.values()):,} sections of {details.subjects:,} "
        f"subject(s), split by {details.split_unit}."
    )
    for name in sorted(LABEL_TABLES.keys() & details.label_tables):
        labels = ", ".join(f"{label} {tissue}" for label, tissue in LABEL_TABLES[name].items())
        note(f"The labels follow the table {name}: {labels}.")
    if reoriented := details.reoriented:
        note(
            f"{len(reoriented):,} volume(s), such as {reoriented[0]}, do not lie as their header "
            "says, and were sliced as their skin or the recipe shows."
        )
    if too_wide := details.dropped_sections.get("too_wide"):
        note(f"{too_wide:,} section(s) are too wide for the scanner, and are left out.")
    if details.parted_subjects:
        note(
            f"The earlier version leaks: {details.parted_subjects:,} of its subjects are one "
            "person with another. They get no new rows. To end the leak, --exclude one of them."
        )
