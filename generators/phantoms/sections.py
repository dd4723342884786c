"""Reading one volume into its usable sections."""

from collections.abc import Iterator

import numpy as np

from ...schemas import InputError, PhantomsRecipe
from ..plan import content_digest, digest
from ..public_collections import COLLECTIONS
from ..readers.listing import SourceFile
from ..readers.pixel_sizes import stated_or_given
from ..sources.table import Item
from . import oa_breast, synthetic
from .anatomy import Surface, orient
from .breasts import find_breasts
from .drawing import fits_region
from .formats import read_volume
from .label_tables import choose_table, proven_origin, water_labels
from .section import WATER, Section, bounding_box, code_table
from .volume import Orientation, Volume

MIN_DIAMETER_VOXELS = 16
MAX_SKIN_REACH = 0.12
BACK_OF_BREAST = 0.7
PLAUSIBLE_WIDTH_MM = (20, 500)
IDENTITY_HEADER = Orientation((1, 0, 2), (False, True, False))

Breasts = list[list[Section]]


class VolumeFacts:
    """What the sections of one file share."""

    def __init__(self, volume: Volume, recipe: PhantomsRecipe) -> None:
        surface = Surface(volume, water_labels(recipe))
        self.origin = proven_origin(volume, surface)
        """The collection that the file proves to be from."""
        self.table_name, self.table = choose_table(volume, surface, self.origin, recipe)
        self.tissues = {self.table[label] for label in surface.labels}
        axis = _settle_geometry(volume, self.origin, recipe)
        self.is_image = volume.is_image
        self.sizes_mm = volume.voxel_size_mm
        """Of a voxel along the array's axes, if they are known."""
        self.orientation = found = orient(volume, surface, self.table, axis)
        self.overrules_header = not self.is_image and volume.orientation not in (None, found)
        self.depth = int(np.count_nonzero(surface.profiles[found.axes[0]]))
        """How many coronal slices hold tissue."""


def read_sections(file: SourceFile, recipe: PhantomsRecipe) -> list[Item]:
    """An item for each section of the volume, whose data is a `Section`."""
    volume = read_volume(file, recipe)
    facts = VolumeFacts(volume, recipe)
    if not (breasts := _breasts(volume, facts, recipe)):
        return [Item(omitted="with no whole breast in any coronal slice")]
    if recipe.keeps_true_size or recipe.lesions or recipe.skin_thickness_mm is not None:
        _check_size(file.name, breasts, facts, recipe)
    public_name = COLLECTIONS[facts.origin].own_name(file.location) if facts.origin else ""
    # A volume shares this with its mirrored and turned copies.
    fingerprint = digest(sorted([each.fingerprint for each in own] for own in breasts))
    step = -1 if facts.orientation.backwards[0] else 1
    front, items = min(step * breast[0].slice_index for breast in breasts), []
    for number, breast in enumerate(breasts, 1):
        for at, omitted in enumerate(_omissions(breast, facts, recipe)):
            section = breast[at]
            item = Item(
                part="" if facts.is_image else f"#slice{section.slice_index:03d}-breast{number}",
                depth=step * section.slice_index - front,
                is_for_test_only=section.has_tumor and not recipe.labelled_tumors_in_training,
                public_name=public_name,
                omitted=omitted,
                data=section,
            )
            if not omitted:
                item.digest = content_digest(f"{section.shape} {section.pixel_size}", section.codes)
                item.signature = bytes.fromhex(digest([fingerprint, section.fingerprint, at]))[:8]
            section.volume, section.packed = facts, b"" if omitted else section.packed
            items.append(item)
    return items


def _breasts(volume: Volume, facts: VolumeFacts, recipe: PhantomsRecipe) -> Breasts:
    _, down, across = facts.orientation.axes
    sizes, lookup = facts.sizes_mm or (1.0, 1.0, 1.0), code_table(facts.table, recipe)
    slices = ((i, lookup.take(e.astype(int))) for i, e in volume.slices(facts.orientation))
    if not volume.is_image:
        return find_breasts(slices, facts.depth, (sizes[down], sizes[across]))
    [(_, codes)] = slices
    box = bounding_box(codes != WATER)
    return [[Section(0, codes[box], (sizes[down], sizes[across]))]] if box else []


def _settle_geometry(volume: Volume, origin: str | None, recipe: PhantomsRecipe) -> int | None:
    """Size and orient the volume as the recipe or its origin does. Returns any certain axis."""
    sizes = volume.voxel_size_mm
    axis: int | None = recipe.coronal_axis
    if origin == "victre" and volume.orientation == IDENTITY_HEADER:
        # VICTRE writes the identity as its direction, although its x runs from chest to nipple.
        volume.orientation = Orientation((2, 0, 1), (True, False, False))
    elif origin == "oa-breast" and (own := oa_breast.orientation_of(volume.values.shape)):
        volume.orientation, sizes, axis = own, oa_breast.VOXEL_SIZE_MM, own.axes[0]
    elif origin == "synthetic":
        sizes = sizes or (synthetic.VOXEL_SIZE_MM,) * 3
    sizes = stated_or_given(volume.file, sizes, recipe.pixel_size_mm, 3)
    volume.voxel_size_mm = recipe.voxel_size_mm or sizes
    return axis


def _check_size(name: str, breasts: Breasts, facts: VolumeFacts, recipe: PhantomsRecipe) -> None:
    """The breast's size in millimetres must be known and plausible."""
    if not facts.sizes_mm:
        need = "the true size" if recipe.keeps_true_size else "skin_thickness_mm or [lesions]"
        raise InputError(
            f"{name} states no voxel size, which {need} needs. Give --pixel-size-mm, or set "
            "voxel_size_mm in a recipe."
        )
    width = 2 * max(section.circle[2] for breast in breasts for section in breast)
    # A label image may show a test object of any size.
    if not facts.is_image and not PLAUSIBLE_WIDTH_MM[0] <= width <= PLAUSIBLE_WIDTH_MM[1]:
        raise InputError(
            f"By its voxel size, the breast in {name} is {width:.3g} mm across. "
            "Set the right voxel_size_mm in a recipe."
        )


def _omissions(breast: list[Section], facts: VolumeFacts, recipe: PhantomsRecipe) -> Iterator[str]:
    """For each section, why it makes no good map, or ""."""
    least_radius = recipe.min_diameter_fraction * max(section.circle[2] for section in breast)
    has_met_chest = False
    for position, section in enumerate(breast):
        is_grazing = not facts.is_image and section.skin_reach > MAX_SKIN_REACH
        # At the back, a sheet of skin is the chest's own, and the chest's fat follows it.
        has_met_chest |= is_grazing and position > BACK_OF_BREAST * len(breast)
        if section.circle[2] < least_radius or max(section.shape) < MIN_DIAMETER_VOXELS:
            yield "a sliver near the nipple"
        elif is_grazing or has_met_chest:
            yield "running along the skin"
        else:
            yield "" if fits_region(section, recipe) else "too wide for the scanner"
