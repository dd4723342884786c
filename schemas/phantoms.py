"""The recipe and columns of a dataset made from label volumes of breasts."""

from collections.abc import Callable, Collection, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, ValidationError, field_validator, model_validator

from .columns import PERSON, Column, column_of, text_column
from .errors import InputError
from .labels import LABEL_TABLES, MAX_LABEL, MIN_LABEL, ROLES
from .maps import GapFraction, NamePattern, PixelSize
from .medium import PROPERTIES, SOUND_SPEED, Property
from .recipe import RowCount
from .scattering import ScatteringRecipe
from .synthetic import Lesions, Synthetic
from .tissues import STANDARD_TISSUES, TISSUE_TABLES, Distribution, Tissue, known_tissues

CLINICAL_REGION_DIAMETER_M = 0.15
MAX_TISSUE_COUNT = 32

Label = Annotated[int, Field(ge=MIN_LABEL, le=MAX_LABEL)]
TissueName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,31}$")]
HeldOutFraction = Annotated[float, Field(gt=0, le=0.4)]


class PhantomsRecipe(ScatteringRecipe):
    """Coronal sections of one breast each, with a speed for each tissue."""

    free_when_extending: ClassVar[frozenset[str]] = ScatteringRecipe.free_when_extending | {
        "labels",
        "subjects",
        "subject_pattern",
        "coronal_axis",
        "pixel_size_mm",
        "synthetic",
    }

    kind: Literal["phantoms"] = "phantoms"
    train: RowCount | None = None
    """By default, `train`, `validation` and `test` have one row for each of their sections."""
    validation: RowCount | None = None
    test: RowCount | None = None
    test_tumor: RowCount | None = None
    """By default, each diameter in each of up to 100 tumour-free rows of `test`."""
    validation_fraction: HeldOutFraction = 0.1
    test_fraction: HeldOutFraction = 0.1
    gap_fraction: GapFraction = 0.05
    """The slices dropped between blocks of different splits, as a share of the breast's depth."""
    size: Literal["auto", "fill", "true"] = "auto"
    """`auto` keeps the true size in a scanner of clinical size, and fills a smaller one."""
    min_diameter_fraction: Annotated[float, Field(ge=0, le=1)] = 0.4
    """A section narrower than this share of its breast's widest is a sliver, and is dropped."""
    tumor_diameters_wavelengths: Annotated[
        tuple[PositiveFloat, ...], Field(min_length=1, max_length=64)
    ] = (0.2, 0.8, 1.3)
    labelled_tumors_in_training: bool = False
    synthetic: Synthetic = Synthetic()
    """The breasts of the source `synthetic`."""
    lesions: Lesions | None = None
    """Lesions to draw into the sections of label volumes, in every split."""
    tissue_map: bool = False
    """Stores each node's tissue, in the column `tissue`."""
    attenuation: bool = False
    density: bool = False
    """This and `attenuation` give each tissue that property, and store its map."""
    skin_thickness_mm: Annotated[float, Field(ge=0, le=20)] | None = None
    """Replaces the skin of each section with one of this thickness, at the breast's true size."""
    coronal_axis: Literal[0, 1, 2] | None = None
    """The NumPy axis from nipple to chest, where neither skin nor header shows it."""
    voxel_size_mm: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    """Along the NumPy axes, or one number for all three. It overrides the header."""
    pixel_size_mm: PixelSize | None = None
    """For files that state no size."""
    labels: str | dict[Label, str] = "auto"
    """The name of a shipped table, or the tissue or role of each label."""
    tissue_table: Literal["paper", "anastasio"] = "paper"
    """The values that `tissues` starts from: fixed, or drawn for each row and textured."""
    tissues: Annotated[dict[TissueName, Tissue], Field(max_length=MAX_TISSUE_COUNT)] = Field(
        default_factory=dict
    )
    texture_length_mm: Annotated[float, Field(gt=0, le=20)] = 0.21
    """κ: the texture's correlation over a distance r in the map is exp(−r²/κ²)."""
    subjects: dict[str, str] = Field(default_factory=dict)
    """The person of each volume, by the volume's name, where names do not show it."""
    subject_pattern: NamePattern | None = None
    """A regular expression whose first group, searched in a file's name, is the person."""

    @property
    def keeps_true_size(self) -> bool:
        if self.size == "auto":
            return self.acquisition.region.diameter_m >= CLINICAL_REGION_DIAMETER_M
        return self.size == "true"

    @property
    def properties(self) -> tuple[Property, ...]:
        """Sound speed, and each property that the recipe's key of the same name switches on."""
        return tuple(
            each
            for name, each in PROPERTIES.items()
            if each is SOUND_SPEED or getattr(self, name, False)
        )

    @property
    def all_tissues(self) -> dict[str, Tissue]:
        """`tissues`, and then the other tissues of the table that a label may stand for."""
        table = known_tissues(self.tissue_table)
        return self.tissues | {name: table[name] for name in table if name not in self.tissues}

    @property
    def code_names(self) -> tuple[str, ...]:
        """The role or tissue that each value of the column `tissue` stands for."""
        return (*ROLES, *self.all_tissues)

    @property
    def draws_values(self) -> bool:
        """Whether any tissue has a distribution for any property."""
        values = (each.value(own) for each in self.tissues.values() for own in self.properties)
        return any(isinstance(value, Distribution) for value in values)

    @property
    def recorded_properties(self) -> tuple[Property, ...]:
        """Those of which a row stores each tissue's value."""
        return self.properties if self.draws_values else (SOUND_SPEED,)

    @field_validator("voxel_size_mm", mode="before")
    @classmethod
    def _repeat_one_size(cls, given: Any) -> Any:
        return (given,) * 3 if isinstance(given, int | float) else given

    @field_validator("labels", mode="wrap")
    @classmethod
    def _explain_labels(cls, given: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(given)
        except ValidationError as error:
            raise InputError(
                f"each line gives a whole number from {MIN_LABEL} to {MAX_LABEL} its tissue, "
                'as in 1 = "fat"'
            ) from error

    @model_validator(mode="before")
    @classmethod
    def _complete_tissues(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or not isinstance(given := fields.get("tissues", {}), dict):
            return fields
        named = str(fields.get("tissue_table"))
        table = known_tissues(named if named in TISSUE_TABLES else "paper")
        tissues: dict[str, Any] = {name: table[name] for name in STANDARD_TISSUES}
        for name in sorted(given):
            is_change = name in table and isinstance(given[name], dict)
            tissues[name] = table[name].changed(given[name]) if is_change else given[name]
        return fields | {"tissues": tissues}

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        if isinstance(self.labels, str) and self.labels not in ("auto", *LABEL_TABLES):
            raise InputError(f"labels must be a table, or one of auto, {', '.join(LABEL_TABLES)}")
        table = {} if isinstance(self.labels, str) else self.labels
        if isinstance(self.labels, dict) and "water" not in table.values():
            raise InputError('labels must name the background too, as in 0 = "water"')
        for label, name in table.items():
            if name not in self.code_names:
                raise InputError(
                    f"label {label} stands for {name!r}, which is none of "
                    f"{', '.join(self.code_names)}"
                )
        known = known_tissues(self.tissue_table)
        for name in self.tissues:
            if name in ROLES or name not in (*known, *table.values()):
                raise InputError(
                    f"tissues.{name} is neither one of {', '.join(known)} nor a tissue of your "
                    "own that a label stands for"
                )
        return self

    @model_validator(mode="after")
    def _check_properties(self) -> Self:
        known = known_tissues(self.tissue_table)
        for quantity in PROPERTIES.values():
            for name, tissue in self.tissues.items():
                stated = tissue.value(quantity)
                default = known[name].value(quantity) if name in known else None
                if quantity in self.properties and stated is None:
                    raise InputError(f"tissues.{name} needs {quantity.tissue_field}")
                if quantity not in self.properties and stated not in (default, None):
                    raise InputError(
                        f"the {quantity.label} of tissues.{name} needs {quantity.name} = true"
                    )
        return self


def tissue_column_name(tissue: str, quantity: Property) -> str:
    return f"{tissue}_{quantity.tissue_field}"


def phantom_columns(
    recipe: PhantomsRecipe,
    tissues: Collection[str],
    ranges: Mapping[Property, tuple[float, float]],
    has_synthetic: bool,
) -> tuple[Column, ...]:
    def labels(name: str, description: str, **limits: int) -> Column:
        shape = recipe.acquisition.map_shape
        return column_of(name, "uint8", description, shape=shape, few_values=True, **limits)

    def measure(name: str, description: str, maximum: float | None = None) -> Column:
        return column_of(name, "float64", description, minimum=0, maximum=maximum)

    codes = ", ".join(f"{n} {name}" for n, name in enumerate(recipe.code_names))
    tissue = labels("tissue", f"The tissue that fills most of each node, indexed [y, x]: {codes}.")
    about_mask = "1 at the nodes of a lesion, drawn or labelled, indexed [y, x]."
    density = (
        text_column("density_class", "A synthetic breast's class; empty for any other."),
        column_of("gland_fraction", "float64", "The gland's share of the section under its skin."),
    )
    return (
        text_column("source", "The breast and, for a label volume, its coronal slice."),
        text_column("group", "The subject, block or slice that no other split shares."),
        PERSON,
        *(quantity.column(recipe.acquisition, *limits) for quantity, limits in ranges.items()),
        labels("tumor_mask", about_mask, minimum=0, maximum=1),
        column_of("has_tumor", "bool", "Whether the map holds any lesion, drawn or labelled."),
        text_column(
            "lesion_type",
            "cyst, smooth, irregular or spiculated for a drawn lesion; disc for a twin's; labelled "
            "for the source's own; empty for none, and in rows of format 1.",
        ),
        *([tissue] if recipe.tissue_map else ()),
        *(density if has_synthetic else ()),
        measure(
            "tumor_diameter_wavelengths",
            "The inserted tumour's diameter, in wavelengths in water at the highest frequency; "
            "0 for none.",
        ),
        text_column("twin_id", "The `test` row that lacks only that tumour; empty for none."),
        column_of("flipped", "bool", "Whether the section was mirrored in x, then turned."),
        measure("rotation_deg", "How far the section is turned, anticlockwise as displayed.", 360),
        measure("magnification", "Size in the map over true size; 0 if the voxel size is unknown."),
        *(
            column_of(
                tissue_column_name(name, quantity),
                "float64",
                f"The row's {quantity.label} for {name}, in {quantity.unit}.",
            )
            for quantity in recipe.recorded_properties
            for name in tissues
        ),
    )
