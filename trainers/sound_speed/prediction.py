"""Maps for new signal matrices, each with its two safeguards."""

import io
import math
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import torch
from numpy.typing import NDArray

from ...cards.card.drawing import draw_rows, picture_bytes
from ...cards.card.panels import map_panel
from ...cards.card.results import Table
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
        read_signals(path, acquisition)
    progress.start("Predicting", len(paths))
    answers: list[dict[str, Any]] = []
    for path, name in zip(paths, distinct_names(path.stem for path in paths), strict=True):
        signals = read_signals(path, acquisition)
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


def read_signals(path: Path, acquisition: Acquisition) -> NDArray[np.complex64]:
    """A complex .npy, or an .npz of `signal_real` and `signal_imag`, as (F, M, M)."""
    try:
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                real, imaginary = (
                    _read_array(archive.open(f"signal_{part}.npy"), path, acquisition, "f")
                    for part in ("real", "imag")
                )
            signals = real + 1j * imaginary
        else:
            signals = _read_array(path.open("rb"), path, acquisition, "c")
    except InputError:
        raise
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is neither a complex .npy array nor an .npz of signal_real and signal_imag."
        ) from error
    apart = ~acquisition.self_pairs()
    # |p| stays below 1 in these units. Far larger values would overflow float32 further on.
    if not (np.abs(signals[:, apart]) < 1e6).all() or not signals[:, apart].any():
        raise InputError(f"{path} holds NaN, huge values or only zeros, and no signals.")
    if (signals[:, ~apart].imag < 0).all():
        raise InputError(
            f"{path} has a negative imaginary part on its diagonal. It must be the total field "
            "under the time factor e^(−iωt); if it is under e^(+iωt), conjugate it."
        )
    return np.where(apart, signals, 0).astype(np.complex64)


def _read_array(file: IO[bytes], path: Path, acquisition: Acquisition, kind: str) -> NDArray[Any]:
    """The header is checked first, so that a claim of a huge array costs nothing."""
    wanted = acquisition.signal_shape
    with file:
        is_first_version = np.lib.format.read_magic(file) == (1, 0)
        formats = (np.lib.format.read_array_header_2_0, np.lib.format.read_array_header_1_0)
        shape, _, dtype = formats[is_first_version](file)
        if shape not in (wanted, wanted[1:]) or math.prod(shape) != math.prod(wanted):
            raise InputError(f"{path} has shape {shape}, and the run takes signals of {wanted}.")
        if dtype.kind != kind:
            needed = "complex" if kind == "c" else "real"
            raise InputError(f"{path} holds {dtype} where it needs {needed} numbers.")
        file.seek(0)
        return np.lib.format.read_array(file, allow_pickle=False).reshape(wanted)
