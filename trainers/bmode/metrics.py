"""The paper's metrics, fold by fold."""

from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import precision_recall_fscore_support, roc_auc_score

from ...schemas.bmode import FOLDS
from ...schemas.training import Combination
from ..report import spread
from .combining import combine
from .images import CHANNELS

METRICS = ("accuracy", "recall", "precision", "f1", "auc")
METHODS = (*CHANNELS, *get_args(Combination))


def method_scores(probabilities: NDArray[Any], accuracies: NDArray[Any]) -> dict[str, NDArray[Any]]:
    """(rows, classes), for each channel alone and for each combination."""
    alone = dict(zip(CHANNELS, probabilities, strict=True))
    return alone | {
        name: combine(name, probabilities, accuracies) for name in get_args(Combination)
    }


def fold_metrics(scores: NDArray[Any], labels: NDArray[Any], folds: NDArray[Any]) -> dict[str, Any]:
    """Each metric's mean and SD over the folds, and each fold's accuracy."""
    values = np.array([_metrics(scores[folds == k], labels[folds == k]) for k in range(FOLDS)])
    summary = {name: spread(each) for name, each in zip(METRICS, values.T, strict=True)}
    return summary | {"fold_accuracies": values[:, 0].tolist()}


def _metrics(scores: NDArray[Any], labels: NDArray[Any]) -> tuple[float, ...]:
    """Macro averages over the classes that are present. AUC is each of them against the rest."""
    answers, present = scores.argmax(1), np.unique(labels)
    precision, recall, f1, _ = precision_recall_fscore_support(
        labels, answers, labels=present, average="macro", zero_division=0
    )
    auc = np.nan
    if len(present) > 1:
        auc = float(np.mean([roc_auc_score(labels == each, scores[:, each]) for each in present]))
    return (answers == labels).mean(), recall, precision, f1, auc
