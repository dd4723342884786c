"""Reading a mask: which of its colours is the background, and which mark the lesion."""

import io
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

from ...schemas.errors import UnreadableFile
from .pictures import decode_picture

ASK_FOR_COLORS = 'say which colours mark a lesion, as lesion_colors = ["#rrggbb", 255] in a recipe'
MAX_DRAWN_TONES = 8
_MOST_EDGE_SHARE = 0.1
BLACK, WHITE = 0, 0xFFFFFF
GREEN_AND_RED = (0x00FF00, 0xFF0000)
"""How benign and malignant lesions are often told apart, as in BUS-UCLM."""
_GREY = 0x010101
_DEEP = 2**24
"""Added to a grey value above 255, to keep it apart from the colours."""
_CORNERS = [0, 0, -1, -1], [0, -1, 0, -1]
_SURE_BORDER_SHARE = 0.75
_LEAST_FLAT_PIXELS = 16
_LOSSY_TOLERANCE = 1 / 4
"""In a JPEG, tones closer than this share of the mask's whole contrast are one colour."""
_LISTED_TOLERANCE = 48
_MOST_SHADED_SHARE = 0.25
_OUTLINE_SHARE = 0.25
"""A region that covers less of the box around it, and is thin everywhere, is an outline."""


class UnclearMask(UnreadableFile):
    """The mask does not tell which pixels of its image are the lesion."""


class Mask(NamedTuple):
    lesion: np.ndarray
    """Bool (height, width), turned as the mask's own EXIF tag says."""
    background: int
    colors: tuple[int, ...]
    """Those of the lesion, as `color_code` numbers them."""


def color_code(color: str | int) -> int:
    """One number for `#rrggbb`, or for the value of a grey pixel."""
    if isinstance(color, str):
        return int(color[1:], 16)
    return color * _GREY if color < 256 else _DEEP + color


def color_text(code: int) -> str:
    """The colour as a recipe writes it."""
    if code >= _DEEP:
        return str(code - _DEEP)
    return f'"#{code:06x}"' if code % _GREY else str(code // _GREY)


def is_drawn(picture: Image.Image) -> bool:
    """Whether it has a few flat tones, or two with soft edges, as a mask does and no scan."""
    values = np.maximum.reduce([np.asarray(band)[::2, ::2] for band in picture.split()])
    dark, lit = np.mean(values <= values.max() / 32), np.mean(values > values.max() * 0.875)
    is_two_tone = dark and lit and dark + lit >= 1 - _MOST_EDGE_SHARE
    return bool(is_two_tone or len(np.unique(values)) <= MAX_DRAWN_TONES)


def distinct_values(labels: np.ndarray) -> np.ndarray:
    """As `np.unique`. Every value begins some run, and the runs are far fewer than the pixels."""
    flat = labels.ravel()
    return np.unique(np.append(flat[1:][flat[1:] != flat[:-1]], flat[0]))


def decode_mask(
    data: bytes, lesion_colors: Collection[int] = (), class_colors: Collection[int] = ()
) -> Mask:
    """Without `lesion_colors`, the lesion is whatever differs from the colour of the border.

    It may then have several colours only if they are among `class_colors`, or green and red.
    """
    codes = _color_codes(data)
    present = distinct_values(codes)
    tones = _main_tones(codes, present) if len(present) > 2 else present.tolist()
    tolerance = _LISTED_TOLERANCE if len(present) > MAX_DRAWN_TONES else 0
    if tolerance:
        distances, places = _distances(present, tones), np.searchsorted(present, codes)
        if (distances.min(axis=1) > tolerance / 2)[places].mean() > _MOST_SHADED_SHARE:
            raise UnreadableFile("shaded as a scan is, where a mask has a few flat colours")
        codes = np.array(tones)[distances.argmin(axis=1)][places]
    if lesion_colors:
        colors = [tone for tone in tones if is_among(tone, lesion_colors, tolerance)]
        return Mask(_solid(np.isin(codes, colors)), BLACK, tuple(colors))
    background = _background(codes, tolerance)
    colors = [tone for tone in tones if tone != background]
    if colors[1:] and not all(is_among(each, class_colors or GREEN_AND_RED) for each in colors):
        listed = ", ".join(map(color_text, colors[:MAX_DRAWN_TONES]))
        raise UnclearMask(f"of several colours, {listed}; {ASK_FOR_COLORS}")
    lesion = _solid(codes != background)
    if colors and not is_among(background, [BLACK], tolerance) and _is_framed(lesion):
        raise UnreadableFile("framed, as a saved figure is, so its place on the image is unknown")
    return Mask(lesion, background, tuple(colors))


def _trimmed(region: np.ndarray) -> np.ndarray:
    """Cut to the box around it, which is empty if the region is."""
    left, top, right, bottom = Image.fromarray(region).getbbox() or (0, 0, 0, 0)
    return region[top:bottom, left:right]


def _solid(lesion: np.ndarray) -> np.ndarray:
    """An outline stands for its inside, also if the picture's edge closes it.

    A region with a smaller hole stays as it is drawn.
    """
    drawn = _trimmed(lesion)
    if 2 * drawn.sum() >= drawn.size:
        return lesion
    gaps, _ = ndimage.label(~lesion)
    is_thick = ndimage.binary_erosion(drawn, iterations=3).any()
    is_thin = drawn.mean() < _OUTLINE_SHARE and not is_thick
    outside = gaps[_CORNERS] if is_thin else _border(gaps)
    filled = ~np.isin(gaps, outside) | lesion
    if filled.sum() > 2 * drawn.sum():
        return filled
    if is_thin and ndimage.label(drawn, np.ones((3, 3)))[1] == 1 and min(drawn.shape) > 16:
        raise UnreadableFile("an outline that is not closed")
    return lesion


def _is_framed(region: np.ndarray) -> bool:
    """Whether the region is a rectangle that covers most of the picture, whatever its holes."""
    inner = _trimmed(region)
    return 2 * inner.size > region.size and bool(_border(inner).mean() > _SURE_BORDER_SHARE)


def _border(pixels: np.ndarray) -> np.ndarray:
    return np.concatenate([pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]])


def is_among(color: int, colors: Collection[int], tolerance: int = _LISTED_TOLERANCE) -> bool:
    return bool((_distances([color], list(colors)) <= tolerance).any())


def nearest(color: int, colors: Sequence[int]) -> int | None:
    """The nearest of the colours, if any is near."""
    return colors[int(_distances([color], colors).argmin())] if is_among(color, colors) else None


def _color_codes(data: bytes) -> np.ndarray:
    """Each pixel's `color_code`, with transparent pixels black."""
    picture, stored = decode_picture(data), Image.open(io.BytesIO(data))
    if picture.mode == "L":
        return np.asarray(picture).astype(np.int32) * _GREY
    if picture.mode == "F":
        values = np.asarray(ImageOps.exif_transpose(stored)).astype(np.float64)
        is_fraction = stored.mode == "F" and values.max() <= 1
        levels = np.rint(values * (255 if is_fraction else 1)).clip(0, 2**16 - 1).astype(np.int32)
        return np.where(levels < 256, levels * _GREY, _DEEP + levels)
    if stored.has_transparency_data:
        picture = ImageOps.exif_transpose(stored)
    words = np.asarray(picture.convert("RGBA")).view(">u4")[..., 0]
    codes, drawn = (words >> 8).astype(np.int32), (words & 255) > 0
    is_black_on_clear = not drawn.all() and not codes[drawn].any()
    return np.where(drawn, WHITE if is_black_on_clear else codes, BLACK)


def _channels(codes: Sequence[int] | np.ndarray) -> np.ndarray:
    column = np.asarray(codes, np.int64)[:, None]
    return np.where(column >= _DEEP, column - _DEEP, (column >> (16, 8, 0)) & 255)


def _distances(first: Sequence[int] | np.ndarray, second: Sequence[int]) -> np.ndarray:
    """The largest difference in any channel, for each pair of colours."""
    return np.abs(_channels(first)[:, None] - _channels(second)).max(axis=2)


def _main_tones(codes: np.ndarray, present: np.ndarray) -> list[int]:
    """The colours of regions, without those that only outlines and blurred edges have."""
    inner = codes[1:-1, 1:-1]
    sides = (codes[:-2, 1:-1], codes[2:, 1:-1], codes[1:-1, :-2], codes[1:-1, 2:])
    interior = inner[np.logical_and.reduce([inner == side for side in sides])]
    flat, counts = np.unique(interior if interior.size else codes, return_counts=True)
    commonest = int(flat[counts.argmax()])
    contrast = _distances(present, [commonest])[:, 0]
    is_lossy = len(present) > MAX_DRAWN_TONES
    tolerance = int(contrast.max() * _LOSSY_TOLERANCE) if is_lossy else 0
    tones, least_pixels = [commonest], _LEAST_FLAT_PIXELS if is_lossy else 1
    for index in np.argsort(-counts, kind="stable")[: 32 * MAX_DRAWN_TONES]:
        if counts[index] >= least_pixels and not is_among(flat[index], tones, tolerance):
            tones.append(int(flat[index]))
    # A small lesion may have no flat interior.
    return tones if len(tones) > 1 else [commonest, int(present[contrast.argmax()])]


def _background(codes: np.ndarray, tolerance: int) -> int:
    """The colour of the border. Where a lesion fills much of that too, black is the background."""
    border = _border(codes)
    colors, counts = np.unique(border, return_counts=True)
    commonest = int(colors[counts.argmax()])
    if counts.max() >= _SURE_BORDER_SHARE * len(border) or is_among(commonest, [BLACK], tolerance):
        return commonest
    corners = codes[_CORNERS].tolist()
    if len(set(corners)) == 1 and is_among(corners[0], [BLACK], tolerance):
        return corners[0]
    listed = " and ".join(color_text(int(each)) for each in colors[np.argsort(-counts)[:2]])
    raise UnclearMask(f"bordered by {listed}, so either may be the background; {ASK_FOR_COLORS}")
