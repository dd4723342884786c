"""The poses in which augmentation leaves a scan: mirrored, turned, zoomed and shifted."""

import cmath
import functools
import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from ..readers.pictures import resize
from .scan_texture import View, correlation

PATCH = 16
"""The side of the coarse patch that stands for an image in the search."""
WORDS = PATCH**2 // 64
ANGLES_DEG = (0, -9, 9, -18, 18, -27, 27, -36, 36)
"""Two copies that are each turned by up to 20 degrees can lie 40 degrees apart."""
ZOOMS = (1, 1.1, 1.21, 1.33)
"""About 1.2 fills the corners of a turned frame, and 1.33 undoes a crop to 75%."""
ANGLE_STEP_DEG = 3.0
ZOOM_STEP = 1.05
MAX_STEPS = 4
LEAST_TO_REFINE = 0.13
"""Most unrelated scans score less, and a copy in a slightly wrong pose scores more."""
# Patches take the nearest pixels of a coarse texture that is enlarged so many times.
_ENLARGEMENT = 3
_ROWS, _COLUMNS = np.indices((PATCH, PATCH)).reshape(2, -1) - (PATCH - 1) / 2
"""The points of a patch, about its middle."""


class Pose(NamedTuple):
    """A turn and a zoom about the centre, and then one of the eight symmetries of a square."""

    angle_deg: float = 0
    zoom: float = 1
    quarter_turns: int = 0
    is_mirrored: bool = False

    def axes(self, pixel_aspect: float) -> list[complex]:
        """A step down and a step to the right in the posed view, as x + iy in the view itself."""
        turn = cmath.rect(1 / self.zoom, math.radians(self.angle_deg))
        steps = (step * 1j**self.quarter_turns for step in (1j, -1 if self.is_mirrored else 1))
        # The copy was turned before it was stretched to a square.
        turned = (complex(step.real * pixel_aspect, step.imag) * turn for step in steps)
        return [complex(step.real / pixel_aspect, step.imag) for step in turned]


class Search:
    """The poses and shifts of one view that compete for one list of suspects."""

    def __init__(self, view: int, reaches: dict[Pose, int]) -> None:
        """`reaches` holds the largest shift of each pose, in coarse pixels."""
        self.view, self._reaches = view, reaches
        self.poses = [pose for pose, reach in reaches.items() for _ in range((2 * reach + 1) ** 2)]
        """The pose of each patch."""
        shifts = (np.ndindex(2 * reach + 1, 2 * reach + 1) for reach in reaches.values())
        self._patches = np.array([(at, *shift) for at, own in enumerate(shifts) for shift in own])
        """The number of each patch's pose, and its steps down and right from that pose's first."""

    def codes(self, views: tuple[View, View], sign: int = 1) -> np.ndarray:
        """A bit for each point of each patch, set where it has this sign: (WORDS, patches)."""
        view, reaches = views[self.view], np.array(list(self._reaches.values()))[:, None]
        height, width = (_ENLARGEMENT * length for length in view.coarse.shape)
        axes = np.array([pose.axes(view.pixel_aspect) for pose in self._reaches])
        places = _ROWS * axes[:, :1] + _COLUMNS * axes[:, 1:]
        # A blank margin holds every shift of a point that lies outside the view.
        margin = _ENLARGEMENT * 2 * reaches.max() + 1
        is_set = np.pad(sign * resize(view.coarse, height, width) >= 1, margin)
        top = np.floor(height / 2 + _ENLARGEMENT * (places.imag - reaches)).clip(-margin, height)
        left = np.floor(width / 2 + _ENLARGEMENT * (places.real - reaches)).clip(-margin, width)
        # Flat indices, of each pose's first patch and then of all, are the fastest to look up.
        (pose, down, right), stride = self._patches.T, is_set.shape[1]
        points = ((top + margin) * stride + left + margin).astype(int)[pose]
        points += _ENLARGEMENT * (down * stride + right)[:, None]
        return np.packbits(is_set.take(points), axis=1, bitorder="little").view("<u8").T.copy()


def _posed_reaches(zooms: tuple[float, ...]) -> dict[Pose, int]:
    """Every pose but the upright ones. Those that are common get the most shifts."""
    reaches = {}
    for fields in itertools.product(ANGLES_DEG, zooms, range(4), (False, True)):
        pose = Pose(*fields)
        if abs(pose.angle_deg) < 20 and pose != Pose(zoom=pose.zoom):
            reaches[pose] = 1 if pose.quarter_turns else 2
        elif pose.angle_deg and pose.zoom == 1:
            reaches[pose] = 0
    return reaches | {Pose(is_mirrored=True): 4}


CENTRES = [Search(view, {Pose(): 0}) for view in (0, 1)]
SEARCHES = [
    Search(0, {Pose(zoom=zoom): 4 for zoom in ZOOMS}),
    Search(1, {Pose(zoom=zoom): 3 for zoom in ZOOMS[:3]} | {Pose(): 8}),
    Search(0, _posed_reaches(ZOOMS[:3])),
    Search(1, _posed_reaches(ZOOMS[:1])),
]
"""Upright poses have lists of their own, since among many poses chance alone reaches further.
View 0 is the stretched one, and view 1 is to scale."""


def is_match(view: View, pose: Pose, other: View, threshold: float) -> bool:
    """Whether the fine textures reach the threshold, climbing from this pose in angle and zoom."""

    @functools.cache
    def score(turns: int, zooms: int) -> float:
        angle, zoom = pose.angle_deg + turns * ANGLE_STEP_DEG, pose.zoom * ZOOM_STEP**zooms
        posed = _posed(view, pose._replace(angle_deg=angle, zoom=zoom))
        # Enlarging a view adds pixels to the overlap, but no evidence.
        return correlation(posed, other.fine) / max(zoom, 1)

    best = (0, 0)
    for _ in range(MAX_STEPS):
        # The least score applies before the division by the zoom.
        if not LEAST_TO_REFINE / pose.zoom <= score(*best) < threshold:
            break
        steps = [(best[0] + a, best[1] + b) for a, b in ((0, 0), (-1, 0), (1, 0), (0, -1), (0, 1))]
        best = max(steps, key=lambda step: score(*step))
    return score(*best) >= threshold


def _posed(view: View, pose: Pose) -> np.ndarray:
    if pose == Pose():
        return view.fine
    axes, lengths = np.array(pose.axes(view.pixel_aspect)), np.array(view.fine.shape)
    matrix = np.array([axes.imag, axes.real])
    shape = np.rint(np.roll(lengths, pose.quarter_turns) * pose.zoom).astype(int)
    offset = (lengths - 1 - (matrix * (shape - 1)).sum(axis=1)) / 2
    return ndimage.affine_transform(view.fine, matrix, offset, tuple(shape), order=1)
