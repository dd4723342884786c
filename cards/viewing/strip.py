"""A row's panels side by side, as one picture. Pillow draws it far faster than a figure would."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import matplotlib
import numpy as np
import scipy.ndimage
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from ..card.figures import Panel

SMALL_SIDE, LARGE_SIDE = 256, 512
GAP = 8
TITLE_HEIGHT = 24
SCALE_HEIGHT = 26
OUTLINE_WIDTH = 2
BACKGROUND, INK, OUTLINE_COLOUR = "#1a1a1a", "#f0f0f0", "#ff6d04"
NOT_A_NUMBER_COLOUR = "#00ff00"


class Tile(NamedTuple):
    panel: Panel
    mask: NDArray[np.uint8] | None = None
    """A region to outline, of the panel's shape."""


@dataclass(frozen=True)
class Strip:
    picture: Image.Image
    outline: NDArray[np.bool_]
    """The pixels just outside the row's mask on each panel. They are not drawn in `picture`."""


def draw_strip(tiles: Sequence[Tile]) -> Strip:
    largest = max(max(panel.values.shape) for panel, _ in tiles)
    side = SMALL_SIDE if largest <= SMALL_SIDE else LARGE_SIDE
    size = (GAP + len(tiles) * (side + GAP), TITLE_HEIGHT + side + SCALE_HEIGHT)
    picture = Image.new("RGB", size, BACKGROUND)
    outline = np.zeros(size[::-1], dtype=bool)
    for index, (panel, mask) in enumerate(tiles):
        left = GAP + index * (side + GAP)
        _draw_panel(picture, panel, left, side)
        if mask is not None and mask.any():
            inside = np.asarray(_fitted(Image.fromarray((mask > 0).astype("f4")), side)) > 0
            grown = scipy.ndimage.maximum_filter(inside, 2 * OUTLINE_WIDTH + 1)
            outline[TITLE_HEIGHT : TITLE_HEIGHT + side, left : left + side] = grown & ~inside
    return Strip(picture, outline)


@functools.cache
def font() -> ImageFont.FreeTypeFont:
    """Matplotlib's, since a login node may have no fonts and Pillow's own lacks accents."""
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans-Bold.ttf"), 14)


def _draw_panel(picture: Image.Image, panel: Panel, left: int, side: int) -> None:
    finite = panel.values[np.isfinite(panel.values)]
    low, high = panel.limits or ((finite.min(), finite.max()) if finite.size else (0, 0))
    shares = (panel.values.astype(np.float32) - low) / ((high - low) or 1)
    picture.paste(_fitted(_coloured(shares, panel.colours), side), (left, TITLE_HEIGHT))

    bar_left, middle = left + side // 4, TITLE_HEIGHT + side + SCALE_HEIGHT // 2
    ramp = np.tile(np.linspace(0, 1, side // 2), (10, 1))
    picture.paste(_coloured(ramp, panel.colours), (bar_left, middle - 5))
    pen = ImageDraw.Draw(picture)
    title = panel.title.replace("\n", " ")
    pen.text((left + side // 2, TITLE_HEIGHT // 2), title, INK, font(), "mm")
    pen.text((bar_left - 5, middle), _short(low), INK, font(), "rm")
    pen.text((bar_left + side // 2 + 5, middle), _short(high), INK, font(), "lm")


def _short(value: float) -> str:
    return f"{value:.0f}" if abs(value) >= 100 else f"{value:.3g}"


@functools.cache
def _colormap(name: str) -> matplotlib.colors.Colormap:
    return matplotlib.colormaps[name].with_extremes(bad=NOT_A_NUMBER_COLOUR)


def _coloured(shares: NDArray[np.floating], colours: str) -> Image.Image:
    return Image.fromarray(_colormap(colours)(shares, bytes=True)).convert("RGB")


def _fitted(image: Image.Image, side: int) -> Image.Image:
    """Enlarged without smoothing, so that each value stays a visible square."""
    enlarging = max(image.size) <= side
    resampling = Image.Resampling.NEAREST if enlarging else Image.Resampling.BOX
    return image.resize((side, side), resampling)
