"""Reading one volume into its usable sections."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...schemas.errors import InputError
from ...schemas.phantoms import PhantomsRecipe
from ...schemas.tissues import LABEL_TABLES
from ..readers.listing import SourceFile
from . import synthetic
from .anatomy import measure_surface, orient, recognise_table
from .breasts import find_breasts
from .codes import Encoder
from .drawing import fits_region
from .section import Section
from .sources import open_volume

MIN_DIAMETER_VOXELS = 16
MAX_SKIN_REACH = 0.12
BACK_OF_BREAST = 0.7
PLAUSIBLE_WIDTH_MM = (20, 500)

SECTION_FIELDS = np.dtype(
    [
        ("slice_index", np.int16),
        ("depth", np.int16),
        ("breast", np.int8),
        ("has_tumor", np.bool_),
        ("shape", np.int16, 2),
        ("circle", np.float64, 3),
        ("end", np.int64),
    ]
)
"""`depth` counts slices from the foremost section, and `end` bytes of the volume's packed codes."""


@dataclass(frozen=True)
class Survey:
    file: SourceFile
    table: str
    """The name of the label table, or `recipe`."""
    pixel_size: tuple[float, float]
    """Along y and x of a slice."""
    is_in_mm: bool
    overrules_header: bool
    sections: NDArray[Any]
    dropped: Counter[str]
    digest: str


def survey_volume(file: SourceFile, recipe: PhantomsRecipe) -> tuple[Survey, bytes]:
    """What the volume holds, and the packed codes of its sections, one after another."""
    with open_volume(file) as volume:
        own = None if isinstance(recipe.labels, str) else recipe.labels
        water = [label for label, name in own.items() if name == "water"] if own else [0]
        surface = measure_surface(volume, water)
        table_name = recipe.labels if isinstance(recipe.labels, str) else "recipe"
        if table_name == "auto":
            table_name = volume.table or recognise_table(file.name, surface)
        table = LABEL_TABLES[table_name] if own is None else own

        if recipe.voxel_size_mm:
            sizes = tuple(recipe.voxel_size_mm[axis] for axis in volume.numpy_axes)
            volume = replace(volume, voxel_size_mm=sizes)
        elif table_name == "synthetic" and not volume.voxel_size_mm:
            volume = replace(volume, voxel_size_mm=(synthetic.VOXEL_SIZE_MM,) * 3)
        orientation = orient(volume, surface, table, recipe.coronal_axis)
        coronal, down, across = orientation.axes
        sizes = volume.voxel_size_mm or (1.0, 1.0, 1.0)
        pixel_size = sizes[down], sizes[across]

        encode = Encoder(file.name, table, recipe)
        slices = ((index, encode(labels)) for index, labels in volume.coronal_slices(orientation))
        breasts = find_breasts(slices, surface.depth(coronal), pixel_size)

    if recipe.keeps_true_size and breasts:
        _check_true_size(file.name, breasts, is_in_mm=bool(volume.voxel_size_mm))
    kept, dropped = _select(breasts, pixel_size, recipe)
    packed = b"".join(section.packed for _, section in kept)
    survey = Survey(
        file=file,
        table=table_name,
        pixel_size=pixel_size,
        is_in_mm=bool(volume.voxel_size_mm),
        overrules_header=volume.orientation not in (None, orientation),
        sections=_tabulate(kept, backwards=orientation.backwards[0]),
        dropped=dropped,
        digest=hashlib.sha256(packed).hexdigest(),
    )
    return survey, packed


def _tabulate(kept: list[tuple[int, Section]], *, backwards: bool) -> NDArray[Any]:
    table = np.zeros(len(kept), dtype=SECTION_FIELDS)
    if kept:
        for field in ("slice_index", "has_tumor", "shape", "circle"):
            table[field] = [getattr(section, field) for _, section in kept]
        table["breast"] = [breast for breast, _ in kept]
        table["end"] = np.cumsum([len(section.packed) for _, section in kept])
        depths = -table["slice_index"] if backwards else table["slice_index"]
        table["depth"] = depths - depths.min()
    return table


def _check_true_size(name: str, breasts: list[list[Section]], *, is_in_mm: bool) -> None:
    if not is_in_mm:
        raise InputError(
            f"{name} states no voxel size, which a breast at its true size needs. "
            "Set voxel_size_mm in a recipe."
        )
    width = 2 * max(section.circle[2] for breast in breasts for section in breast)
    if not PLAUSIBLE_WIDTH_MM[0] <= width <= PLAUSIBLE_WIDTH_MM[1]:
        raise InputError(
            f"By its voxel size, the breast in {name} is {width:.3g} mm across. "
            "Set the right voxel_size_mm in a recipe."
        )


def _select(
    breasts: list[list[Section]], pixel_size: tuple[float, float], recipe: PhantomsRecipe
) -> tuple[list[tuple[int, Section]], Counter[str]]:
    """The sections that make good maps, each with its breast's number, and why others do not."""
    kept = []
    dropped: Counter[str] = Counter()
    for number, breast in enumerate(breasts, 1):
        least_radius = recipe.min_diameter_fraction * max(section.circle[2] for section in breast)
        has_met_chest = False
        for position, section in enumerate(breast):
            is_grazing = section.skin_reach > MAX_SKIN_REACH
            # At the back, a sheet of skin is the chest's own, and the chest's fat follows it.
            has_met_chest |= is_grazing and position > BACK_OF_BREAST * len(breast)
            if section.circle[2] < least_radius or max(section.shape) < MIN_DIAMETER_VOXELS:
                dropped["sliver"] += 1
            elif is_grazing or has_met_chest:
                dropped["grazing"] += 1
            elif not fits_region(section.circle[2], pixel_size, recipe):
                dropped["too_wide"] += 1
            else:
                kept.append((number, section))
    return kept, dropped
