"""What a draft tells: to everyone on the card, and to the user alone in notes and in the key."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from ...schemas.bmode import FOLDS
from ...schemas.bmode_details import (
    AuditSummary,
    BmodeDetails,
    DuplicateCounts,
    MapScale,
    Origin,
    PatientSearch,
    Reference,
)
from ...schemas.manifest import Credit, LeftOut, Provenance
from ...schemas.text import printable_line
from .audit import Audit
from .credits import BUSI_AUDIT_FINGERPRINT, PUBLIC_COLLECTIONS
from .draft import Draft
from .names import KeyRow, key_file, opaque_stem
from .shortcuts import measure_shortcuts
from .values import duplicate_flags

_UNCREDITED = Credit(name="Images whose origin is not stated")
_FROM_EARLIER = "Kept from the earlier version"
_MOST_NAMED_FILES = 10


def provenance_of(draft: Draft, scales: Mapping[str, MapScale]) -> tuple[Provenance, BmodeDetails]:
    """It names no file, unless the user has asked to keep the names."""
    origins, credits = _origins(draft)
    details = _details(draft, scales, origins)
    named = draft.omissions if draft.options.keep_names else ()
    # A table may give the whole path of a missing file, and that is no name within the source.
    left_out = [
        LeftOut(source=each.name, reason=each.reason)
        for each in named
        if each.name in draft.collection.store.places
    ]
    return Provenance(credits=credits, left_out=tuple(left_out), details=details), details


def _origins(draft: Draft) -> tuple[tuple[Origin, ...], tuple[Credit, ...]]:
    counts: Counter[tuple[str, str]] = Counter()
    credits: list[Credit] = []
    for index, row in draft.rows.items():
        site = row["site"] if draft.collection.store.has_sites else ""
        scan = draft.roster.items[index].scan
        if not scan:
            counts[site, _FROM_EARLIER] += 1
            continue
        stated = draft.recipe.settings_of(row["site"]).credit
        credit = PUBLIC_COLLECTIONS[scan.collection].credit if scan.collection else stated
        counts[site, credit.name if credit else ""] += 1
        credits += [credit or _UNCREDITED, *filter(None, [stated])]
    if draft.earlier.dataset and any(name == _FROM_EARLIER for _, name in counts):
        credits += draft.earlier.dataset.manifest.provenance.credits or [_UNCREDITED]
    distinct = sorted(set(credits), key=lambda each: (each == _UNCREDITED, each.model_dump_json()))
    origins = tuple(
        Origin(site=site, collection=name, images=images)
        for (site, name), images in sorted(counts.items())
    )
    return origins, () if distinct == [_UNCREDITED] else tuple(distinct)


def _details(
    draft: Draft, scales: Mapping[str, MapScale], origins: tuple[Origin, ...]
) -> BmodeDetails:
    rows, options, earlier = list(draft.rows.values()), draft.options, draft.earlier_details
    with_scans = list(draft.scans_with_rows())
    scans = [scan for _, scan in with_scans]
    counts = Counter((row["label"], row["fold"]) for row in rows)
    sources = {patient.source for scan in scans for patient in scan.entry.patients}
    has_splits = len({scan.entry.split for scan in scans} - {None}) > 1
    items = draft.roster.items
    return BmodeDetails(
        images=len(rows),
        busi_images=sum(scan.collection == "BUSI" for scan in scans),
        label_table=bool(options.labels),
        masked_images=sum(row["mask_count"] > 0 for row in rows),
        patients=len({row["patient"] for row in rows} - {""}),
        images_without_patient=sum(not row["patient"] for row in rows),
        class_folds={
            name: tuple(counts[label, fold] for fold in range(FOLDS))
            for label, name in enumerate(draft.roster.classes)
        },
        duplicates=_duplicate_counts(draft),
        scales=dict(scales),
        audit=_audit_summary(draft.audit) if draft.audit else earlier.audit if earlier else None,
        origins=origins,
        opaque_names=sum(bool(opaque_stem(row["source"])) for row in rows),
        left_out=dict(sorted(Counter(each.reason for each in draft.omissions).items())),
        patient_sources=tuple(sorted(sources.union(earlier.patient_sources if earlier else ()))),
        patient_search=_patient_search(draft),
        turned_copies=draft.recipe.duplicate_threshold < 1,
        leaking_pairs=len(
            {
                frozenset(pair)
                for pair in draft.grouping.leaks
                if not any(items[index].is_excluded for index in pair)
            }
        ),
        given_splits="kept" if options.keep_splits else "redone" if has_splits else None,
        dicom_images=sum(scan.study is not None for scan in scans),
        dicom_regions=sum(scan.has_region for scan in scans),
        like=Reference(
            content_digest=draft.like.manifest.content_digest,
            copies=sum(row["duplicate_in_reference"] for row in rows),
        )
        if draft.like
        else None,
        shortcuts=measure_shortcuts([row for row, _ in with_scans], scans),
        options=options.for_the_card() + (("--like DATASET",) if draft.like else ()),
    )


def _patient_search(draft: Draft) -> PatientSearch:
    earlier = draft.earlier_details
    if earlier and not any(item.is_new for item in draft.roster.items):
        return earlier.patient_search
    return "overruled" if draft.options.no_patients else "searched"


def _duplicate_counts(draft: Draft) -> DuplicateCounts:
    rows = list(draft.rows.values())
    flags, groups = duplicate_flags(rows), np.array([row["duplicate_group"] for row in rows])
    repeated = flags["duplicate_count"] > 0
    return DuplicateCounts(
        groups=len(set(groups[repeated])),
        images=int(repeated.sum()),
        largest_group=int(flags["duplicate_count"].max()) + 1,
        in_other_fold=int(flags["duplicate_in_other_fold"].sum()),
        conflicting_groups=len(set(groups[flags["label_conflict"]])),
    )


def _audit_summary(audit: Audit) -> AuditSummary:
    cells = (cell for column in audit.flags.values() for cell in column if cell)
    return AuditSummary(
        # Not among the credits, whose licences the Hub would show as the images' own.
        published=audit.fingerprint == BUSI_AUDIT_FINGERPRINT,
        absent_images=audit.absent,
        flags=dict(sorted(Counter(flag for cell in cells for flag in cell.split("&")).items())),
    )


def key_of(draft: Draft) -> bytes:
    """Empty where the dataset withholds nothing."""
    earlier, rows = draft.earlier.key, []
    for index, item in enumerate(draft.roster.items):
        if index in draft.grouping.bridges:
            continue
        old = earlier.get(item.source, KeyRow(item.source, ""))
        alias = (draft.rows.get(index) or draft.earlier.rows.get(item.source, {})).get("patient")
        file = item.scan.name if item.scan else old.file
        left_out = "excluded" if item.is_excluded else ""
        rows.append(
            KeyRow(item.source, file, alias or old.patient, " ".join(item.patients), left_out)
        )
    for each in draft.omissions:
        rows.append(KeyRow("", each.name, left_out=": ".join(filter(None, each[1:3]))))
    unnamed = draft.omissions and not draft.options.keep_names
    withholds = unnamed or any(opaque_stem(row.source) or row.patient_identifiers for row in rows)
    return key_file(sorted(rows, key=lambda row: row.file)) if withholds else b""


def notes_on(draft: Draft, details: BmodeDetails) -> Iterator[str]:
    """For the terminal alone, so they may name files."""
    for table in draft.collection.tables if not draft.options.labels else ():
        yield f"Read the table {table!r} in the source."
    if details.class_folds:
        classes = (f"{name!r} {sum(folds):,}" for name, folds in details.class_folds.items())
        yield f"Classes: {', '.join(classes)}."
    else:
        yield "Nothing gives classes, so this is a segmentation dataset, without `label`."
    if draft.collection.store.has_sites:
        yield f"Sites: {', '.join(sorted({repr(origin.site) for origin in details.origins}))}."
    yield (
        f"Patients: {details.patients:,}. "
        f"Images whose patient is unknown: {details.images_without_patient:,}."
    )
    duplicates = details.duplicates
    yield (
        f"Near-duplicates: {duplicates.images:,} of {details.images:,} images. "
        f"Groups: {duplicates.groups:,}, the largest of {duplicates.largest_group:,}. "
        f"Groups whose labels conflict: {duplicates.conflicting_groups:,}."
    )
    yield from _warnings(draft, details)
    omissions = sorted(draft.omissions, key=lambda each: not each.problem)
    if omissions and not draft.options.keep_names:
        for each in omissions[:_MOST_NAMED_FILES]:
            yield f"Left out {each.name!r}: {printable_line(each.problem) or each.reason}."
        yield f"Left out in all: {len(omissions):,}. The key file names each."


def _warnings(draft: Draft, details: BmodeDetails) -> Iterator[str]:
    items = draft.roster.items
    if crossing := details.duplicates.in_other_fold:
        yield f"{crossing:,} images have a near-duplicate in another fold."
    if details.leaking_pairs:
        first, second = (items[index].name for index in draft.grouping.leaks[0])
        yield (
            f"The earlier version has {details.leaking_pairs:,} pairs of copies across folds, "
            f"such as {first!r} and {second!r}. They stay there, and the card says so."
        )
    largest = max(Counter(row["group"] for row in draft.rows.values()).values())
    if details.patients and largest * FOLDS > 2 * details.images and not draft.like:
        yield f"One group holds {largest:,} of the images. Check the patients in the key file."
    if details.given_splits == "redone" and not draft.like:
        yield "The source's own splits were made anew. Give --keep-splits to keep them."
    if details.like and details.like.copies:
        yield f"{details.like.copies:,} images are near-duplicates of the reference dataset's."
    if whole := details.dicom_images - details.dicom_regions:
        yield f"{whole:,} DICOM images were not cut to a region. Check their margins for names."
    if clips := {
        scan.entry.name for _, scan in draft.scans_with_rows() if scan.name != scan.entry.name
    }:
        frames = draft.recipe.frames_per_clip
        yield f"{len(clips):,} clips give up to {frames:,} of their frames each (frames_per_clip)."
    if details.audit and (absent := details.audit.absent_images):
        yield f"The audit names {absent:,} images that the source lacks."
    relabelled = [
        scan.name
        for row, scan in draft.scans_with_rows()
        if scan.entry.label and scan.entry.label != draft.roster.classes[row["label"]]
    ]
    if relabelled:
        yield f"{len(relabelled):,} earlier rows, such as {relabelled[0]!r}, keep their old class."
    lacking = [name for name, folds in details.class_folds.items() if not all(folds)]
    if lacking and not draft.like:
        yield f"Too few independent images to reach every fold: {', '.join(map(repr, lacking))}."
