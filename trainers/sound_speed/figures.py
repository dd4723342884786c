"""Maps side by side: a column for each row of data, with the true map above the answers."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...cards.card.drawing import draw_rows, picture_bytes
from ...cards.card.panels import Panel, map_panel
from ...schemas.acquisition import Acquisition
from ...schemas.recipe import TUMOR_SPLIT
from .batches import Rows

SHOWN_ROWS = 3


def rows_to_show(rows: Rows) -> list[int]:
    """Evenly spaced rows, or one breast with each of its tumours. No answer affects the choice."""
    if rows.split == TUMOR_SPLIT:
        twins = rows.values("twin_id")
        fullest = max(dict.fromkeys(twins), key=twins.count)
        return [index for index, twin in enumerate(twins) if twin == fullest][: 2 * SHOWN_ROWS]
    return sorted({step * len(rows) // SHOWN_ROWS for step in range(SHOWN_ROWS)})


def maps_picture(
    columns: Mapping[str, Mapping[str, NDArray[Any]]], acquisition: Acquisition
) -> bytes:
    """A PNG of maps, by caption and then by method. Each column's first map is the true one.

    Columns whose captions start with the same line, the dataset's name, share a colour scale.
    """
    region = acquisition.region.mask()

    def panels(caption: str, maps: Mapping[str, NDArray[Any]]) -> list[Panel]:
        (_, true), *answers = maps.items()
        # Answers keep the limits of the true map, so that a wild one cannot stretch the scale.
        first = replace(map_panel(true, acquisition, title="true"), quantity=caption.split("\n")[0])
        errors = (np.abs(answer - true)[region].mean() for _, answer in answers)
        return [first] + [
            replace(first, values=answer, title=f"MAE {error:.1f} m/s: {name}")
            for (name, answer), error in zip(answers, errors, strict=True)
        ]

    return picture_bytes(draw_rows((each[0], panels(*each)) for each in columns.items()))
