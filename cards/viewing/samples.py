"""Rows as a FiftyOne dataset: one sample to a row, with its panels side by side."""

import re
import uuid
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from ...schemas.errors import import_extra
from ...schemas.progress import Progress
from .fields import (
    ERROR_FIELD,
    FIFTYONE_FIELDS,
    GROUP_ROWS_FIELD,
    PREDICTION_PREFIXES,
    Label,
    prediction_fields,
    row_fields,
)
from .selection import Selection
from .strip import OUTLINE_COLOUR

if TYPE_CHECKING:
    import fiftyone

_METADATA = ("size_bytes", "mime_type", "width", "height", "num_channels")
_PICTURE_GROUPS = {
    "metadata": [f"metadata.{name}" for name in _METADATA],
    "primitives": ["id", "filepath", "created_at", "last_modified_at"],
}


def to_fiftyone(
    selection: Selection, pictures: Path | str, progress: Progress | None = None
) -> "fiftyone.Dataset":
    """A new dataset in FiftyOne's database, under a new name, with its files below `pictures`."""
    fo = import_extra("fiftyone", "view")
    readable = re.sub(r"[^A-Za-z0-9]+", "-", selection.dataset.name)[:60].strip("-")
    name = f"{readable or 'sonoset'}-{uuid.uuid4().hex[:8]}"
    folder = Path(pictures).absolute() / name
    folder.mkdir(parents=True)
    dataset = fo.Dataset(name)
    try:
        dataset.add_samples(_samples(selection, folder, progress or Progress()), progress=False)
        _save_views(dataset)
        _set_appearance(dataset)
    except BaseException:
        dataset.delete()
        raise
    return dataset


def _samples(selection: Selection, folder: Path, progress: Progress) -> Iterator["fiftyone.Sample"]:
    import fiftyone as fo

    progress.start("Drawing rows", len(selection))
    for index, shown in enumerate(selection):
        path, picture = folder / f"{index:06d}.png", shown.strip.picture
        picture.save(path, compress_level=1)
        fields = row_fields(selection.dataset, shown) | prediction_fields(selection.dataset, shown)
        for name, value in fields.items():
            if isinstance(value, Label):
                fields[name] = fo.Classification(label=value.name, confidence=value.confidence)
        if shown.strip.outline.any():
            fields["outline"] = fo.Segmentation(mask=shown.strip.outline.astype(np.uint8))
        metadata = fo.ImageMetadata(width=picture.width, height=picture.height, num_channels=3)
        sample = fo.Sample(filepath=str(path), metadata=metadata)
        sample.update_fields({name: value for name, value in fields.items() if value is not None})
        yield sample
        progress.advance()


def _save_views(dataset: "fiftyone.Dataset") -> None:
    from fiftyone import ViewField

    groups = dataset.values("group")
    sizes = Counter(groups)
    dataset.set_values(GROUP_ROWS_FIELD, [sizes[group] for group in groups], progress=False)
    shared = dataset.match(ViewField(GROUP_ROWS_FIELD) > 1)
    dataset.save_view("Shared groups", shared.sort_by([(GROUP_ROWS_FIELD, -1), ("group", 1)]))
    dataset.save_view("One tile per group", dataset.group_by("group"))
    if dataset.has_field("duplicate_group"):
        copies = dataset.match(ViewField("duplicate_count") > 0)
        order = [("label_conflict", -1), ("duplicate_count", -1), ("duplicate_group", 1)]
        dataset.save_view("Duplicates", copies.sort_by(order))
    if dataset.has_field(ERROR_FIELD):
        dataset.save_view("Largest errors", dataset.sort_by(ERROR_FIELD, reverse=True))
    if dataset.has_field("correct"):
        wrong = dataset.match(~ViewField("correct"))
        dataset.save_view("Mistakes", wrong.sort_by("predicted.confidence", reverse=True))


def _set_appearance(dataset: "fiftyone.Dataset") -> None:
    import fiftyone as fo

    schema = dataset.get_field_schema()
    own = [name for name in schema if name not in FIFTYONE_FIELDS]
    labels = [name for name in own if isinstance(schema[name], fo.EmbeddedDocumentField)]
    answers = [name for name in own if name.startswith(PREDICTION_PREFIXES)]
    groups = {
        "tags": ["tags", "_label_tags"],
        "labels": labels,
        "prediction": answers,
        "row": [name for name in own if name not in labels + answers],
    }
    config = dataset.app_config
    config.sidebar_groups = [
        fo.SidebarGroupDocument(name=name, paths=paths) for name, paths in groups.items() if paths
    ] + [
        fo.SidebarGroupDocument(name=name, paths=paths, expanded=False)
        for name, paths in _PICTURE_GROUPS.items()
    ]
    # Masks are hidden unless asked for.
    config.active_fields = fo.core.odm.dataset.ActiveFields(paths=labels, exclude=False)
    outline = {"path": "outline", "fieldColor": OUTLINE_COLOUR}
    config.color_scheme = fo.ColorScheme(opacity=1.0, fields=[outline] * ("outline" in labels))
    dataset.save()
