"""The frames of an image file as grey levels, less the parts that may show a patient's name."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from PIL import Image

from ...schemas.bmode import BmodeRecipe, Margins
from ...schemas.errors import UnreadableFile
from ..readers.dicom import Box, Dicom, Header, is_dicom
from ..readers.pictures import DIMMEST_DEEP_PEAK, decode_picture, exif_orientation

MIN_SIDE = 8
_LEAST_CHROMA = 32
"""JPEG and tinted grey scales leave differences between the channels, but smaller ones."""


class Frame(NamedTuple):
    picture: Image.Image
    """Whole and upright."""
    recipe: BmodeRecipe
    """With the `crop` and the `blank` of its site."""
    orientation: int = 1
    """The EXIF orientation by which it was turned upright."""
    header: Header | None = None
    number: int | None = None
    """Its place in a clip, or None for a still image."""

    def box(self) -> Box:
        """The part that both the recipe's crop and a DICOM header's region keep."""
        (width, height), crop = self.picture.size, self.recipe.crop or Margins()
        header = self.recipe.dicom_region and self.header
        left, top, right, bottom = header.region if header else (0, 0, width, height)
        left, top = max(left, crop.left), max(top, crop.top)
        right, bottom = min(right, width - crop.right), min(bottom, height - crop.bottom)
        if min(right - left, bottom - top) < min(MIN_SIDE, width, height):
            raise UnreadableFile(f"{width} × {height} pixels, of which the crop leaves too few")
        return left, top, right, bottom

    def grey(self) -> np.ndarray:
        """What all maps are made of: uint8 (height, width)."""
        return self._redacted(as_grey(self.picture))

    def color_share(self) -> float:
        """The share of the pixels that have a colour, as Doppler's do."""
        if self.picture.mode != "RGB":
            return 0.0
        # Copied into planes, since NumPy is slow to reduce along a short last axis.
        channels = np.moveaxis(self._redacted(np.asarray(self.picture))[::2, ::2], 2, 0).copy()
        return float(np.mean(np.ptp(channels, axis=0) >= _LEAST_CHROMA))

    def _redacted(self, pixels: np.ndarray) -> np.ndarray:
        pixels = pixels.copy() if self.recipe.blank else pixels
        for each in self.recipe.blank:
            pixels[each.top : each.top + each.height, each.left : each.left + each.width] = 0
        left, top, right, bottom = self.box()
        return pixels[top:bottom, left:right]


def read_frames(data: bytes, recipe: BmodeRecipe, only: int | None = None) -> Iterator[Frame]:
    """A picture, or the frames in the middles of equal parts of a DICOM clip, or `only` one."""
    if not is_dicom(data):
        yield Frame(decode_picture(data, background="black"), recipe, exif_orientation(data))
        return
    dicom = Dicom(data)
    total, parts = dicom.frame_count, min(recipe.frames_per_clip, dicom.frame_count)
    middles = [(2 * part + 1) * total // (2 * parts) for part in range(parts)]
    for number in middles if only is None else [only]:
        picture = Image.fromarray(dicom.frame(number))
        yield Frame(picture, recipe, header=dicom.header, number=number if total > 1 else None)


def as_grey(picture: Image.Image) -> np.ndarray:
    """Uint8 (height, width). Colour, such as Doppler's, becomes ITU-R 601 luma."""
    if picture.mode != "F":
        return np.asarray(picture.convert("L"))
    values = np.asarray(picture)
    if 0 < values.max() <= DIMMEST_DEEP_PEAK:
        # Its true white cannot be told from one image, and a guess would differ between images.
        raise UnreadableFile("nearly black, as 8 or 12 bits are in a 16-bit file without scaling")
    return np.rint(values).astype(np.uint8)
