"""From a photo to a row: the crop, the contrast, and the map of sound speeds."""

import functools
import itertools
from collections.abc import Mapping

import numpy as np
from PIL import Image

from ...schemas.errors import InputError
from ...schemas.photos import PhotosRecipe
from ..plan import Row, seeded_rng
from .catalogue import Photo
from .crop import Cropper, Cutting, PhotoFile

MAX_DECODED_BYTES = 96 * 2**20
"""Of the red channels that a rank keeps, for photos that make several rows."""


class RowMaker:
    def __init__(self, recipe: PhotosRecipe, first_cuttings: Mapping[int, Cutting]) -> None:
        """`first_cuttings` are those that the survey kept, by the photo's number."""
        self._recipe, self._first_cuttings = recipe, first_cuttings
        self._cropper = Cropper.of(recipe)
        self._water, self._inside = recipe.acquisition.water_map(), recipe.acquisition.region.mask()
        self._sizes: dict[int, tuple[int, int]] = {}
        self._decoded: dict[tuple[int, int], Image.Image] = {}
        self._room = MAX_DECODED_BYTES

    def first_row(self, photo: Photo) -> Row:
        """Its draws follow from the photo's bytes, so the survey can make them before the split."""
        cutting = self._first_cuttings.get(photo.number) or self._cut(photo, ())
        return self._row(photo, cutting, (photo.sha256,))

    def further_row(self, photo: Photo, split: str, index: int) -> Row:
        return self._row(photo, self._cut(photo, (split, index)), (split, index))

    def _row(self, photo: Photo, cutting: Cutting, identity: tuple[str | int, ...]) -> Row:
        recipe = self._recipe
        rng = seeded_rng(recipe.seed, "contrast", *identity)
        span = recipe.max_speed_m_s - recipe.min_speed_m_s
        scale, lift = rng.uniform(np.nextafter(0, 1), 1), rng.uniform()
        offset = lift * (1 - scale) * span if recipe.random_offset else 0.0
        speed = self._water.copy()
        speed[self._inside] = recipe.min_speed_m_s + offset + scale * span * cutting.brightness()
        return {
            "source": photo.name,
            "group": photo.sha256,
            "sound_speed": speed,
            "scale": scale,
            "offset_m_s": offset,
            "rotation_deg": cutting.crop.rotation_deg,
            "crop_x_px": cutting.crop.x_px,
            "crop_y_px": cutting.crop.y_px,
            "crop_diameter_px": cutting.crop.diameter_px,
            **photo.attribution._asdict(),
        }

    def _cut(self, photo: Photo, further: tuple[str | int, ...]) -> Cutting:
        """The crop of the further row with this identity or, given none, of the first row."""
        opened = functools.cache(lambda: _open_unchanged(photo))

        def red(reduction: int) -> Image.Image:
            if (key := (photo.number, reduction)) in self._decoded:
                return self._decoded[key]
            channel = opened().red(reduction)
            size_bytes = channel.width * channel.height * (4 if channel.mode == "F" else 1)
            # Photos come round in turn, so evicting the oldest would evict the next one needed.
            if further and size_bytes <= self._room:
                self._room -= size_bytes
                self._decoded[key], self._sizes[photo.number] = channel, opened().size
            return channel

        size = self._sizes.get(photo.number) or opened().size
        own = self._cropper.attempts(size, *further) if further else ()
        # The survey has seen that one of the first row's crops has contrast.
        crops = itertools.chain(own, self._cropper.attempts(size, photo.sha256))
        cutting = self._cropper.cut(red, size, crops)
        assert cutting is not None
        return cutting


def _open_unchanged(photo: Photo) -> PhotoFile:
    try:
        opened = PhotoFile(photo.path)
    except OSError as error:
        raise InputError(
            f"{photo.path} can no longer be read ({error.strerror}). "
            "Restore it, and the same command resumes."
        ) from error
    except InputError:
        opened = None
    if not opened or opened.sha256 != photo.sha256:
        raise InputError(f"{photo.path} has changed during the run.")
    return opened
