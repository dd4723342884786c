"""An image's masks and outlines, laid on its frame and merged."""

from collections.abc import Sequence

import numpy as np
from PIL import ExifTags, Image, ImageOps

from ...schemas.bmode import BmodeRecipe
from ...schemas.errors import UnreadableFile
from ..readers.annotations import Shape
from ..readers.listing import SourceFile
from ..readers.masks import BLACK, WHITE, Mask, UnclearMask, color_code, decode_mask, nearest
from ..readers.pictures import exif_orientation, resize
from ..sources.groups import group_by
from ..sources.table import Source
from .frames import Frame

_ASPECT_TOLERANCE = 0.02


def read_masks(source: Source, frame: Frame) -> list[Mask]:
    """Each upright and cropped as the frame is, at its own resolution."""
    if source.companions and frame.number is not None:
        raise UnclearMask("it is a clip, and its mask is of one unknown frame")
    masks = []
    for each in source.companions:
        try:
            masks.append(_read_mask(each, frame))
        except UnreadableFile as error:
            name = each.name if isinstance(each, SourceFile) else source.mask
            raise UnclearMask(f"its mask {name!r} is {error}") from None
    return masks


def merged(masks: Sequence[Mask], size: int) -> np.ndarray:
    """Uint8 (size, size): 255 in any lesion, and 0 elsewhere."""
    pixels = np.zeros((size, size), np.uint8)
    # Masks of one size are joined before they shrink, so that no seam opens between two.
    for lesions in group_by((mask.lesion for mask in masks), np.shape).values():
        pixels[resize(np.any(lesions, axis=0), size, size) >= 0.5] = 255
    return pixels


def class_of(masks: Sequence[Mask], recipe: BmodeRecipe) -> str:
    """Of the colours in `mask_classes` that are nearest to the masks' own, the last listed."""
    classes = {color_code(color): label for color, label in recipe.mask_classes.items()}
    lesion_colors = [color for color in classes if color != BLACK]
    found = {nearest(color, lesion_colors) for mask in masks for color in mask.colors} or {BLACK}
    return next((classes[color] for color in reversed(classes) if masks and color in found), "")


def _read_mask(drawing: SourceFile | Shape, frame: Frame) -> Mask:
    recipe, is_upright = frame.recipe, frame.orientation == 1
    if isinstance(drawing, Shape):
        mask = Mask(drawing.mask(*frame.picture.size), BLACK, (WHITE,))
    else:
        data, lesion_colors = drawing.read(), list(map(color_code, recipe.lesion_colors))
        mask = decode_mask(data, lesion_colors, list(map(color_code, recipe.mask_classes)))
        is_upright = is_upright or exif_orientation(data) > 1
    lesion = mask.lesion if is_upright else _upright(mask.lesion, frame)
    return mask._replace(lesion=_cropped(lesion, frame))


def _upright(lesion: np.ndarray, frame: Frame) -> np.ndarray:
    """For a mask without an EXIF tag, of an image with one. Its shape may tell which it is."""
    picture, drawn_on = Image.fromarray(lesion), frame.recipe.masks_drawn_on
    picture.getexif()[ExifTags.Base.Orientation] = frame.orientation
    turned = np.asarray(ImageOps.exif_transpose(picture))
    if not _fits(turned, frame) or np.array_equal(turned, lesion):
        return lesion
    if _fits(lesion, frame) and not drawn_on:
        raise UnreadableFile(
            "not turned by an EXIF tag, as the image is; say which picture the masks were drawn "
            "on, with --masks-drawn-on upright or --masks-drawn-on stored"
        )
    return lesion if _fits(lesion, frame) and drawn_on == "upright" else turned


def _cropped(lesion: np.ndarray, frame: Frame) -> np.ndarray:
    """A mask may be of the part that is kept, or of the whole picture at any scale."""
    (height, width), (left, top, right, bottom) = lesion.shape, frame.box()
    if (height, width) == (bottom - top, right - left):
        return lesion
    if not _fits(lesion, frame):
        size = "{} × {}".format(*frame.picture.size)
        raise UnreadableFile(f"{width} × {height} pixels, which does not fit its {size}")
    scales = np.divide((width, height), frame.picture.size)
    left, top, right, bottom = np.rint(frame.box() * np.tile(scales, 2)).astype(int)
    return lesion[top:bottom, left:right]


def _fits(lesion: np.ndarray, frame: Frame) -> bool:
    (height, width), picture = lesion.shape, frame.picture
    return abs(width / height * picture.height / picture.width - 1) <= _ASPECT_TOLERANCE
