"""How a FiftyOne dataset opens: its classes, evaluations, saved views, sidebar and colours."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...schemas.columns import Column
from ..card.drawing import OUTLINE_COLOUR
from ..card.panels import mask_names
from .fields import (
    CLASS_EVALUATION,
    ERROR_FIELD,
    FIFTYONE_FIELDS,
    GROUP_ROWS_FIELD,
    MASK_EVALUATION,
    PREDICTED_MASK_FIELD,
    PREDICTION_PREFIXES,
    SLICES_FIELD,
    field_name,
)

if TYPE_CHECKING:
    import fiftyone

INSIDE_MASK = 255
PREDICTED_COLOUR = "#00b8ff"

_METADATA = ("size_bytes", "mime_type", "width", "height", "num_channels")
_PICTURE_GROUPS = {
    "metadata": [f"metadata.{name}" for name in _METADATA],
    "primitives": ["id", "filepath", "created_at", "last_modified_at"],
}


def arrange(dataset: "fiftyone.Dataset", columns: Sequence[Column]) -> None:
    masks = [*map(field_name, mask_names(columns)), PREDICTED_MASK_FIELD]
    masks = [name for name in masks if dataset.has_field(name)]
    dataset.mask_targets = {name: {0: "background", INSIDE_MASK: "lesion"} for name in masks}
    dataset.classes = {field_name(each.name): list(each.labels) for each in columns if each.labels}
    _evaluate(dataset)
    _save_views(dataset)
    _set_appearance(dataset, masks)
    dataset.save()


def _evaluate(dataset: "fiftyone.Dataset") -> None:
    """Run FiftyOne's own evaluations, which its Model Evaluation panel then shows."""
    images = dataset.select_group_slices(dataset.default_group_slice)
    if dataset.has_field("correct"):
        images.evaluate_classifications(
            "predicted", gt_field="label", eval_key=CLASS_EVALUATION, progress=False
        )
    if dataset.has_field(PREDICTED_MASK_FIELD):
        # Its per-sample Dice is left out: it counts the background, and all samples before.
        images.evaluate_segmentations(
            PREDICTED_MASK_FIELD,
            gt_field="mask",
            eval_key=MASK_EVALUATION,
            mask_targets=dataset.mask_targets["mask"],
            progress=False,
        )


def _save_views(dataset: "fiftyone.Dataset") -> None:
    from fiftyone import ViewField

    shared = dataset.match(ViewField(GROUP_ROWS_FIELD) > 1)
    dataset.save_view("Shared groups", shared.sort_by([(GROUP_ROWS_FIELD, -1), ("group", 1)]))
    dataset.save_view("One tile per group", dataset.group_by("group"))
    if dataset.has_field("duplicate_group"):
        copies = dataset.match(ViewField("duplicate_count") > 0)
        order = [("label_conflict", -1), ("duplicate_count", -1), ("duplicate_group", 1)]
        present = [(name, direction) for name, direction in order if dataset.has_field(name)]
        dataset.save_view("Duplicates", copies.sort_by(present))
    if dataset.has_field(ERROR_FIELD):
        dataset.save_view("Largest errors", dataset.sort_by(ERROR_FIELD, reverse=True))
    if dataset.has_field("correct"):
        wrong = dataset.match(~ViewField("correct"))
        dataset.save_view("Mistakes", wrong.sort_by("predicted.confidence", reverse=True))


def _set_appearance(dataset: "fiftyone.Dataset", masks: Sequence[str]) -> None:
    import fiftyone as fo

    schema = dataset.get_field_schema()
    own = [name for name in schema if name not in (*FIFTYONE_FIELDS, SLICES_FIELD)]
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
    # The App hides masks unless they are named here.
    config.active_fields = fo.core.odm.dataset.ActiveFields(paths=labels, exclude=False)
    colours = dict.fromkeys(["label", *masks], OUTLINE_COLOUR)
    colours |= dict.fromkeys(["predicted", PREDICTED_MASK_FIELD], PREDICTED_COLOUR)
    fields = [{"path": name, "fieldColor": colours[name]} for name in labels if name in colours]
    config.color_scheme = fo.ColorScheme(opacity=0.45, fields=fields)
