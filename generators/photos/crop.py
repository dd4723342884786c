"""A turned disc of a photo's red channel, on the nodes of the acquisition's region."""

import hashlib
import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ...schemas.photos import PhotosRecipe
from ..plan import seeded_rng
from ..readers.listing import SourceFile
from ..readers.pictures import decode_picture, picture_size

MARGIN_NODES = 2
"""Bicubic rotation reads this far beyond the disc, so the photo must reach there too."""
DECODE_HEADROOM = 1.5
"""A reduced JPEG decode filters poorly, so the last of the shrinking is left to Lanczos."""
REDUCTIONS = (1, 2, 4, 8)
"""The factors by which a JPEG decoder can shrink a picture."""
FLAT_RANGE = 1e-3
"""On 0 to 255: below one level of a 16-bit file, and above float32's rounding."""
CROP_ATTEMPTS = 8


class Crop(NamedTuple):
    """In pixels of the upright photo. Each field is a column of the row."""

    crop_x_px: float
    crop_y_px: float
    crop_diameter_px: float
    rotation_deg: float


class CroppedDisc(NamedTuple):
    """A crop that has some contrast, and the red channel at each node of the region."""

    crop: Crop
    red: np.ndarray


class PhotoFile:
    """A photo's bytes, which are decoded at the reduction that a crop asks for."""

    def __init__(self, file: SourceFile) -> None:
        self._data = file.read()
        self.sha256 = hashlib.sha256(self._data).hexdigest()
        self.size = picture_size(self._data)
        self.first_picture: Any = None
        """The first that `red` has decoded, with all its channels."""

    def red(self, reduction: int) -> Image.Image:
        picture = decode_picture(self._data, shrink=reduction)
        self.first_picture = self.first_picture or picture
        return picture.getchannel("R") if picture.mode == "RGB" else picture


class Cropper:
    def __init__(self, recipe: PhotosRecipe) -> None:
        region = recipe.acquisition.region
        self._recipe, self.region_nodes = recipe, region.diameter_nodes
        mask = np.pad(region.mask(), MARGIN_NODES)
        start = max(0, math.floor((region.grid_size - region.diameter_nodes) / 2))
        self.inside = mask[start : len(mask) - start, start : len(mask) - start]
        """The region's mask, within the square window that holds it and its margin."""

    def attempts(self, size: tuple[int, int], *identity: str | int) -> Iterator[Crop]:
        """Crops to try in turn, since one can land on blank sky. The last is the largest."""
        rng = seeded_rng(self._recipe.seed, "crop", *identity)
        short, window = min(size), len(self.inside)
        # No crop is enlarged, unless the photo is smaller than the window.
        least = max(self._recipe.min_crop_fraction * short, min(window, short))
        for _ in range(CROP_ATTEMPTS):
            side = rng.uniform(least, short)
            x, y = (rng.uniform(side / 2, length - side / 2) for length in size)
            yield Crop(x, y, side * self.region_nodes / window, rng.uniform(0, 360))
        yield Crop(size[0] / 2, size[1] / 2, short * self.region_nodes / window, 0.0)

    def cut(
        self, red: Callable[[int], Image.Image], size: tuple[int, int], crops: Iterable[Crop]
    ) -> CroppedDisc | None:
        """The first of the crops that is not flat. `red` gives the whole photo at a reduction."""
        for crop in crops:
            pixels_per_node = crop.crop_diameter_px / self.region_nodes
            allowed = max(1, pixels_per_node / DECODE_HEADROOM)
            channel = red(max(each for each in REDUCTIONS if each <= allowed))
            half = pixels_per_node * len(self.inside) / 2
            corners = np.add.outer((-half, half), (crop.crop_x_px, crop.crop_y_px)) / size
            box = tuple((corners.clip(0, 1) * channel.size).ravel())
            # A disc is the same disc at any angle, so it is shrunk first, which is cheaper.
            window = channel.resize(self.inside.shape, Image.Resampling.LANCZOS, box, 3)
            turned = window.rotate(crop.rotation_deg, Image.Resampling.BICUBIC)
            values = np.asarray(turned)[self.inside]
            if np.ptp(values) > FLAT_RANGE:
                return CroppedDisc(crop, values)
        return None
