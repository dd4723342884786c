"""A volume's labels and surface, and the orientation that its skin shows.

Skin covers a breast everywhere but at the chest, so its outward normals add up to a vector that
points away from the chest. Headers often lose the orientation; the skin does not.
"""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np

from ...schemas.errors import InputError
from ..readers.masks import distinct_values
from .volume import Orientation, Volume

MIN_OPEN_SHARE = 0.5
MIN_LEAD_OVER_OTHER_AXES = 2


class Surface:
    """What one pass over a volume shows."""

    def __init__(self, volume: Volume, water_labels: Collection[int]) -> None:
        self.labels: set[int] = set()
        """Every label that the volume holds."""
        self.faces: dict[int, np.ndarray] = defaultdict(lambda: np.zeros((3, 2)))
        """How many voxels of a label touch water, by axis, and before or after them."""
        rows, columns = (np.zeros((len(volume.values), n), "u2") for n in volume.values.shape[1:])
        previous = None
        for index, plane in volume.slices(Orientation((0, 1, 2))):
            tissue = np.all([plane != label for label in water_labels], axis=0)
            self.labels.update(distinct_values(plane).tolist())
            if previous:
                self._count(0, (previous[0], plane), (previous[1], tissue))
            self._count(1, (plane[:-1], plane[1:]), (tissue[:-1], tissue[1:]))
            self._count(2, (plane[:, :-1], plane[:, 1:]), (tissue[:, :-1], tissue[:, 1:]))
            rows[index], columns[index] = (tissue.sum(axis, np.uint16) for axis in (1, 0))
            previous = plane, tissue
        self.profiles = rows.sum(1), rows.sum(0), columns.sum(0)
        """For each axis, the voxels of tissue at each index."""
        half = np.sum(list(self.faces.values())) / 2
        self.covering_label = next((e for e, own in self.faces.items() if own.sum() > half), None)
        """The label that makes up most of the surface, as skin does, if any does."""

    def _count(self, axis: int, labels: tuple[Any, Any], is_tissue: tuple[Any, Any]) -> None:
        """Count the faces between tissue and water in two arrays of neighbours along `axis`."""
        for side, own in ((0, 1), (1, 0)):
            exposed = labels[own][is_tissue[own] > is_tissue[side]]
            for label, number in zip(*np.unique_counts(exposed), strict=True):
                self.faces[int(label)][axis, side] += number


def orient(volume: Volume, surface: Surface, table: dict, coronal_axis: int | None) -> Orientation:
    """Orient by the recipe's axis, else by the skin if it leaves no doubt, else by the header."""
    if volume.is_image or not surface.profiles[0].any():
        return Orientation(tuple(sorted(range(3), key=lambda axis: volume.values.shape[axis] > 1)))
    of_skin = (own for label, own in surface.faces.items() if table[label] == "skin")
    skin = sum(of_skin, np.zeros((3, 2)))
    outward = skin[:, 1] - skin[:, 0]
    is_open = np.abs(outward) > MIN_OPEN_SHARE * skin.sum(axis=1)
    area = np.abs(outward) / (volume.voxel_size_mm or 1)
    second, best = np.argsort(area)[1:].tolist()

    stated = volume.orientation
    if coronal_axis is not None:
        axis = coronal_axis
    elif is_open[best] and area[best] > MIN_LEAD_OVER_OTHER_AXES * area[second]:
        axis = best
    elif stated:
        axis = stated.axes[0]
    else:
        raise InputError(
            f"{volume.name} has no header, and its skin does not show where the chest is. "
            "Set coronal_axis in a recipe."
        )

    if not stated or stated.axes[0] != axis:
        profile = surface.profiles[axis]
        front, back = np.array_split(profile[profile > 0], 2)
        others = (other for other in range(3) if other != axis)
        is_wider_first = bool(front[: back.size].sum() > back.sum())
        stated = Orientation((axis, *others), (is_wider_first, False, False))
    backwards = outward[axis] > 0 if is_open[axis] else stated.backwards[0]
    return Orientation(stated.axes, (bool(backwards), *stated.backwards[1:]))
