"""The shapes in COCO, YOLO, Pascal VOC and LabelMe files, which supervision turns into masks."""

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import yaml

from ...schemas.errors import import_extra, unreadable_as
from .listing import SourceFile
from .pictures import check_size

ANNOTATION_SUFFIXES = (".json", ".xml", ".txt")
_LEAST_POLYGON_VALUES = 6
"""A YOLO box has four numbers, and perhaps a confidence."""


class Shape(NamedTuple):
    """One annotation of one image."""

    category: str
    outline: Any
    """As COCO's `segmentation`: polygons, or a run-length code. It is empty for a box or a
    keypoint, which says where a lesion is but not which pixels it has."""
    size: tuple[Any, Any] | None
    """The width and height of the picture that it was drawn on, each empty if its file does not
    say. None where the coordinates are fractions of those."""

    def mask(self, width: int, height: int) -> np.ndarray:
        """Bool, true inside the shape. It has the image's size, unless its file states another."""
        coco = import_extra("supervision.dataset.formats.coco", "annotations")
        with unreadable_as("not a valid shape"):
            outline = self.outline
            if self.size:
                width, height = int(self.size[0] or 0) or width, int(self.size[1] or 0) or height
            else:
                outline = [(np.reshape(outline, (-1, 2)) * (width, height)).tolist()]
            check_size(width, height)
            return coco.coco_annotations_to_masks([{"segmentation": outline}], (width, height))[0]


def yolo_settings(files: Iterable[SourceFile]) -> dict[str, Any]:
    """The first YAML file that has `names`, or else the names in `classes.txt`."""
    settings = {}
    for file in files:
        with contextlib.suppress(ValueError, TypeError, yaml.YAMLError):
            if file.name.endswith("classes.txt"):
                settings = {"names": file.read().decode("utf-8-sig").splitlines()}
            if file.name.endswith((".yaml", ".yml")) and "names" in yaml.safe_load(file.read()):
                return yaml.safe_load(file.read())
    return settings


def read_shapes(file: SourceFile, yolo: Mapping[str, Any]) -> dict[str, list[Shape]]:
    """The shapes of each image, by the name that a COCO file gives it, or else under ""."""
    with unreadable_as("no COCO, YOLO, VOC or LabelMe file that can be read"):
        if file.name.lower().endswith(".txt"):
            return {"": list(_yolo(file.read().decode("utf-8-sig"), yolo))}
        if file.name.lower().endswith(".xml"):
            xml = import_extra("defusedxml.ElementTree", "annotations")
            return {"": list(_voc(xml.fromstring(file.read())))}
        content = json.loads(file.read())
        return {"": list(_labelme(content))} if "shapes" in content else _coco(content)


def _coco(content: dict[str, Any]) -> dict[str, list[Shape]]:
    """An image that is listed twice gets the shapes of both entries."""
    categories = {each["id"]: str(each["name"]) for each in content["categories"]}
    images = {each["id"]: each for each in content["images"]}
    shapes: dict[str, list[Shape]] = {each["file_name"]: [] for each in images.values()}
    for each in content["annotations"]:
        image, category = images[each["image_id"]], categories[each["category_id"]]
        size = image.get("width"), image.get("height")
        shapes[image["file_name"]].append(Shape(category, each.get("segmentation"), size))
    return shapes


def _yolo(text: str, settings: Mapping[str, Any]) -> Iterator[Shape]:
    for line in filter(str.strip, text.splitlines()):
        number, *values = map(float, line.split())
        name = settings["names"][int(number)] if settings else int(number)
        is_polygon = len(values) >= _LEAST_POLYGON_VALUES and "kpt_shape" not in settings
        # An odd value at the end is a confidence.
        yield Shape(str(name).strip(), values[: len(values) // 2 * 2] if is_polygon else [], None)


def _labelme(content: dict[str, Any]) -> Iterator[Shape]:
    size = content.get("imageWidth"), content.get("imageHeight")
    for each in content["shapes"]:
        is_polygon = each.get("shape_type") in (None, "polygon")
        yield Shape(str(each["label"]), [each["points"]] if is_polygon else [], size)


def _voc(root: Any) -> Iterator[Shape]:
    size = root.find("size").findtext("width"), root.find("size").findtext("height")
    for each in root.findall("object"):
        # VOC counts pixels from 1.
        polygons = [[float(value.text) - 1 for value in own] for own in each.findall("polygon")]
        yield Shape(each.findtext("name").strip(), polygons, size)
