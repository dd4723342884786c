"""Classes and lesion outlines from the COCO and YOLO files that annotation tools export."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import yaml
from PIL import Image, ImageDraw

from ...schemas.errors import InputError
from ..splits.scan_names import without_suffix
from .entries import Entry, Outline
from .omissions import Omission

_COCO_FILE = re.compile(r"(coco|annotations|instances\w*)\.json$", re.IGNORECASE)
_YOLO_CLASSES = "data.yaml"
_BOX_NUMBERS = 4


class _Lesion(NamedTuple):
    label: str
    outlines: tuple[Outline, ...] | None
    """Empty for a bare box, and None for a run-length code, which is not read."""


def annotated_entries(
    images: Sequence[str], files: Sequence[str], read: Callable[[str], bytes], no_lesion: str | None
) -> tuple[list[Entry], list[Omission]]:
    """The images that such files describe. With a single category they have no classes.

    `no_lesion` is the class of an image without annotations.
    """
    lesions: dict[str, list[_Lesion]] = {}
    for name in files:
        try:
            if _COCO_FILE.search(name):
                lesions |= _coco(json.loads(read(name)), posixpath.dirname(name))
            elif posixpath.basename(name) == _YOLO_CLASSES:
                lesions |= _yolo(yaml.safe_load(read(name))["names"], images, set(files), read)
        except (ValueError, LookupError, TypeError, ZeroDivisionError, yaml.YAMLError) as error:
            raise InputError(f"The annotations in {name!r} cannot be read ({error!r}).") from error
    has_classes = no_lesion or len({each.label for found in lesions.values() for each in found}) > 1
    entries, omissions = [], []
    for name in images:
        if name not in lesions:
            continue
        labels = {each.label for each in lesions[name]} or set(filter(None, [no_lesion]))
        if any(each.outlines is None for each in lesions[name]):
            remedy = "Export the annotations as polygons, or as PNG masks."
            omissions.append(
                Omission(name, "unreadable mask", "its mask is a run-length code", remedy)
            )
        elif has_classes and len(labels) != 1:
            remedy = 'Name its class in the recipe: mask_classes = {"#000000" = "normal"}.'
            problem = "its lesions differ in class" if labels else "it has no annotation"
            omissions.append(Omission(name, "no class", problem, "" if labels else remedy))
        else:
            outlines = tuple(outline for each in lesions[name] for outline in each.outlines or ())
            entries.append(Entry(name, labels.pop() if has_classes else None, outlines=outlines))
    return entries, omissions


def filled(outlines: Sequence[Outline], height: int, width: int) -> np.ndarray:
    """Bool (height, width), true inside any of the outlines."""
    canvas = Image.new("1", (width, height))
    for outline in outlines:
        # Annotations count from a pixel's corner, and Pillow from its centre.
        corners = np.reshape(outline, (-1, 2)).clip(-1, 2) * (width, height) - 0.5
        ImageDraw.Draw(canvas).polygon(np.rint(corners).ravel().tolist(), fill=1)
    return np.array(canvas)


def _coco(content: dict[str, Any], folder: str) -> dict[str, list[_Lesion]]:
    labels = {each["id"]: str(each["name"]) for each in content["categories"]}
    images = {each["id"]: each for each in content["images"]}
    lesions = defaultdict(list)
    for each in content["annotations"]:
        image, shapes = images[each["image_id"]], each.get("segmentation") or []
        size = (image["width"], image["height"])
        outlines = None if isinstance(shapes, dict) else tuple(_outlines(shapes, size))
        lesions[image["id"]].append(_Lesion(labels[each["category_id"]], outlines))
    return {
        posixpath.join(folder, image["file_name"]): lesions[key] for key, image in images.items()
    }


def _yolo(
    labels: Any, images: Sequence[str], files: set[str], read: Callable[[str], bytes]
) -> dict[str, list[_Lesion]]:
    lesions = {}
    for image in images:
        name = re.sub(r"(?<![^/])images/", "labels/", without_suffix(image)) + ".txt"
        if name in files:
            lines = [line.split() for line in read(name).splitlines() if line.strip()]
            lesions[image] = [
                _Lesion(str(labels[int(first)]), tuple(_outlines([numbers], (1, 1))))
                for first, *numbers in lines
            ]
    return lesions


def _outlines(shapes: Sequence[Sequence[Any]], size: tuple[float, float]) -> Iterator[Outline]:
    for numbers in shapes:
        if len(numbers) > _BOX_NUMBERS:
            corners = np.asarray_chkfinite([float(each) for each in numbers]).reshape(-1, 2)
            yield tuple((corners * (1 / size[0], 1 / size[1])).ravel().tolist())
