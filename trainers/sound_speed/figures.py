"""Maps side by side: a column for each row of data, with the truth above the answers."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ...cards.card.figures import figure_style
from ...schemas.recipe import TUMOR_SPLIT
from .batches import Rows
from .scoring import Scored

SHOWN_ROWS = 3


def rows_to_show(rows: Rows) -> list[int]:
    """Chosen before any answer is seen: evenly spaced rows, or one breast with each tumour."""
    if rows.split == TUMOR_SPLIT:
        twins = rows.values("twin_id")
        fullest = max(dict.fromkeys(twins), key=twins.count)
        return [index for index, twin in enumerate(twins) if twin == fullest][: 2 * SHOWN_ROWS]
    return sorted({step * len(rows) // SHOWN_ROWS for step in range(SHOWN_ROWS)})


def reconstruction_figure(scored: Sequence[Scored]) -> Figure:
    columns: dict[str, dict[str, NDArray[Any]]] = {}
    for each in scored:
        ids = each.rows.values("id")
        for index, answer in each.shown.items():
            title = f"{each.dataset_name}\n{ids[index]}"
            if each.rows.split == TUMOR_SPLIT:
                title += f", {each.rows.values('tumor_diameter_wavelengths')[index]:g} λ"
            true = each.rows.arrays("sound_speed", [index])[0]
            columns.setdefault(title, {"True map": true})[each.run_name] = answer
    return map_grid(columns, scored[0].rows.dataset.acquisition.region.mask())


def map_grid(columns: Mapping[str, Mapping[str, NDArray[Any]]], inside: NDArray[Any]) -> Figure:
    """Each column is on the scale of its first map, against which the others show their MAE."""
    height = len(next(iter(columns.values())))
    with figure_style():
        figure = Figure(figsize=(1.8 * len(columns) + 0.5, 1.9 * height + 1), layout="constrained")
        grid = figure.subplots(height, len(columns), squeeze=False)
        for panels, (title, maps) in zip(grid.T, columns.items(), strict=True):
            first = next(iter(maps.values()))
            limits = (first[inside].min() - 1, first[inside].max() + 1)
            for axes, (name, values) in zip(panels, maps.items(), strict=True):
                image = axes.imshow(np.where(inside, values, np.nan), clim=limits)
                axes.set(xticks=[], yticks=[], frame_on=False)
                if values is not first:
                    axes.set_xlabel(f"MAE {np.abs(values - first)[inside].mean():.1f} m/s")
                if axes in grid[:, 0]:
                    axes.set_ylabel(name)
            panels[0].set_title(title)
            bar = figure.colorbar(image, ax=panels, location="bottom", label="m/s", pad=0.02)
            bar.ax.ticklabel_format(useOffset=False)
            bar.ax.locator_params(nbins=3)
    return figure
