"""A B-mode collection, as a plan of rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...schemas.bmode import (
    FOLDS,
    SPLIT_FOLDS,
    AuditSummary,
    BmodeDetails,
    BmodeRecipe,
    DuplicateCounts,
    MapSettings,
    bmode_columns,
)
from ...schemas.errors import InputError
from ...schemas.manifest import Provenance
from ..plan import Plan, Row, digest, seeded_rng
from ..splits.scan_groups import Grouping, group_images
from ..world import World
from .audit import Audit, read_audit
from .collection import Collection, read_collection
from .credits import BUSI, BUSI_AUDIT_FINGERPRINT, count_busi_images
from .features import FeatureMaps
from .fitting import fit_feature_maps


def plan_bmode(
    recipe: BmodeRecipe,
    sources: Sequence[Path],
    world: World,
    *,
    labels: Path | None = None,
    audit: Path | None = None,
) -> Plan:
    """Read one folder or zip, group its images into folds, and fit the maps to the train split."""
    if len(sources) != 1:
        raise InputError(f"B-mode data comes from one folder or zip, not {len(sources)}.")
    collection = read_collection(sources[0], labels, world)
    entries = collection.entries
    names = [entry.name for entry in entries]
    audited = world.on_root(lambda: read_audit(audit, names)) if audit else None
    grouping = group_images(collection, recipe, audited.pairs if audited else (), world)

    # Shuffled, so that a stream or a first page holds every class.
    order = seeded_rng(recipe.seed, "order").permutation(len(entries))
    members = {
        split: order[np.isin(grouping.fold[order], folds)] for split, folds in SPLIT_FOLDS.items()
    }
    fitted_to = members["train"] if recipe.protocol == "grouped" else order
    settings = MapSettings(**recipe.model_dump(include=set(MapSettings.model_fields)))
    maps = fit_feature_maps(settings, [names[i] for i in fitted_to], collection.grey, world)
    scalars = _scalar_columns(collection, grouping, audited)

    def rows(split: str, indices: range) -> Iterator[Row]:
        for image in members[split][indices]:
            yield {
                **maps(collection.grey(names[image])),
                "mask": collection.mask(entries[image], recipe.image_size),
                **{column: values[image] for column, values in scalars.items()},
            }

    details = _details(collection, grouping, audited, maps)
    credits = ([BUSI] if details.busi_images else []) + ([recipe.credit] if recipe.credit else [])
    for note in _notes(details, labels):
        world.progress.note(note)
    return Plan(
        columns=bmode_columns(
            recipe, grouping.classes, patients="patient" in scalars, audit=audited is not None
        ),
        split_rows={split: len(images) for split, images in members.items()},
        rows=rows,
        inputs_digest=digest(
            [collection.file_digests, [entry.masks for entry in entries], grouping.classes, scalars]
        ),
        provenance=Provenance(
            credits=tuple(credits), left_out=collection.left_out, details=details
        ),
        extra_files=maps.files(),
    )


def _scalar_columns(
    collection: Collection, grouping: Grouping, audit: Audit | None
) -> dict[str, list]:
    entries = collection.entries
    columns: dict[str, list] = {
        "label": grouping.label.tolist(),
        "source": [entry.name for entry in entries],
        "group": [entries[first].name for first in grouping.group],
        "fold": grouping.fold.tolist(),
        "duplicate_group": [entries[first].name for first in grouping.duplicate_group],
        **{name: values.tolist() for name, values in grouping.flags().items()},
        "mask_count": [len(entry.masks) for entry in entries],
        "width_px": [scan.width for scan in collection.scans],
        "height_px": [scan.height for scan in collection.scans],
        **(audit.flags if audit else {}),
    }
    # A table's identifiers may be names or record numbers, which must not be published.
    patients = dict.fromkeys(entry.patient for entry in entries if entry.patient)
    aliases = {patient: f"patient-{number:05d}" for number, patient in enumerate(patients, 1)}
    if aliases:
        columns["patient"] = [aliases.get(entry.patient or "") for entry in entries]
    return columns


def _details(
    collection: Collection,
    grouping: Grouping,
    audit: Audit | None,
    maps: FeatureMaps,
) -> BmodeDetails:
    entries = collection.entries
    busi_images = count_busi_images(scan.pixels_digest for scan in collection.scans)
    return BmodeDetails(
        images=len(entries),
        busi_images=busi_images,
        label_table=collection.from_table,
        masked_images=sum(bool(entry.masks) for entry in entries),
        patients=len({entry.patient for entry in entries} - {None}),
        images_without_patient=sum(entry.patient is None for entry in entries),
        class_folds={
            name: tuple(
                np.bincount(grouping.fold[grouping.label == label], minlength=FOLDS).tolist()
            )
            for label, name in enumerate(grouping.classes)
        },
        duplicates=DuplicateCounts(**grouping.summary()),
        scales=dict(maps.scales),
        audit=AuditSummary(
            # Not among the credits, whose licences the Hub would show as the images' own.
            published=audit.fingerprint == BUSI_AUDIT_FINGERPRINT,
            absent_images=audit.absent,
            flags=dict(sorted(_flag_counts(audit).items())),
        )
        if audit
        else None,
    )


def _flag_counts(audit: Audit) -> Counter[str]:
    cells = (cell for column in audit.flags.values() for cell in column if cell)
    return Counter(flag for cell in cells for flag in cell.split("&"))


def _notes(details: BmodeDetails, labels: Path | None) -> Iterator[str]:
    duplicates = details.duplicates
    classes = (f"{name!r} {sum(folds):,}" for name, folds in details.class_folds.items())
    yield f"Classes: {', '.join(classes)}."
    yield (
        f"Near-duplicates: {duplicates.images:,} of {details.images:,} images. "
        f"Groups: {duplicates.groups:,}, the largest of {duplicates.largest_group:,}. "
        f"Groups whose labels conflict: {duplicates.conflicting_groups:,}."
    )
    if duplicates.in_other_fold:
        yield f"{duplicates.in_other_fold:,} images have a near-duplicate in another fold."
    if labels and (unknown := details.images_without_patient):
        yield f"{labels} gives no patient for {unknown:,} images: only their pixels group them."
    if details.audit and (absent := details.audit.absent_images):
        yield f"The audit names {absent:,} images that the source lacks."
    if lacking := [name for name, folds in details.class_folds.items() if not all(folds)]:
        yield f"Too few independent images to reach every fold: {', '.join(map(repr, lacking))}."
