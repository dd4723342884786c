"""The answers of a run's fifteen networks: those stored for its own rows, and for new images."""

from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from ....schemas.bmode import FOLDS
from ....schemas.progress import Progress
from ....schemas.training import Combination
from ...checkpoints import load_weights
from ...hardware import best_device, on_device
from ...run_folder import Run
from ..answers import Answers
from ..images import CHANNELS
from .combining import combine
from .epochs import kept_epochs, picked_predictions, recipe_of, weights_path
from .network import ChannelNetwork


def answers_by_rule(run: Run, groups: NDArray[Any]) -> dict[str, Answers]:
    """The stored answers under both rules for picking the epoch. The run's own rule is first."""
    is_paper = recipe_of(run).protocol == "paper"
    rules = ("scored", "separate") if is_paper else ("separate", "scored")
    return {rule: _combined(*picked_predictions(run, groups, rule)) for rule in rules}


def channel_answers(
    run: Run, pixels: NDArray[np.uint8], rounds: NDArray[np.bool_], progress: Progress
) -> Answers:
    """Answer `pixels`, (channels, rows, size, size), with the mean of each row's flagged rounds."""
    recipe, classes = recipe_of(run), len(run.record.dataset.labels)
    network = ChannelNetwork(recipe.backbone, classes, pretrained=False)
    on_device(network, best_device())
    probabilities, accuracies = np.zeros((*pixels.shape[:2], classes)), np.zeros(pixels.shape[:2])
    progress.start("Predicting", FOLDS * len(CHANNELS))
    for (fold, channel), (epoch, accuracy) in kept_epochs(run).items():
        index, rows = CHANNELS.index(channel), np.flatnonzero(rounds[fold])
        if rows.size:
            load_weights(run, weights_path(fold, channel, epoch), network)
            answers = network.probabilities(pixels[index], rows, recipe.precision)
            probabilities[index, rows] += answers.numpy()
            accuracies[index, rows] += accuracy
        progress.advance()
    counts = rounds.sum(0)
    return _combined(probabilities / counts[:, None], accuracies / counts)


def _combined(probabilities: NDArray[Any], accuracies: NDArray[Any]) -> Answers:
    methods = dict(zip(CHANNELS, probabilities, strict=True))
    methods |= {name: combine(name, probabilities, accuracies) for name in get_args(Combination)}
    return Answers(methods, "simple_voting", methods["simple_averaging"])
