"""Reading one volume into its usable sections."""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...schemas.errors import InputError
from ...schemas.phantoms import PhantomsRecipe
from ..plan import digest
from ..readers.listing import SourceFile
from ..splits.blocks import thumbnail
from . import oa_breast, synthetic
from .anatomy import measure_surface, orient
from .breasts import find_breasts
from .codes import WATER, encoder
from .drawing import fits_region
from .formats import open_volume
from .label_tables import choose_table, proven_origin, water_labels
from .section import Section, bounding_box
from .volume import Orientation, Volume

MIN_DIAMETER_VOXELS = 16
MAX_SKIN_REACH = 0.12
BACK_OF_BREAST = 0.7
PLAUSIBLE_WIDTH_MM = (20, 500)
VICTRE_ORIENTATION = Orientation((2, 0, 1), (True, False, False))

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
class VolumeSurvey:
    file: SourceFile
    table: str
    """The name of the label table, or `recipe`."""
    origin: str | None
    """The collection that the file proves to be from."""
    tissues: frozenset[str]
    pixel_size: tuple[float, float]
    """Along y and x of a slice."""
    is_in_mm: bool
    overrules_header: bool
    thumbnail: NDArray[np.float32] | None
    """Of a label image. A volume has none."""
    sections: NDArray[Any]
    dropped: Counter[str]
    digest: str
    fingerprint: str
    """A digest that it shares with its mirrored and turned copies."""

    @property
    def is_image(self) -> bool:
        return self.thumbnail is not None

    def source(self, number: int) -> str:
        """The name of a section in the column `source`."""
        section = self.sections[number]
        place = f"#slice{section['slice_index']:03d}-breast{section['breast']}"
        return self.file.name + ("" if self.is_image else place)


def survey_volume(file: SourceFile, recipe: PhantomsRecipe) -> tuple[VolumeSurvey, bytes]:
    """What the volume holds, and the packed codes of its sections, one after another."""
    with open_volume(file, recipe) as opened:
        surface = measure_surface(opened, water_labels(recipe))
        origin = proven_origin(opened, surface)
        table_name, table = choose_table(opened, surface, origin, recipe)
        volume = _with_geometry(opened, origin, recipe)
        if volume.is_image:
            orientation = Orientation((0, 1, 2))
        else:
            axis: int | None = recipe.coronal_axis
            if origin == "oa-breast" and volume.orientation:
                axis = volume.numpy_axes[volume.orientation.axes[0]]
            orientation = orient(volume, surface, table, axis)
        coronal, down, across = orientation.axes
        sizes = volume.voxel_size_mm or (1.0, 1.0, 1.0)
        pixel_size = sizes[down], sizes[across]

        encode = encoder(table, recipe)
        slices = ((index, encode(labels)) for index, labels in volume.coronal_slices(orientation))
        if volume.is_image:
            [(_, codes)] = slices
            boxes = [bounding_box(codes != WATER)] if (codes != WATER).any() else []
            breasts = [[Section.of(0, codes[box].copy(), pixel_size)] for box in boxes]
        else:
            breasts = find_breasts(slices, surface.depth(coronal), pixel_size)

    if breasts and (recipe.keeps_true_size or recipe.skin_thickness_mm is not None):
        _check_true_size(volume, breasts, recipe)
    kept, dropped = _select(breasts, pixel_size, recipe, is_image=volume.is_image)
    packed = b"".join(section.packed for _, section in kept)
    survey = VolumeSurvey(
        file=file,
        table=table_name,
        origin=origin,
        tissues=frozenset(table[label] for label in surface.labels),
        pixel_size=pixel_size,
        is_in_mm=bool(volume.voxel_size_mm),
        overrules_header=not volume.is_image and volume.orientation not in (None, orientation),
        thumbnail=thumbnail(codes) if volume.is_image else None,
        sections=_tabulate(kept, backwards=orientation.backwards[0]),
        dropped=dropped,
        digest=hashlib.sha256(packed).hexdigest(),
        fingerprint=digest(sorted([each.fingerprint for each in own] for own in breasts))[:16],
    )
    return survey, packed


def _with_geometry(volume: Volume, origin: str | None, recipe: PhantomsRecipe) -> Volume:
    """The volume with the voxel size and orientation that the recipe or its origin gives it."""
    orientation, sizes = volume.orientation, volume.voxel_size_mm
    if (
        origin == "victre"
        and not volume.is_image
        and orientation == Orientation((1, 0, 2), (False, True, False))
    ):
        # VICTRE writes the identity as its direction, although its x runs from chest to nipple.
        orientation = VICTRE_ORIENTATION
    elif origin == "oa-breast":
        orientation, sizes = oa_breast.orientation_of(volume.shape), oa_breast.VOXEL_SIZE_MM
    elif origin == "synthetic":
        sizes = sizes or (synthetic.VOXEL_SIZE_MM,) * 3
    if recipe.voxel_size_mm:
        sizes = tuple(recipe.voxel_size_mm[axis] for axis in volume.numpy_axes)
    elif recipe.pixel_size_mm:
        sizes = sizes or (recipe.pixel_size_mm,) * 3
    return replace(volume, orientation=orientation, voxel_size_mm=sizes)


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


def _check_true_size(volume: Volume, breasts: list[list[Section]], recipe: PhantomsRecipe) -> None:
    name = volume.name
    if not volume.voxel_size_mm:
        need = "a breast at its true size" if recipe.keeps_true_size else "skin_thickness_mm"
        raise InputError(
            f"{name} states no voxel size, which {need} needs. Give --pixel-size-mm, or set "
            "voxel_size_mm in a recipe."
        )
    width = 2 * max(section.circle[2] for breast in breasts for section in breast)
    # A label image may show a test object of any size.
    if not volume.is_image and not PLAUSIBLE_WIDTH_MM[0] <= width <= PLAUSIBLE_WIDTH_MM[1]:
        raise InputError(
            f"By its voxel size, the breast in {name} is {width:.3g} mm across. "
            "Set the right voxel_size_mm in a recipe."
        )


def _select(
    breasts: list[list[Section]],
    pixel_size: tuple[float, float],
    recipe: PhantomsRecipe,
    *,
    is_image: bool,
) -> tuple[list[tuple[int, Section]], Counter[str]]:
    """The sections that make good maps, each with its breast's number, and why others do not."""
    kept = []
    dropped: Counter[str] = Counter()
    for number, breast in enumerate(breasts, 1):
        least_radius = recipe.min_diameter_fraction * max(section.circle[2] for section in breast)
        has_met_chest = False
        for position, section in enumerate(breast):
            is_grazing = not is_image and section.skin_reach > MAX_SKIN_REACH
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
