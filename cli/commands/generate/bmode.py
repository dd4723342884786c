"""`sonoset generate bmode`."""

import enum
from pathlib import Path
from typing import Annotated, Any

import typer

from .options import DryRun, Exclude, Extend, Out, ProtocolOption, RecipeFile, Seed, option
from .running import recipe_loader, run_job

Picture = enum.StrEnum("Picture", ["upright", "stored"])


def _switch(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


Sources = Annotated[
    list[Path], typer.Argument(metavar="SOURCE...", help="Folders or zips of images or DICOM.")
]
Labels = Annotated[
    list[Path] | None, option("CSV or xlsx: file, label, patient. May be repeated.", "TABLE")
]
PatientPattern = Annotated[
    str | None, option("Its first group, in a file's name, is the patient.", "REGEX")
]
PatientColumn = Annotated[str | None, option("The table's column for the patient.", "HEADING")]
NoPatients = Annotated[
    bool, _switch("--no-patients", "No name and no other column identifies a patient.")
]
ClassPattern = Annotated[
    str | None, option("Its first group, in a file's name, is the class.", "REGEX")
]
MasksDrawnOn = Annotated[Picture | None, option("For images that an EXIF tag turns.")]
KeepNames = Annotated[bool, _switch("--keep-names", "Publish the file names.")]
KeepSplits = Annotated[
    bool, _switch("--keep-splits", "Keep the source's own splits, unless they leak.")
]
SkipUnusable = Annotated[
    bool, _switch("--skip-unusable", "Leave out damaged images and misfitting masks.")
]
Like = Annotated[
    str | None, option("Make an external test set with this dataset's maps and classes.", "DATASET")
]


def bmode(
    sources: Sources,
    out: Out,
    labels: Labels = None,
    patient_pattern: PatientPattern = None,
    patient_column: PatientColumn = None,
    no_patients: NoPatients = False,
    class_pattern: ClassPattern = None,
    masks_drawn_on: MasksDrawnOn = None,
    keep_names: KeepNames = False,
    keep_splits: KeepSplits = False,
    skip_unusable: SkipUnusable = False,
    audit: Annotated[Path | None, option("The published audit of BUSI.", "FILE")] = None,
    like: Like = None,
    extend: Extend = None,
    exclude: Exclude = None,
    recipe: RecipeFile = None,
    seed: Seed = None,
    protocol: ProtocolOption = None,
    dry_run: DryRun = False,
) -> None:
    """B-mode images to entropy and phase maps."""
    run_job(
        recipe_loader(recipe, "bmode", seed=seed, protocol=protocol, masks_drawn_on=masks_drawn_on),
        sources,
        out,
        dry_run,
        labels=labels,
        patient_pattern=patient_pattern,
        patient_column=patient_column,
        no_patients=no_patients,
        class_pattern=class_pattern,
        keep_names=keep_names,
        keep_splits=keep_splits,
        skip_unusable=skip_unusable,
        audit=audit,
        like=like,
        extend=extend,
        exclude=exclude,
    )
