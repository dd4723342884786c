"""Pictures of rows: a column of panels for each."""

import io
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import matplotlib.style
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ...generators.plan import Row
from ...schemas.columns import Column


class Panel(NamedTuple):
    title: str
    values: NDArray[Any]
    colours: str
    limits: tuple[float, float] | None = None


def row_panels(row: Row, columns: Sequence[Column], water: NDArray[Any] | None) -> list[Panel]:
    """`water` is the empty ring's signals. The direct wave hides all else, so it is divided out."""
    if "sound_speed" not in row:
        images = [column.name for column in columns if column.dtype == "image"]
        return [
            Panel(name, row[name], "gray", (0, np.iinfo(row[name].dtype).max)) for name in images
        ]
    signals = row["signal_real"][0] + 1j * row["signal_imag"][0]
    name = "signal"
    if water is not None:
        # The analytic field has no value where a source sees itself.
        known = np.isfinite(water[0])
        signals = np.divide(signals, water[0], out=np.ones_like(water[0]), where=known)
        name = "signal / water"
    return [
        Panel("sound speed (m/s)", row["sound_speed"], "viridis"),
        Panel(f"{name}:\namplitude", np.abs(signals), "magma"),
        Panel(f"{name}:\nphase (rad)", np.angle(signals), "coolwarm", _around_zero(signals)),
    ]


def example_figure(
    rows: Sequence[Row], columns: Sequence[Column], water: NDArray[Any] | None = None
) -> Figure:
    panels = [row_panels(row, columns, water) for row in rows]
    labels = next((column.labels for column in columns if column.name == "label"), ())
    width = 1.9 if labels else 2.35
    with figure_style():
        size = (width * len(rows) + 0.5, 1.8 * len(panels[0]) + 0.4)
        figure = Figure(figsize=size)
        grid = figure.subplots(len(panels[0]), len(rows), squeeze=False)
        figure.subplots_adjust(0.5 / size[0], 0.01, 0.995, 1 - 0.4 / size[1], 0.05, 0.06)
        for row, column_of_axes, column_of_panels in zip(rows, grid.T, panels, strict=True):
            column_of_axes[0].set_title(row["id"] + (f"\n{labels[row['label']]}" if labels else ""))
            for axes, panel in zip(column_of_axes, column_of_panels, strict=True):
                image = axes.imshow(panel.values, cmap=panel.colours, clim=panel.limits)
                axes.set(xticks=[], yticks=[], anchor="W")
                if not labels:
                    bar = figure.colorbar(image, cax=axes.inset_axes((1.02, 0.04, 0.05, 0.92)))
                    bar.ax.ticklabel_format(useOffset=False)
                    bar.ax.locator_params(nbins=4)
        for axes, panel in zip(grid[:, 0], panels[0], strict=True):
            axes.set_ylabel(panel.title)
    return figure


def figure_style() -> AbstractContextManager[None]:
    """A user's own matplotlibrc must not change a dataset's bytes."""
    return matplotlib.style.context(["default", {"font.size": 8, "text.parse_math": False}])


def png_bytes(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with figure_style():
        figure.savefig(buffer, format="png", dpi=90, metadata={"Software": None})
    return buffer.getvalue()


def _around_zero(signals: NDArray[Any]) -> tuple[float, float]:
    reach = max(float(np.abs(np.angle(signals)).max()), 1e-3)
    return (-reach, reach)
