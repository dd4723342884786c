"""The recipe and columns of a dataset made from label volumes of breasts."""

from collections.abc import Callable
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PositiveFloat, ValidationError, field_validator, model_validator

from .columns import Column
from .details import Details
from .errors import InputError
from .maps import property_columns
from .medium import PROPERTIES, SOUND_SPEED, Property
from .recipe import RowCount
from .scattering import ScatteringRecipe
from .tissues import (
    LABEL_TABLES,
    MAX_LABEL,
    MIN_LABEL,
    ROLES,
    TISSUES,
    Label,
    Tissue,
    TissueName,
    tissue_field,
)

CLINICAL_REGION_DIAMETER_M = 0.15
MAX_TISSUE_COUNT = 32

HeldOutFraction = Annotated[float, Field(gt=0, le=0.4)]


class PhantomsDetails(Details):
    volumes: int
    synthetic_volumes: int
    label_tables: tuple[str, ...]
    subjects: int
    split_unit: Literal["subject", "block", "slice"]
    split_subjects: dict[str, int]
    split_sections: dict[str, int]
    dropped_sections: dict[str, int]
    """The number of sections dropped for each reason."""
    reoriented: tuple[str, ...]
    """The volumes that do not lie as their header says."""


class PhantomsRecipe(ScatteringRecipe):
    """Coronal sections of one breast each, with a speed for each tissue."""

    details_type: ClassVar[type[Details]] = PhantomsDetails

    kind: Literal["phantoms"] = "phantoms"
    train: RowCount | None = None
    """By default, here and in the next two, one row for each of the split's sections."""
    validation: RowCount | None = None
    test: RowCount | None = None
    test_tumor: RowCount | None = None
    """By default, each diameter in each of up to 100 tumour-free rows of `test`."""
    validation_fraction: HeldOutFraction = 0.1
    test_fraction: HeldOutFraction = 0.1
    gap_fraction: Annotated[float, Field(ge=0, le=0.25)] = 0.05
    """The slices dropped between blocks of different splits, as a share of the breast's depth."""
    size: Literal["auto", "fill", "true"] = "auto"
    """`auto` keeps the true size on a clinical ring, and fills a smaller one."""
    min_diameter_fraction: Annotated[float, Field(ge=0, le=1)] = 0.4
    """A section narrower than this share of its breast's widest is a sliver, and is dropped."""
    tumor_diameters_wavelengths: Annotated[
        tuple[PositiveFloat, ...], Field(min_length=1, max_length=64)
    ] = (0.2, 0.8, 1.3)
    labelled_tumors_in_training: bool = False
    attenuation: bool = False
    coronal_axis: Literal[0, 1, 2] | None = None
    """The NumPy axis from nipple to chest, where neither skin nor header shows it."""
    voxel_size_mm: tuple[PositiveFloat, PositiveFloat, PositiveFloat] | None = None
    """Along the NumPy axes, or one number for all three. It overrides the header."""
    labels: str | dict[Label, str] = "auto"
    """The name of a shipped table, or the tissue or role of each label."""
    tissues: Annotated[dict[TissueName, Tissue], Field(max_length=MAX_TISSUE_COUNT)] = TISSUES
    subjects: dict[str, str] = Field(default_factory=dict)
    """The person of each volume, by the volume's name, where names do not show it."""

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

    def value_range(self, quantity: Property) -> tuple[float, float]:
        """The least and the greatest value that a map of this property can hold."""
        values = [quantity.in_water(self.acquisition)]
        for tissue in self.tissues.values():
            jitter = tissue.jitter_m_s if quantity is SOUND_SPEED else 0
            values += [(tissue.value(quantity) or 0) + sign * jitter for sign in (-1, 1)]
        return min(values), max(values)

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

    @field_validator("tissues", mode="before")
    @classmethod
    def _complete_tissues(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        tissues: dict[str, Any] = dict(TISSUES)
        for name in sorted(given):
            is_change = name in TISSUES and isinstance(given[name], dict)
            tissues[name] = TISSUES[name].model_dump() | given[name] if is_change else given[name]
        return tissues

    @model_validator(mode="after")
    def _check_labels(self) -> Self:
        if isinstance(self.labels, str) and self.labels not in ("auto", *LABEL_TABLES):
            raise InputError(f"labels must be a table, or one of auto, {', '.join(LABEL_TABLES)}")
        table = {} if isinstance(self.labels, str) else self.labels
        if isinstance(self.labels, dict) and "water" not in table.values():
            raise InputError('labels must name the background too, as in 0 = "water"')
        for label, name in table.items():
            if name not in (*ROLES, *self.tissues):
                raise InputError(
                    f"label {label} stands for {name!r}, which is none of "
                    f"{', '.join((*ROLES, *self.tissues))}"
                )
        for name in self.tissues:
            if name in ROLES or name not in (*TISSUES, *table.values()):
                raise InputError(
                    f"tissues.{name} is neither one of {', '.join(TISSUES)} nor a tissue of your "
                    "own that a label stands for"
                )
        return self

    @model_validator(mode="after")
    def _check_properties(self) -> Self:
        for quantity in PROPERTIES.values():
            if quantity is SOUND_SPEED or quantity.name not in type(self).model_fields:
                continue
            for name, tissue in self.tissues.items():
                stated = tissue.value(quantity)
                default = TISSUES[name].value(quantity) if name in TISSUES else None
                if quantity in self.properties and stated is None:
                    raise InputError(f"tissues.{name} needs {tissue_field(quantity)}")
                if quantity not in self.properties and stated != default:
                    raise InputError(
                        f"the {quantity.label} of tissues.{name} needs {quantity.name} = true"
                    )
        return self


def tissue_speed_name(tissue: str) -> str:
    return f"{tissue}_speed_m_s"


def phantom_columns(recipe: PhantomsRecipe) -> tuple[Column, ...]:
    acquisition = recipe.acquisition

    def scalar(name: str, dtype: Any, description: str, **more: Any) -> Column:
        return Column(name=name, dtype=dtype, description=description, **more)

    return (
        scalar("source", "string", "The volume, its coronal slice, and which breast in it."),
        scalar("group", "string", "The subject, block or slice that no other split shares."),
        *property_columns(
            acquisition, {each: recipe.value_range(each) for each in recipe.properties}
        ),
        Column(
            name="tumor_mask",
            dtype="uint8",
            shape=acquisition.map_shape,
            description="1 at the nodes of a tumour, inserted or labelled, indexed [y, x].",
            minimum=0,
            maximum=1,
            few_values=True,
        ),
        scalar("has_tumor", "bool", "Whether the map holds any tumour, inserted or labelled."),
        scalar(
            "tumor_diameter_wavelengths",
            "float64",
            "The inserted tumour's diameter, in wavelengths in water at the highest frequency.",
            minimum=0,
            nullable=True,
        ),
        scalar("twin_id", "string", "The `test` row that lacks only that tumour.", nullable=True),
        scalar("flipped", "bool", "Whether the section was mirrored left to right, then turned."),
        scalar(
            "rotation_deg",
            "float64",
            "How far the section is turned, anticlockwise as displayed.",
            minimum=0,
            maximum=360,
        ),
        scalar(
            "magnification",
            "float64",
            "Size in the map over true size, where the voxel size is known.",
            minimum=0,
            nullable=True,
        ),
        *(
            scalar(tissue_speed_name(name), "float64", f"The row's speed for {name}, in m/s.")
            for name in recipe.tissues
        ),
    )
