"""Each epoch's predictions, and the rules that pick an epoch from them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...schemas.bmode import FOLDS
from ...schemas.errors import InputError
from ...schemas.training import BmodeTraining
from ..run_folder import WEIGHTS, Run
from ..tensors import read_tensors
from .images import CHANNELS, fold_roles

EPOCHS_NAME = "epochs.safetensors"
"""`probabilities`, (epochs, rounds, channels, rows, classes), NaN on a round's training rows;
and each row's `labels` and `folds`."""

RULES = {
    "separate": "epoch picked on separate images",
    "scored": "epoch picked on the scored fold, as in the paper",
}


def recipe_of(run: Run) -> BmodeTraining:
    assert isinstance(run.record.recipe, BmodeTraining)
    return run.record.recipe


def weights_path(fold: int, channel: str, epoch: int) -> str:
    return f"{WEIGHTS}/fold{fold}-{channel}-epoch{epoch + 1:03d}.safetensors"


def best_epoch(probabilities: NDArray[Any], labels: NDArray[Any]) -> tuple[int, float]:
    """The first epoch of highest accuracy, and that accuracy, from (epochs, rows, classes)."""
    accuracies = (probabilities.argmax(-1) == labels).mean(1)
    return int(accuracies.argmax()), float(accuracies.max())


def picking_rows(folds: NDArray[Any], fold: int, protocol: str) -> NDArray[np.bool_]:
    """The rows that decide which weights a round keeps."""
    _, validation, scored = fold_roles(folds, fold, protocol)
    return scored if protocol == "paper" else validation


def read_epochs(run: Run) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """The probabilities of the epochs that every network has finished, the labels, the folds."""
    stored = read_tensors(run, EPOCHS_NAME)
    epochs, classes = int(run.record.spent.epochs), len(run.record.dataset.labels)
    try:
        probabilities, labels, folds = (
            stored[name].numpy() for name in ("probabilities", "labels", "folds")
        )
        shape = (epochs, FOLDS, len(CHANNELS), len(labels), classes)
        if probabilities[:epochs].shape != shape or folds.shape != labels.shape or not epochs:
            raise KeyError
    except (KeyError, TypeError, IndexError) as error:
        raise InputError(f"{run.folder / EPOCHS_NAME} does not fit the run.") from error
    return probabilities[:epochs], labels, folds


def kept_epochs(run: Run) -> dict[tuple[int, str], tuple[int, float]]:
    """By round and channel: the epoch whose weights the run holds, and the accuracy that won."""
    probabilities, labels, folds = read_epochs(run)
    kept = {}
    for fold in range(FOLDS):
        rows = picking_rows(folds, fold, recipe_of(run).protocol)
        for index, channel in enumerate(CHANNELS):
            kept[fold, channel] = best_epoch(probabilities[:, fold, index, rows], labels[rows])
    return kept


def picked_predictions(
    run: Run, groups: NDArray[Any], rule: str
) -> tuple[NDArray[Any], NDArray[Any], NDArray[Any]]:
    """For each row, from the round that scores it, under one rule for picking the epoch:

    the probabilities (channels, rows, classes), the epoch (channels, rows), and its accuracy on
    the rows that picked it (channels, rows).
    """
    history, labels, folds = read_epochs(run)
    probabilities = np.empty(history.shape[2:], np.float32)
    epochs, accuracies = np.empty(history.shape[2:4], int), np.empty(history.shape[2:4])
    for fold in range(FOLDS):
        _, validation, scored = fold_roles(folds, fold, recipe_of(run).protocol)
        pairs = [(scored if rule == "scored" else validation, scored)]
        if not pairs[0][0].any():
            half = _half_of(scored, groups)
            pairs = [(half, scored & ~half), (scored & ~half, half)]
        for picking, picked in pairs:
            for channel, own in enumerate(history[:, fold].swapaxes(0, 1)):
                epoch, accuracy = len(own) - 1, 1.0
                if picking.any():
                    epoch, accuracy = best_epoch(own[:, picking], labels[picking])
                probabilities[channel, picked] = own[epoch, picked]
                epochs[channel, picked], accuracies[channel, picked] = epoch, accuracy
    return probabilities, epochs, accuracies


def _half_of(rows: NDArray[np.bool_], groups: NDArray[Any]) -> NDArray[np.bool_]:
    """With no validation fold, each half of the scored fold picks the epoch for the other."""
    return rows & np.isin(groups, np.unique(groups[rows])[::2])
