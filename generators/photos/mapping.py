"""From a photo to a row: the crop, the contrast, and the map of sound speeds."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from ...schemas import InputError, PhotosRecipe
from ..plan import Row, seeded_rng
from ..readers.listing import SourceFile
from .crop import CroppedDisc, Cropper, PhotoFile

MAX_DECODED_BYTES = 96 * 2**20
"""Of the red channels that a rank keeps, for photos that make several rows."""


class Photo(NamedTuple):
    sha256: str
    size: tuple[int, int]
    first_crop: CroppedDisc | None
    """That of its first row, if it was kept when the photo was inspected."""


class RowMaker:
    def __init__(self, recipe: PhotosRecipe) -> None:
        self._recipe, self.cropper = recipe, Cropper(recipe)
        self._water, self._inside = recipe.acquisition.water_map(), recipe.acquisition.region.mask()
        self._decoded: dict[tuple[str, int], Image.Image] = {}
        self._room = MAX_DECODED_BYTES

    def row(self, file: SourceFile, photo: Photo, repeat: tuple[str | int, ...]) -> Row:
        """`repeat` seeds a further row of the photo. The photo's own bytes seed its first row."""
        recipe = self._recipe
        disc = (not repeat and photo.first_crop) or self._cut(file, photo, repeat)
        rng = seeded_rng(recipe.seed, "contrast", *(repeat or [photo.sha256]))
        span = recipe.max_speed_m_s - recipe.min_speed_m_s
        scale, lift = rng.uniform(np.nextafter(0, 1), 1), rng.uniform()
        offset = lift * (1 - scale) * span if recipe.random_offset else 0.0
        red, speed = disc.red.astype(np.float64), self._water.copy()
        brightness = (red - red.min()) / np.ptp(red)
        speed[self._inside] = recipe.min_speed_m_s + offset + scale * span * brightness
        return {"sound_speed": speed, "scale": scale, "offset_m_s": offset, **disc.crop._asdict()}

    def _cut(self, file: SourceFile, photo: Photo, repeat: tuple[str | int, ...]) -> CroppedDisc:
        def red(reduction: int) -> Image.Image:
            if (key := (photo.sha256, reduction)) in self._decoded:
                return self._decoded[key]
            channel = _open_unchanged(file, photo.sha256).red(reduction)
            size_bytes = channel.width * channel.height * (4 if channel.mode == "F" else 1)
            # Photos come round in turn, so evicting the oldest would evict the next one needed.
            if repeat and size_bytes <= self._room:
                self._room -= size_bytes
                self._decoded[key] = channel
            return channel

        own = self.cropper.attempts(photo.size, *repeat) if repeat else ()
        # Inspecting the photo has shown that one of the first row's crops has contrast.
        first = self.cropper.attempts(photo.size, photo.sha256)
        disc = self.cropper.cut(red, photo.size, own) or self.cropper.cut(red, photo.size, first)
        assert disc is not None
        return disc


def _open_unchanged(file: SourceFile, sha256: str) -> PhotoFile:
    try:
        if (opened := PhotoFile(file)).sha256 == sha256:
            return opened
        raise InputError("changed")
    except InputError as error:
        raise InputError(
            f"Since the run began, {file.path} is {error}. Restore it, and run the command again."
        ) from error
