"""Image files, decoded to the picture that a person sees."""

import io
from collections.abc import Callable

import numpy as np
from cachetools import RRCache, cached
from PIL import ExifTags, Image, ImageCms, ImageOps

from ...schemas.errors import UnreadableFile, unreadable_as

MAX_PIXELS = 64_000_000
DIMMEST_DEEP_PEAK = 16
"""On 0 to 255: the most that 12-bit values reach in a file of 16 bits."""

MAX_KEPT_BYTES = 96 * 2**20
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".tif", ".tiff", ".bmp", ".gif"),
    *(".webp", ".avif", ".jp2", ".pbm", ".pgm", ".ppm", ".pnm"),
)
# Pillow would also hand PostScript to Ghostscript, whatever the file is called.
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "AVIF", "JPEG2000", "PPM")
_PNG_METADATA = (b"eXIf", b"exif\0", b"xmp\0")
"""The chunk that can hold an orientation, and the endings of the text keywords that can."""


def picture_size(data: bytes) -> tuple[int, int]:
    """The upright (width, height), from the header alone."""
    image = _open(data)
    turned = _orientation(image, data) >= 5
    # Pillow's TIFF reader alone reports the upright size already.
    return (image.height, image.width) if turned and image.format != "TIFF" else image.size


def exif_orientation(data: bytes) -> int:
    """From 1, which leaves the picture as it is stored, to 8."""
    return _orientation(_open(data), data)


def decode_picture(data: bytes, shrink: float = 1, background: str = "white") -> Image.Image:
    """The first frame, upright and on the background: mode L, RGB, or F (deep grey, on 0 to 255).

    A JPEG may come back up to `shrink` times smaller, which is much faster to decode.
    """
    image = _open(data)
    with unreadable_as("damaged"):
        if shrink >= 2:
            image.draft(None, (int(image.width / shrink) or 1, int(image.height / shrink) or 1))
        ImageOps.exif_transpose(image, in_place=True)
        return as_seen(image, background)


def resize(values: np.ndarray, height: int, width: int) -> np.ndarray:
    """Bilinear, with antialiasing, in float32. It never leaves the range of its input."""
    image = Image.fromarray(values.astype(np.float32))
    return np.asarray(image.resize((width, height), Image.Resampling.BILINEAR))


def keeping_images(read: Callable) -> Callable:
    """`read`, with a cache for images that are wanted again and again, in the same order.

    The newest image makes room, since the oldest is the next one to be needed.
    """
    cache: RRCache = RRCache(MAX_KEPT_BYTES, lambda keys: keys[-1], lambda e: np.asarray(e).nbytes)
    return cached(cache)(read)


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableFile(f"more than {MAX_PIXELS:,} pixels")


def _open(data: bytes) -> Image.Image:
    # Pillow itself refuses a picture that is far past the limit.
    with unreadable_as(f"not an image that can be read, or more than {MAX_PIXELS:,} pixels"):
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
    check_size(*image.size)
    return image


def _orientation(image: Image.Image, data: bytes) -> int:
    # A PNG's metadata may follow its pixels, so Pillow decodes them all to look for it.
    if image.format == "PNG" and not any(word in data for word in _PNG_METADATA):
        return 1
    with unreadable_as("damaged"):
        orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return int(orientation) if orientation in range(2, 9) else 1


def as_seen(image: Image.Image, background: str) -> Image.Image:
    """In mode L, RGB or F, with the background behind whatever is transparent."""
    if image.mode.startswith(("I", "F")):
        return _deep_grey(image)
    if image.has_transparency_data:
        backdrop = Image.new("RGBA", image.size, background)
        return Image.alpha_composite(backdrop, image.convert("RGBA")).convert("RGB")
    if image.mode == "CMYK" and (profile := image.info.get("icc_profile")):
        # CMYK values are converted by the embedded ICC profile, as a viewer does.
        screen = ImageCms.createProfile("sRGB")
        return ImageCms.buildTransform(io.BytesIO(profile), screen, "CMYK", "RGB").apply(image)
    return image.convert("L" if image.mode in ("1", "L") else "RGB")


def _deep_grey(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit picture white."""
    values = np.asarray(image, dtype=np.float32)
    if not np.isfinite(values).all():
        raise UnreadableFile("damaged, with values that are not finite")
    tags = getattr(image, "tag_v2", {})
    bits = min(tags.get(ExifTags.Base.BitsPerSample, (16,))[0], 16)
    white = 1.0 if image.mode == "F" else 2.0**bits - 1
    black, white = min(0.0, float(values.min())), max(white, float(values.max()))
    grey = (values - black) * np.float32(255 / (white - black))
    white_is_zero = tags.get(ExifTags.Base.PhotometricInterpretation) == 0
    return Image.fromarray(255 - grey if white_is_zero else grey)
