"""B-mode images and their masks, as arrays."""

import io

import numpy as np
from PIL import Image, ImageOps

from ..pictures import decode_picture


def decode_grey(data: bytes) -> np.ndarray:
    """The picture as uint8 (height, width). Colour, such as Doppler, becomes ITU-R 601 luma."""
    picture = decode_picture(data)
    if picture.mode == "F":
        return np.rint(np.asarray(picture)).astype(np.uint8)
    return np.asarray(picture.convert("L"))


def decode_mask(data: bytes) -> np.ndarray:
    """True wherever the mask is not black, whatever value or colour it gives a lesion."""
    values = np.atleast_3d(np.asarray(decode_picture(data))).max(axis=2)
    stored = Image.open(io.BytesIO(data))
    # JPEG leaves faint ripples around every edge.
    marked = values > (values.max() / 2 if stored.format in ("JPEG", "MPO") else 0)
    if not stored.has_transparency_data:
        return marked
    drawn = np.asarray(ImageOps.exif_transpose(stored).convert("RGBA").getchannel("A")) > 0
    is_black_on_clear = not drawn.all() and not (marked & drawn).any()
    return drawn if is_black_on_clear else marked & drawn


def resize(values: np.ndarray, height: int, width: int) -> np.ndarray:
    """Bilinear, with antialiasing, in float32. It never leaves the range of its input."""
    image = Image.fromarray(values.astype(np.float32))
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))
