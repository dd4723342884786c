"""Following each breast from its nipple back to where it joins the body.

Every patch of tissue in a slice continues the patch that it overlaps in the slice before. Lengths
are shares of the volume's depth, so that the rules need no voxel size.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from .section import CHEST, WATER, Codes, Section, bounding_box

MAX_PATCHES = 12
LOBE_DEPTH = 0.1
"""Two patches that stay apart for longer are two bodies, and not two bumps of one."""
TIP_DEPTH = 0.25
"""Within this distance of its tip, a breast may widen at any rate."""
MAX_GROWTH = 0.15
CHEST_MARGIN = 0.03
MAX_EDGE_CONTACT = 0.5
MIN_SECOND_BREAST = 0.2


@dataclass(eq=False)
class _Track:
    start: int
    sections: list[Section] = field(default_factory=list)
    areas: list[int] = field(default_factory=list)
    across: float = 0.0
    """The x of its centre in its latest slice."""


def find_breasts(
    slices: Iterable[tuple[int, Codes]], depth: int, pixel_size: tuple[float, float]
) -> list[list[Section]]:
    """The sections of the volume's one or two breasts, in order along x, each from its tip."""
    tracks: list[_Track] = []
    # None stands for a patch of the body, which no track continues.
    before: dict[int, _Track | None] = {}
    patches_before = np.zeros((0, 0), dtype=np.int32)
    for position, (index, codes) in enumerate(slices):
        patches, boxes = _patches(codes != WATER)
        extents = [(y.stop - y.start) * (x.stop - x.start) for y, x in boxes]
        now: dict[int, _Track | None] = {}
        for number in np.argsort(np.negative(extents), kind="stable")[:MAX_PATCHES].tolist():
            box = boxes[number]
            mask = patches[box] == number + 1
            area = int(np.count_nonzero(mask))
            overlaps = np.bincount(patches_before[box][mask]) if before else np.zeros(0)
            met = [before[each] for each in np.flatnonzero(overlaps).tolist() if each in before]
            parents = [track for track in met if track and track not in now.values()]
            parents.sort(key=lambda track: -track.areas[-1])
            track = parents[0] if parents else _Track(position)
            crop = codes[box] * mask
            is_clean = not (crop == CHEST).any() and not _is_cut(mask, box, codes.shape)
            if None in met or (parents and _joins_body(parents, area, is_clean, depth)):
                for parent in parents:
                    del parent.sections[-max(1, round(CHEST_MARGIN * depth)) :]
                now[number + 1] = None
                continue
            if not parents:
                tracks.append(track)
            track.areas.append(area)
            track.across = (box[1].start + box[1].stop) / 2
            if is_clean:
                track.sections.append(Section(index, crop, pixel_size))
            now[number + 1] = track
        before, patches_before = now, patches
    return [track.sections for track in sorted(_breasts(tracks), key=lambda track: track.across)]


def _patches(tissue: np.ndarray) -> tuple[np.ndarray, list[tuple[slice, ...]]]:
    """Number the connected patches from 1, and give the box of each."""
    patches = np.zeros(tissue.shape, dtype=np.int32)
    if not (box := bounding_box(tissue)):
        return patches, []
    patches[box], count = ndimage.label(tissue[box], structure=np.ones((3, 3)))
    return patches, [box] if count == 1 else ndimage.find_objects(patches)


def _is_cut(mask: np.ndarray, box: tuple[slice, ...], shape: tuple[int, ...]) -> bool:
    """Whether the patch runs out of the image, rather than just touching its edge."""
    sides = ((mask, box[0], shape[0]), (mask.T, box[1], shape[1]))
    edges = [lines[0] for lines, span, _ in sides if span.start == 0]
    edges += [lines[-1] for lines, span, length in sides if span.stop == length]
    return any(line.mean() > MAX_EDGE_CONTACT for line in edges)


def _joins_body(parents: list[_Track], area: int, is_clean: bool, depth: int) -> bool:
    areas = parents[0].areas
    bodies = (other for other in parents[1:] if len(other.areas) >= LOBE_DEPTH * depth)
    if any(other.areas[-1] > MAX_GROWTH * areas[-1] for other in bodies):
        return True
    # A cone's area grows by 2/n from its nth slice to the next, which matters for thick slices.
    spreads = area > areas[-1] * (1 + max(MAX_GROWTH, 4 / len(areas)))
    return len(areas) >= TIP_DEPTH * depth and (spreads or not is_clean)


def _breasts(tracks: list[_Track]) -> list[_Track]:
    """The largest track, and a second of similar size beside it. A belly or an arm is neither."""
    tracks = sorted((each for each in tracks if each.sections), key=lambda each: -sum(each.areas))

    def is_beside(other: _Track, first: _Track) -> bool:
        is_large = sum(other.areas) >= MIN_SECOND_BREAST * sum(first.areas)
        is_long = len(other.areas) >= 2 * MIN_SECOND_BREAST * len(first.areas)
        return is_large and is_long and other.start < first.start + len(first.areas)

    return tracks[:1] + [other for other in tracks[1:] if is_beside(other, tracks[0])][:1]
