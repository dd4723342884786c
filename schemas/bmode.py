"""The recipe and columns of a B-mode dataset."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from .columns import Column
from .details import Details
from .errors import InputError
from .manifest import Credit
from .recipe import Recipe
from .value import Value

FOLDS = 5
SPLIT_FOLDS = {"train": (2, 3, 4), "validation": (1,), "test": (0,)}
"""The first round of a cross-validation that tests on fold k and validates on fold k + 1."""

PhaseVariant = Literal["axial", "lateral", "gaussian"]


def _odd(window: int) -> int:
    if window % 2 == 0:
        raise InputError("a window must be odd, so that it has a centre")
    return window


Window = Annotated[int, Field(ge=3, le=101, strict=True), AfterValidator(_odd)]


class MapSettings(Value):
    """Which feature maps are made of an image, and how."""

    image_size: Annotated[int, Field(ge=16, le=1024, strict=True)] = 256
    transform_size: Annotated[int, Field(ge=16, le=2048, strict=True)] = 512
    """Every image is resized to this square for its Fourier transforms."""
    entropy_window: Window = 25
    extra_entropy_windows: Annotated[tuple[Window, ...], Field(max_length=8)] = ()
    extra_phases: tuple[PhaseVariant, ...] = ()
    gaussian_sigma: Annotated[float, Field(ge=0.01, le=1)] = 0.05
    """The width of the Gaussian magnitude, in cycles per pixel of the transform."""

    @model_validator(mode="after")
    def _check_repeats(self) -> Self:
        for key in ("extra_entropy_windows", "extra_phases"):
            if len(set(getattr(self, key))) < len(getattr(self, key)):
                raise InputError(f"{key} lists an entry twice")
        return self

    @property
    def entropy_maps(self) -> dict[str, int]:
        """The window of each entropy column."""
        extra = {f"entropy_{window}": window for window in self.extra_entropy_windows}
        return {"entropy": self.entropy_window, **extra}

    @property
    def phase_maps(self) -> dict[str, str]:
        """The variant of each phase column."""
        return {"phase": "plane", **{f"phase_{variant}": variant for variant in self.extra_phases}}

    @property
    def map_names(self) -> tuple[str, ...]:
        return ("bmode", *self.entropy_maps, *self.phase_maps)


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


class BmodeDetails(Details):
    images: int
    busi_images: int
    label_table: bool
    masked_images: int
    patients: int
    images_without_patient: int
    class_folds: dict[str, tuple[int, ...]]
    """The number of images of each class in each fold."""
    duplicates: DuplicateCounts
    scales: dict[str, MapScale]
    audit: AuditSummary | None


class BmodeRecipe(MapSettings, Recipe):
    details_type: ClassVar[type[Details]] = BmodeDetails

    kind: Literal["bmode"] = "bmode"
    duplicate_threshold: Annotated[float, Field(gt=0, le=1)] = 0.3
    """The similarity from which two images are near-duplicates. At 1, only equal pixels are."""
    credit: Credit | None = None
    """For the card of a collection other than BUSI, which is known by its pixels."""


_PHASE_DESCRIPTIONS = {
    "plane": "The image's own Fourier phase, with the dataset's mean magnitude.",
    "axial": "Each column's own 1-D Fourier phase, with the mean magnitude of all columns.",
    "lateral": "Each row's own 1-D Fourier phase, with the mean magnitude of all rows.",
    "gaussian": "The image's own Fourier phase, with a Gaussian magnitude.",
}


def bmode_columns(
    recipe: BmodeRecipe, labels: Sequence[str], *, patients: bool = False, audit: bool = False
) -> tuple[Column, ...]:
    def text(name: str, description: str, nullable: bool = False) -> Column:
        return Column(name=name, dtype="string", description=description, nullable=nullable)

    def image(name: str, description: str) -> Column:
        shape = (recipe.image_size, recipe.image_size)
        return Column(name=name, dtype="image", description=description, shape=shape)

    def flag(name: str, description: str) -> Column:
        return Column(name=name, dtype="bool", description=description)

    def count(name: str, description: str, minimum: int, maximum: int | None = None) -> Column:
        return Column(
            name=name, dtype="int32", description=description, minimum=minimum, maximum=maximum
        )

    columns = [
        image("bmode", "The B-mode image, in grey."),
        *(
            image(name, f"Shannon entropy in a {window} × {window} window of the original image.")
            for name, window in recipe.entropy_maps.items()
        ),
        *(image(name, _PHASE_DESCRIPTIONS[variant]) for name, variant in recipe.phase_maps.items()),
        image("mask", "255 inside any of the image's masks, and 0 elsewhere."),
        Column(name="label", dtype="label", description="The class.", labels=tuple(labels)),
        text("source", "The image's name, relative to the source."),
        text("group", "Shared by near-duplicates and by one patient's images: the first's source."),
        count("fold", "The cross-validation fold, which decides the split.", 0, FOLDS - 1),
        text("duplicate_group", "Shared by near-duplicates alone: the first one's source."),
        count("duplicate_count", "How many other images share this `duplicate_group`.", 0),
        flag("duplicate_in_other_fold", "Whether one of those lies in another fold."),
        flag("label_conflict", "Whether one of those has another label."),
        count("mask_count", "How many mask files were merged. With none, `mask` is blank.", 0),
        count("width_px", "The original image's width.", 1),
        count("height_px", "The original image's height.", 1),
    ]
    if patients:
        columns.append(text("patient", "A number in place of the patient's identifier.", True))
    if audit:
        columns += [
            text("audit_objection", "The audit's objections, joined by `&`; empty for none."),
            text("audit_annotation", "What the audit saw drawn on the image or its duplicates."),
        ]
    return tuple(columns)
