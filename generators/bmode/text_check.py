"""The private picture that shows where in the frame a collection has text."""

import io
from collections.abc import Callable, Iterator

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from ..source_kind import ParallelMap
from ..sources.groups import group_by
from ..sources.table import Assignment, Table

SUFFIX = ".text-check.png"
MOST_SITES = 8
"""More sites than this are shown together."""
_GRID = 64
_LEAST_STEP = 72
"""In grey levels over two pixels. Speckle is smooth along a row, and a letter's strokes are not."""
_TILE, _COLUMNS, _ROWS = 512, 4, 3


def text_marks(grey: np.ndarray) -> bytes:
    """One bit for each cell of a grid over the image: whether it has sharp rises and falls."""
    steps = grey[:, 2:].astype(np.int16) - grey[:, :-2]
    cells = np.zeros((2, _GRID, _GRID), bool)
    for found, edges in zip(cells, (steps >= _LEAST_STEP, steps <= -_LEAST_STEP), strict=True):
        rows, columns = np.divmod(np.flatnonzero(edges), max(edges.shape[1], 1))
        found[rows * _GRID // grey.shape[0], (columns + 1) * _GRID // grey.shape[1]] = True
    return np.packbits(cells.all(axis=0)).tobytes()


def text_check_files(
    scans: Table, read: Callable[[Assignment], np.ndarray], each: ParallelMap
) -> dict[str, bytes]:
    """The picture by its suffix, unless all the images are public."""
    private = sorted((e for e in scans if not e.item.data.collection), key=lambda e: e.name)
    sites = group_by(private, lambda line: line.source.site or "All")
    sites = sites if len(sites) <= MOST_SITES else {"All": private}
    return {SUFFIX: each(lambda own: _png(own, read), [sites], "Drawing text")[0]} if sites else {}


def _png(sites: dict[str, list[Assignment]], read: Callable[[Assignment], np.ndarray]) -> bytes:
    """For each site, the share of its images that have marks in each place, and a few images."""
    page = Image.new("RGB", (_COLUMNS * _TILE, len(sites) * _ROWS * _TILE), "navy")
    for number, (site, lines) in enumerate(sites.items()):
        bits = np.frombuffer(b"".join(line.item.data.text_marks for line in lines), np.uint8)
        marks = np.unpackbits(bits).view(bool).reshape(-1, _GRID, _GRID)
        # The root keeps a mark in one image of thousands visible.
        levels = Image.fromarray((255 * marks.mean(axis=0) ** 0.125).astype(np.uint8))
        shares = ImageOps.colorize(levels, "black", "yellow", "red", midpoint=160)
        tiles = {f"{site}, {len(lines):,} images. Marks in few: red. In all: yellow.": shares}
        for line in _with_most_text(lines, marks):
            tiles[line.file_and_part] = Image.fromarray(read(line))
        for place, (title, tile) in enumerate(tiles.items(), number * _COLUMNS * _ROWS):
            x, y = place % _COLUMNS * _TILE, place // _COLUMNS * _TILE
            page.paste(tile.resize((_TILE - 8, _TILE - 32)), (x + 4, y + 28))
            ImageDraw.Draw(page).text((x + 4, y + 6), title[-64:], font_size=15)
    buffer = io.BytesIO()
    page.save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


def _with_most_text(lines: Table, marks: np.ndarray) -> Iterator[Assignment]:
    """Pick images one by one, each with the most text in places that no earlier pick has any."""
    # Words run across several cells, and most callipers do not.
    words = marks[..., :-2] & marks[..., 1:-1] & marks[..., 2:]
    left = list(range(len(lines)))
    for _ in left[: _COLUMNS * _ROWS - 1]:
        worst = left.pop(words.sum(axis=(1, 2))[left].argmax())
        words &= ~words[worst]
        yield lines[worst]
