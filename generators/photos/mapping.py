"""From a photo to a row: the crop, the contrast, and the map of sound speeds."""

import functools
from typing import NamedTuple

import numpy as np
from PIL import Image

from ...schemas.errors import InputError, naming
from ...schemas.photos import PhotosRecipe
from ..plan import Row, seeded_rng
from ..readers.listing import SourceFile
from ..readers.pictures import keeping_images
from .crop import CroppedDisc, Cropper, PhotoFile


class Photo(NamedTuple):
    sha256: str
    size: tuple[int, int]
    first_crop: CroppedDisc | None
    """That of its first row, if it was kept when the photo was inspected."""


class RowMaker:
    def __init__(self, recipe: PhotosRecipe) -> None:
        self._recipe, self.cropper = recipe, Cropper(recipe)
        self._read_repeated = keeping_images(_read_red)

    def row(self, file: SourceFile, photo: Photo, repeat: tuple[str | int, ...]) -> Row:
        """`repeat` seeds a further row of the photo. The photo's own bytes seed its first row."""
        recipe, inside = self._recipe, self._recipe.acquisition.region.mask()
        disc = (not repeat and photo.first_crop) or self._cut(file, photo, repeat)
        rng = seeded_rng(recipe.seed, "contrast", *(repeat or [photo.sha256]))
        span = recipe.max_speed_m_s - recipe.min_speed_m_s
        scale, lift = rng.uniform(np.nextafter(0, 1), 1), rng.uniform()
        offset = lift * (1 - scale) * span if recipe.random_offset else 0.0
        red, speed = disc.red.astype(np.float64), recipe.acquisition.water_map()
        brightness = (red - red.min()) / np.ptp(red)
        speed[inside] = recipe.min_speed_m_s + offset + scale * span * brightness
        return {"sound_speed": speed, "scale": scale, "offset_m_s": offset, **disc.crop._asdict()}

    def _cut(self, file: SourceFile, photo: Photo, repeat: tuple[str | int, ...]) -> CroppedDisc:
        red = functools.partial(self._read_repeated if repeat else _read_red, file, photo.sha256)
        own = self.cropper.attempts(photo.size, *repeat) if repeat else ()
        # Inspecting the photo has shown that one of the first row's crops has contrast.
        first = self.cropper.attempts(photo.size, photo.sha256)
        disc = self.cropper.cut(red, photo.size, own) or self.cropper.cut(red, photo.size, first)
        assert disc is not None
        return disc


def _read_red(file: SourceFile, sha256: str, reduction: int) -> Image.Image:
    with naming(f"Restore {file.path}, which is not as it was when the run began"):
        if (opened := PhotoFile(file)).sha256 != sha256:
            raise InputError("its bytes have changed")
        return opened.red(reduction)
