"""Maps for new signal matrices, each with its two safeguards."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ...cards.card.drawing import draw_rows, picture_bytes
from ...cards.card.panels import map_panel
from ...cards.card.results import Table
from ...generators.readers.signals import read_signals
from ...schemas.acquisition import Acquisition
from ...schemas.errors import InputError
from ...schemas.progress import Progress
from ...solvers import relative_misfit
from ..report import Report, distinct_names
from ..run_folder import Run, write_file
from .network import load_network

SUSPECT_MISFIT = 0.1


def predict_sound_speed(run: Run, paths: Sequence[Path], out: Path, progress: Progress) -> Report:
    network = load_network(run)
    acquisition = network.acquisition
    for path in paths:
        _complete_signals(path, acquisition)
    progress.start("Predicting", len(paths))
    answers: list[dict[str, Any]] = []
    for path, name in zip(paths, distinct_names(path.stem for path in paths), strict=True):
        signals = _complete_signals(path, acquisition)
        maps, distances = network.answer(torch.from_numpy(signals)[None])
        answer, buffer = maps[0].numpy(), io.BytesIO()
        np.save(buffer, answer)
        write_file(out / f"{name}.map.npy", buffer.getvalue())
        picture = draw_rows([(path.name, [map_panel(answer, acquisition, title="predicted")])])
        write_file(out / f"{name}.map.png", picture_bytes(picture))
        answers.append(
            {
                "input": path.name,
                "map": f"{name}.map.npy",
                "misfit": relative_misfit(answer, signals, acquisition),
                "feature_distance": distances.item(),
            }
        )
        progress.advance()
    table = Table(
        title="Predicted maps, in m/s",
        header=("Input", "Map", "Misfit", "Feature distance"),
        rows=tuple(
            (each["input"], each["map"], f"{each['misfit']:.3g}", f"{each['feature_distance']:.3g}")
            for each in answers
        ),
    )
    notes = [
        f"Do not trust {each['map']}: the signals simulated from it differ from the input by "
        f"{each['misfit']:.0%}."
        for each in answers
        if each["misfit"] > SUSPECT_MISFIT
    ]
    return Report({"task": "sound_speed", "answers": answers}, [table], notes)


def _complete_signals(path: Path, acquisition: Acquisition) -> NDArray[np.complex64]:
    """The file's signals (F, T, M), with 0 for each source's own receiver."""
    signals, self_pairs = read_signals(path, acquisition), acquisition.self_pairs()
    if missing := np.isnan(signals[:, ~self_pairs]).sum():
        raise InputError(
            f"{path} holds NaN for {missing:,} pairs, and the network needs them all. "
            "`sonoset invert` takes signals with missing pairs."
        )
    signals[:, self_pairs] = 0
    # |p| stays below 1 in these units. Far larger values would overflow float32 in the network.
    if not 0 < np.abs(signals).max() < 1e6:
        raise InputError(f"{path} holds huge values or only zeros, and no signals.")
    return signals.astype(np.complex64)
