"""Resampling a section onto the acquisition's grid."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy import ndimage

from ...schemas.phantoms import PhantomsRecipe
from .codes import FAT, SKIN, WATER, Codes


@dataclass(frozen=True)
class SectionOnGrid:
    """Where a section lies on the grid. Lengths are in the unit of its voxel size."""

    codes: Codes
    pixel_size: tuple[float, float]
    circle: tuple[float, float, float]
    recipe: PhantomsRecipe
    flipped: bool = False
    rotation_deg: float = 0.0

    @property
    def node_spacing(self) -> float:
        """The distance within the breast from one node to the next."""
        return _fit(self.circle[2], self.pixel_size, self.recipe)[0]

    def draw(self, values: NDArray[Any]) -> NDArray[np.float32]:
        """The bilinear image of `values[codes]`, shape (N, N), where water's value is zero.

        A section finer than the grid is first averaged over blocks of up to a node's size, as
        thin skin would otherwise fall between the nodes.
        """
        spacing, blocks, _ = _fit(self.circle[2], self.pixel_size, self.recipe)
        codes, skin_shares = self._pixels
        pixels = values.astype(np.float32).take(codes)
        if skin_shares is not None:
            pixels += skin_shares * (np.float32(values[SKIN]) - pixels)
        image = Image.fromarray(pixels).reduce((blocks[1], blocks[0]))

        size = self.recipe.acquisition.grid_size
        angle, mirror = math.radians(self.rotation_deg), -1 if self.flipped else 1
        cos, sin = math.cos(angle), math.sin(angle)
        coefficients: list[float] = []
        for axis, (per_x, per_y) in ((1, (mirror * cos, -mirror * sin)), (0, (sin, cos))):
            # Pillow puts the centre of pixel i at i + 1/2, in both images.
            centre = (self.circle[axis] / self.pixel_size[axis] + 0.5) / blocks[axis] + 1
            step = spacing / (self.pixel_size[axis] * blocks[axis])
            coefficients += [step * per_x, step * per_y, centre - step * (per_x + per_y) * size / 2]
        drawn = image.transform(
            (size, size), Image.Transform.AFFINE, coefficients, Image.Resampling.BILINEAR
        )
        return np.asarray(drawn)

    @cached_property
    def _pixels(self) -> tuple[NDArray[np.intp], NDArray[np.float32] | None]:
        """The codes in a margin of water, and the share of each pixel that a new skin takes."""
        _, blocks, _ = _fit(self.circle[2], self.pixel_size, self.recipe)
        # Pillow repeats the outermost blocks, and averages a partial one over its own area.
        codes = np.pad(self.codes, [(block, 2 * block) for block in blocks]).astype(np.intp)
        if self.recipe.skin_thickness_mm is None:
            return codes, None
        # Water inside the breast gets no skin.
        waters, _ = ndimage.label(codes == WATER)
        distances = ndimage.distance_transform_edt(waters != waters[0, 0], self.pixel_size)
        # The outline lies half a pixel from the water's centres, so a pixel covers the depths from
        # its distance less one pixel to its distance.
        shares = 1 + (self.recipe.skin_thickness_mm - distances) / min(self.pixel_size)
        codes[codes == SKIN] = FAT
        return codes, (shares.clip(0, 1) * (distances > 0)).astype(np.float32)


def fits_region(radius: float, pixel_size: tuple[float, float], recipe: PhantomsRecipe) -> bool:
    spacing, _, reach = _fit(radius, pixel_size, recipe)
    return reach / spacing <= _region_radius_nodes(recipe) * (1 + 1e-12)


def _fit(
    radius: float, pixel_size: tuple[float, float], recipe: PhantomsRecipe
) -> tuple[float, list[int], float]:
    """The node spacing, the block along y and x, and the radius that resampled tissue reaches."""
    is_true = recipe.keeps_true_size
    spacing = (
        recipe.acquisition.spacing_m * 1e3 if is_true else radius / _region_radius_nodes(recipe)
    )
    blocks = [max(1, int(spacing / size + 1e-6)) for size in pixel_size]
    # A pixel lies up to (b − 1)/2 from the centre of its block of b, whose weight ends b further.
    blur = [(1.5 * block - 0.5) * size for block, size in zip(blocks, pixel_size, strict=True)]
    reach = radius + math.hypot(*blur)
    return spacing if is_true else reach / _region_radius_nodes(recipe), blocks, reach


def _region_radius_nodes(recipe: PhantomsRecipe) -> float:
    return recipe.acquisition.region.diameter_m / 2 / recipe.acquisition.spacing_m
