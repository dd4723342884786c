"""What a B-mode dataset records about its sources, for its card."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from .details import Details
from .errors import InputError
from .value import Value

PatientSource = Literal["table", "names", "dicom"]
PatientSearch = Literal["none", "searched", "overruled"]
Evidence = Literal["size", "site", "colour", "margin"]


class MapScale(Value):
    """A stored pixel p stands for black + (white − black)·p/255."""

    black: float
    white: float

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.black >= self.white:
            raise InputError("black must be below white")
        return self


class DuplicateCounts(Value):
    """The groups of near-duplicates, and the images in them."""

    groups: int
    images: int
    largest_group: int
    in_other_fold: int
    conflicting_groups: int


class AuditSummary(Value):
    published: bool
    """Whether the audit is the published one of BUSI."""
    absent_images: int
    flags: dict[str, int]


class Origin(Value):
    """The images of one site that are owed to one collection."""

    site: str
    collection: str
    """The name of its credit, or "" if it has none."""
    images: int


class Shortcuts(Value):
    """How well the class can be told without looking at the tissue."""

    images: int
    majority: float
    """The share of the commonest class."""
    accuracies: dict[Evidence, float]


class Reference(Value):
    """The dataset whose fitted maps and classes an external test set takes."""

    content_digest: str
    copies: int
    """How many images are near-duplicates of that dataset's."""


class BmodeDetails(Details):
    images: int
    busi_images: int
    label_table: bool
    masked_images: int
    patients: int
    images_without_patient: int
    class_folds: dict[str, tuple[int, ...]]
    """The number of images of each class in each fold. Empty for a dataset without classes."""
    duplicates: DuplicateCounts
    scales: dict[str, MapScale]
    audit: AuditSummary | None
    origins: tuple[Origin, ...] = ()
    opaque_names: int = 0
    """How many rows have an opaque name in place of their file's."""
    left_out: dict[str, int] = Field(default_factory=dict)
    """The number of files that were left out, by reason."""
    patient_sources: tuple[PatientSource, ...] = ()
    patient_search: PatientSearch = "none"
    """Whether names and columns were searched for a repeating key, or `--no-patients` was given."""
    turned_copies: bool = False
    """Whether the search for near-duplicates covered mirrored and turned copies."""
    leaking_pairs: int = 0
    """Pairs of near-duplicates that the extended version had already put into different folds."""
    given_splits: Literal["kept", "redone"] | None = None
    dicom_images: int = 0
    dicom_regions: int = 0
    """How many DICOM images were cut to the ultrasound region in their header."""
    like: Reference | None = None
    shortcuts: Shortcuts | None = None
    options: tuple[Annotated[str, Field(pattern=r"^--[a-z-]+( [A-Z]+)?$")], ...] = ()
    """The command's options, with placeholders for their values, which may be private."""
