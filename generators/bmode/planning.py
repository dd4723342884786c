"""A B-mode collection, as a plan of rows."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...schemas.bmode import BmodeRecipe, MapSettings
from ...schemas.errors import InputError
from ...schemas.recipe import SPLITS
from ..exclusions import NO_EXCLUSIONS, Exclusions
from ..plan import Plan, Row, digest, seeded_rng
from ..previous import Previous
from ..world import World
from .draft import Draft, draft_dataset
from .features import MAPS_FOLDER, FeatureMaps
from .fitting import fit_feature_maps
from .options import Options, compiled
from .report import key_of, notes_on, provenance_of
from .scans import Scan


def plan_bmode(
    recipe: BmodeRecipe,
    sources: Sequence[Path],
    world: World,
    *,
    labels: Path | str | Sequence[Path | str] = (),
    audit: Path | None = None,
    patient_pattern: str | None = None,
    patient_column: str | None = None,
    no_patients: bool = False,
    class_pattern: str | None = None,
    keep_names: bool = False,
    keep_splits: bool = False,
    skip_unusable: bool = False,
    like: Previous | None = None,
    previous: Previous | None = None,
    exclude: Exclusions = NO_EXCLUSIONS,
) -> Plan:
    """Read the sources, group their images into folds, and fit the maps to the train split.

    Args:
        recipe: The maps to make, and how to read the images.
        sources: Folders or zips. With several, each is a `site`.
        world: The ranks that share the work. Call this on every one.
        labels: One or more tables of files, classes, patients and masks.
        audit: A table of known duplicates, in the form of BUSI's published audit.
        patient_pattern: A regular expression whose first group, in a file's name, is the patient.
        patient_column: The heading of the table's column that identifies the patient.
        no_patients: States that no name and no other column identifies a patient.
        class_pattern: A regular expression whose first group, in a file's name, is the class.
        keep_names: Publish the file names, in place of opaque ones.
        keep_splits: Keep the splits that the folders or a table give, unless they leak.
        skip_unusable: Leave out damaged images and misfitting masks, in place of stopping.
        like: The dataset whose fitted maps and classes to take, for an external test set.
        previous: The version whose rows, folds and fitted maps to keep.
        exclude: The images to leave out, by their real or their opaque names.

    Returns:
        The plan, whose rows hold uint8 maps of (`image_size`, `image_size`).
    """
    tables = [labels] if isinstance(labels, Path | str) else labels or ()
    options = Options(
        tuple(Path(each).expanduser() for each in tables),
        Path(audit).expanduser() if audit else None,
        compiled(patient_pattern, "--patient-pattern"),
        patient_column,
        no_patients,
        compiled(class_pattern, "--class-pattern"),
        keep_names,
        keep_splits,
        skip_unusable,
    )
    draft = draft_dataset(recipe, sources, options, previous, like, exclude, world)
    reader, columns = draft.collection.reader, draft.columns
    # Shuffled, so that a stream or a first page holds every class.
    new = [
        (row, scan)
        for row, scan in draft.scans_with_rows()
        if row["source"] not in draft.earlier.rows
    ]
    new = [new[index] for index in seeded_rng(recipe.seed, "order").permutation(len(new))]
    members = {split: [each for each in new if each[0]["split"] == split] for split in SPLITS}
    maps = _feature_maps(draft, members["train"] if recipe.protocol == "grouped" else new, world)
    short = [column.name for column in columns if column.dtype != "image"]
    values = {row["source"]: {name: row[name] for name in short} for row in draft.rows.values()}

    def rows(split: str, indices: range) -> Iterator[Row]:
        first = previous.next_index(split) if previous else 0
        for index in indices:
            row, scan = members[split][index - first]
            grey, mask = reader.grey_and_mask(scan)
            yield {**maps(grey), "mask": mask, **values[row["source"]]}

    provenance, details = provenance_of(draft, maps.scales)
    for note in notes_on(draft, details):
        world.progress.note(note)
    totals = Counter(row["split"] for row in draft.rows.values())
    # Of what is published alone: a digest of names or of whole files could confirm a guess.
    contents = [(scan.pixels_digest, scan.mask_digest) for _, scan in new]
    return Plan(
        columns=columns,
        split_rows={split: totals[split] for split in SPLITS},
        rows=rows,
        inputs_digest=digest([contents, values, draft.roster.classes]),
        provenance=provenance,
        extra_files=maps.files(),
        excluded=sorted(draft.roster.excluded),
        amend=lambda row: values[row["source"]] | row,
        key=key_of(draft),
    )


def _feature_maps(draft: Draft, fitted_to: Sequence[tuple[Row, Scan]], world: World) -> FeatureMaps:
    """Fitted anew, unless the rows must match those of another dataset."""
    if model := draft.earlier.dataset or draft.like:
        folder = next(path for name, path in model.files.items() if name.startswith(MAPS_FOLDER))
        return world.on_root(lambda: FeatureMaps.load(folder.parents[1]))
    scans = {row["source"]: scan for row, scan in fitted_to}
    if not scans:
        raise InputError(
            "The given splits have no training image to fit the maps to. "
            "For a test set alone, give --like DATASET."
        )
    settings = MapSettings(**draft.recipe.model_dump(include=set(MapSettings.model_fields)))
    reader = draft.collection.reader
    return fit_feature_maps(settings, list(scans), lambda name: reader.grey(scans[name]), world)
