"""A run's kept networks on images that are not its own dataset's."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...cards.card.results import Table
from ...generators.bmode import FeatureMaps
from ...generators.bmode.features import MAPS_FOLDER
from ...schemas.bmode import FOLDS
from ...schemas.progress import Progress
from ..hardware import best_device, on_device
from ..report import Report
from ..run_folder import Run
from ..tensors import load_weights
from .combining import combine
from .epochs import kept_epochs, recipe_of, weights_path
from .images import CHANNELS
from .network import ChannelNetwork


def kept_predictions(
    run: Run, pixels: NDArray[np.uint8], rows_of: Callable[[int], NDArray[Any]], progress: Progress
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Probabilities (channels, rows, classes) and the networks' accuracies (channels, rows).

    `pixels` is (channels, rows, size, size). A row gets the mean of the rounds that ask for it.
    """
    recipe, classes = recipe_of(run), len(run.record.dataset.labels)
    network = ChannelNetwork(recipe.backbone, classes, pretrained=False)
    on_device(network, best_device())
    probabilities = np.zeros((*pixels.shape[:2], classes))
    accuracies, counts = np.zeros((2, *pixels.shape[:2]))
    progress.start("Predicting", FOLDS * len(CHANNELS))
    for (fold, channel), (epoch, accuracy) in kept_epochs(run).items():
        load_weights(run, weights_path(fold, channel, epoch), network)
        index, rows = CHANNELS.index(channel), rows_of(fold)
        answers = network.probabilities(pixels[index], rows, recipe.precision)
        probabilities[index, rows] += answers.numpy()
        accuracies[index, rows] += accuracy
        counts[index, rows] += 1
        progress.advance()
    return probabilities / counts[..., None], accuracies / counts


def predict_bmode(run: Run, paths: Sequence[Path], combination: str, progress: Progress) -> Report:
    for path in run.place(MAPS_FOLDER).glob("*"):
        run.file(f"{MAPS_FOLDER}/{path.name}")  # Refuses a link that leads elsewhere.
    make_maps, labels = FeatureMaps.load(run.folder), run.record.dataset.labels
    pixels = np.stack([[maps[name] for name in CHANNELS] for maps in map(make_maps, paths)], 1)
    probabilities, accuracies = kept_predictions(
        run, pixels, lambda _: np.arange(len(paths)), progress
    )
    decisions = combine(combination, probabilities, accuracies).argmax(1)
    answers, rows = [], []
    for path, decision, own in zip(paths, decisions, probabilities.swapaxes(0, 1), strict=True):
        by_class = [dict(zip(labels, each.tolist(), strict=True)) for each in (own.mean(0), *own)]
        answers.append(
            {
                "input": path.name,
                "label": labels[decision],
                "probabilities": by_class[0],
                "channels": dict(zip(CHANNELS, by_class[1:], strict=True)),
            }
        )
        votes = (f"{labels[each.argmax()]} {each.max():.0%}" for each in own)
        rows.append((path.name, labels[decision], *votes))
    table = Table(
        title=f"Classes by {combination.replace('_', ' ')}",
        header=("Input", "Class", *CHANNELS),
        rows=tuple(rows),
    )
    scores = {"task": "bmode", "combination": combination, "answers": answers}
    return Report(scores, [table], ["For research only. This is not a diagnosis."])
