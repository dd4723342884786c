"""Inverting a file of signals into a folder of maps, pictures and the misfit's history."""

import io
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from ..generators.job.atomic import write_atomically
from ..generators.readers.signals import read_signals
from ..schemas import Acquisition
from ..schemas.medium import ATTENUATION, SOUND_SPEED, properties_among
from ..solvers.inversion import Inversion, Step, invert
from .card.drawing import draw_rows, picture_bytes
from .card.figures import figure_style, png_bytes
from .card.panels import frequency_text, map_panel

PICTURE_SIDE = 512


def invert_file(signals: Path, acquisition: Acquisition, out: Path, **options: Any) -> Inversion:
    """Invert one file with the `options` of `solvers.invert`, and write the results into `out`."""
    observed = read_signals(signals, acquisition)
    out.mkdir(parents=True, exist_ok=True)  # A folder that cannot be made should not cost a run.
    found = invert(observed, acquisition, **options)
    files = {"gains.npy": _npy_bytes(found.gains)}
    columns = []
    for quantity in properties_among(found.maps):
        values = found.maps[quantity.name].astype(np.float32)
        files[f"{'map' if quantity is SOUND_SPEED else quantity.name}.npy"] = _npy_bytes(values)
        caption = f"{signals.name}\nmisfit {found.misfit:.1%}"
        columns.append((caption, [map_panel(values, acquisition, quantity)]))
    files["map.png"] = picture_bytes(draw_rows(columns, PICTURE_SIDE))
    lines = [Step._fields, *found.history]
    files["misfit.csv"] = "".join(",".join(map(str, line)) + "\n" for line in lines).encode()
    files["misfit.png"] = png_bytes(_history_chart(found.history))
    # An earlier run's attenuation would pass for this one's.
    (out / f"{signals.stem}.{ATTENUATION.name}.npy").unlink(missing_ok=True)
    for ending, content in files.items():
        write_atomically(out / f"{signals.stem}.{ending}", content)
    return found


def _npy_bytes(array: NDArray[Any]) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, array)
    return buffer.getvalue()


def _history_chart(history: tuple[Step, ...]) -> Figure:
    with figure_style():
        figure = Figure(figsize=(7, 3.5), layout="constrained")
        axes = figure.subplots()
        for _, numbered in groupby(enumerate(history, 1), key=lambda each: each[1].stage):
            counts, steps = zip(*numbered, strict=True)
            band = frequency_text([steps[0].lowest_hz, steps[0].highest_hz])
            axes.plot(counts, [100 * step.misfit for step in steps], ".-", label=band)
        axes.set(xlabel="gradients computed", ylabel="misfit (%)", ylim=(0, None))
        figure.legend(loc="outside right upper")
    return figure
