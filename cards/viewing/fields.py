"""The values of a row and its prediction that one can filter and sort by."""

import math
import re
from typing import Any, NamedTuple

import numpy as np

from ..dataset import StoredDataset
from .selection import Shown

ERROR_FIELD = "error_m_s"
GROUP_ROWS_FIELD = "group_rows"
PREDICTION_PREFIXES = (ERROR_FIELD, "correct", "probability_", "score_")
FIFTYONE_FIELDS = {"id", "filepath", "tags", "metadata", "created_at", "last_modified_at", "frames"}

# A stranger's column called filepath must not choose the file that is shown.
_TAKEN = {
    *FIFTYONE_FIELDS,
    "split",
    "outline",
    "predicted",
    "correct",
    ERROR_FIELD,
    GROUP_ROWS_FIELD,
}


class Label(NamedTuple):
    name: str
    confidence: float | None = None


def field_name(column: str) -> str:
    name = re.sub(r"\W", "_", column)
    return name if name[:1].isalpha() and name not in _TAKEN else f"row_{name}"


def row_fields(dataset: StoredDataset, shown: Shown) -> dict[str, Any]:
    """Every column that holds one value, by its field's name."""
    fields: dict[str, Any] = {"split": shown.split}
    for column in dataset.manifest.columns:
        if not column.shape and column.dtype != "image":
            value = shown.row[column.name]
            if column.dtype == "label" and value is not None:
                value = Label(column.labels[value])
            fields[field_name(column.name)] = value
    return fields


def prediction_fields(dataset: StoredDataset, shown: Shown) -> dict[str, Any]:
    """The answer, how wrong it is, and the model's own scores."""
    if (prediction := shown.prediction) is None:
        return {}
    fields: dict[str, Any] = {}
    if prediction.sound_speed is not None:
        errors = np.abs(prediction.sound_speed - shown.row["sound_speed"])
        fields[ERROR_FIELD] = float(errors[dataset.acquisition.region.mask()].mean())
    elif prediction.label is not None:
        confidence = prediction.probabilities.get(prediction.label)
        fields["predicted"] = Label(prediction.label, confidence)
        fields["correct"] = prediction.label == row_fields(dataset, shown)["label"].name
    named = {"probability": prediction.probabilities, "score": prediction.scores}
    for prefix, numbers in named.items():
        for name, number in numbers.items():
            # The App sorts a missing value last, and NaN among the numbers.
            known = number is not None and not math.isnan(number)
            fields[field_name(f"{prefix}_{name}")] = number if known else None
    return fields
