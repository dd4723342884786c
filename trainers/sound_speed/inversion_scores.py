"""Inversion beside the network, on the same rows: error and time."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...cards.card.results import Table
from ...cards.predictions import Prediction
from ...schemas.medium import PROPERTIES, SOUND_SPEED
from ...schemas.progress import Progress
from ...solvers import relative_misfit
from ...solvers.adjoint import misfit_and_gradient
from ...solvers.inversion import invert
from ..hardware import Stopwatch
from ..report import Report, describe_run, save_predictions, spread
from ..run_folder import Run
from ..seen import was_seen
from .batches import Batch, Rows
from .figures import maps_picture
from .network import SoundSpeedNetwork, load_network
from .scores import REFERENCE_NOTE, REFERENCES, map_scores, reference_summaries, summary
from .tables import SCORE_HEADER, score_cells

SHOWN_ROWS = 6
METHODS = {
    "network": "Network",
    "from_water": "Inversion from water",
    "from_network": "Inversion from the network",
}
COSTS = {"misfit": ".2g", "gradients": ".0f", "seconds": ".3g"}
"""The scores beside the errors, and their formats."""


def compare_inversions(
    rows: Rows, run: Run | None, iterations: int, out: Path, progress: Progress
) -> Report:
    dataset, acquisition = rows.dataset, rows.dataset.acquisition
    network = load_network(run) if run else None
    known_names = [name for name in PROPERTIES if name != SOUND_SPEED.name and rows.has(name)]
    # Warm up, so that no row's time includes the set-up of the solver or the network.
    first = rows.batch([0])
    misfit_and_gradient(acquisition.water_map(), first.signals[0].numpy(), acquisition)
    if network:
        network.answer(first.signals)

    progress.start("Inverting", len(rows))
    answers: dict[str, list[Prediction]] = defaultdict(list)
    shown: dict[str, dict[str, NDArray[Any]]] = {}
    for index, name in enumerate(rows.values("id")):
        batch = rows.batch([index])
        true, panels = batch.maps[0].numpy(), {}
        known = {each: rows.arrays(each, [index])[0] for each in known_names}
        for method, answer, solves, seconds in _answers(batch, rows, network, iterations, known):
            scores = {
                **map_scores(answer, true, acquisition),
                "misfit": relative_misfit(answer, batch.signals[0].numpy(), acquisition, **known),
                "gradients": solves,
                "seconds": seconds,
            }
            panels[METHODS[method]] = answer.astype(np.float32)
            answers[method].append(Prediction(name, panels[METHODS[method]], scores=scores))
        if index < SHOWN_ROWS:
            shown[f"{dataset.name}\n{name}"] = {"": true, **panels}
        progress.advance()

    summaries, references = {}, reference_summaries(rows)
    for method, predictions in answers.items():
        save_predictions(out, method, predictions, dataset)
        scored = [each.scores for each in predictions]
        costs = {key: spread([each[key] for each in scored]) for key in COSTS}
        summaries[method] = summary(scored, rows) | costs
    notes = [
        "The inversion uses the discretisation that made the data, and the data has no noise, so "
        "it does better here than it would on measurements.",
        REFERENCE_NOTE,
    ]
    if known_names:
        notes.append(f"The inversion was given the true {' and '.join(known_names)}.")
    if run:
        notes.append(describe_run(run))
        if count := was_seen(run, "train", rows.marks()).sum():
            notes.append(f"{count:,} of these rows are of groups that {run.name} trained on.")
    return Report(
        scores={
            "task": "inversion",
            "dataset": dataset.name,
            "content_digest": dataset.manifest.content_digest,
            "split": rows.split,
            "rows": len(rows),
            "iterations": iterations,
            "methods": summaries,
            "references": references,
        },
        tables=[_table(summaries | references, rows, iterations)],
        notes=notes,
        figures={"inversion": maps_picture(shown, acquisition)},
    )


def _answers(
    batch: Batch,
    rows: Rows,
    network: SoundSpeedNetwork | None,
    iterations: int,
    known: dict[str, Any],
) -> Iterator[tuple[str, NDArray[Any], int, float]]:
    """Each method's map, number of gradients and seconds, which include those of its start."""
    starts: dict[str, tuple[NDArray[Any] | None, float]] = {"from_water": (None, 0.0)}
    if network:
        clock = Stopwatch()
        answer = network.answer(batch.signals)[0][0].numpy()
        seconds = clock.read()
        starts["from_network"] = (answer, seconds)
        yield "network", answer, 0, seconds
    for method, (start, seconds) in starts.items():
        clock = Stopwatch(seconds)
        observed = batch.signals[0].numpy()
        found = invert(
            observed,
            rows.dataset.acquisition,
            start=start,
            iterations=iterations,
            estimate_gains=False,
            **known,
        )
        yield method, found.sound_speed, len(found.history), clock.read()


def _table(summaries: dict[str, Any], rows: Rows, iterations: int) -> Table:
    return Table(
        title=(
            f"{len(rows):,} rows of {rows.dataset.name} ({rows.split}), "
            f"{iterations:,} iterations of L-BFGS"
        ),
        header=("Method", *SCORE_HEADER, "Misfit", "Gradients", "Seconds a row"),
        rows=tuple(
            (
                (METHODS | REFERENCES)[method],
                *score_cells(each),
                *(format(each[key]["mean"], COSTS[key]) if key in each else "" for key in COSTS),
            )
            for method, each in summaries.items()
        ),
    )
