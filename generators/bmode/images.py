"""B-mode images as arrays of grey levels."""

import numpy as np
from PIL import Image

from ..readers.pictures import UnreadableImage, decode_picture

MAX_DRAWN_TONES = 8
MAX_EDGE_SHARE = 0.1
DIMMEST_DEEP_PEAK = 16
"""On 0 to 255: what a 16-bit file reaches when it holds 12-bit values."""


def decode_grey(data: bytes) -> np.ndarray:
    """The picture as uint8 (height, width). Colour, such as Doppler, becomes ITU-R 601 luma."""
    return as_grey(decode_picture(data))


def as_grey(picture: Image.Image) -> np.ndarray:
    if picture.mode != "F":
        return np.asarray(picture.convert("L"))
    values = np.asarray(picture)
    if 0 < values.max() <= DIMMEST_DEEP_PEAK:
        # Its true white cannot be told from one image, and a guess would differ between images.
        raise UnreadableImage("nearly black, as 8 or 12 bits are in a 16-bit file without scaling")
    return np.rint(values).astype(np.uint8)


def is_two_tone(grey: np.ndarray) -> bool:
    """Whether the picture is black and one tone, but for the edges that JPEG or resizing leave."""
    dark, lit = (np.mean(each) for each in (grey <= grey.max() / 32, grey > grey.max() * 0.875))
    return bool(dark and lit and dark + lit >= 1 - MAX_EDGE_SHARE)


def is_drawn(data: bytes) -> bool:
    """Whether the file holds a few flat tones, as a mask does and a scan never does."""
    values = np.maximum.reduce([np.asarray(band) for band in decode_picture(data).split()])
    return is_two_tone(values) or len(np.unique(values)) <= MAX_DRAWN_TONES
