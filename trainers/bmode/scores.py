"""Scores of classes and of masks, fold by fold."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support, roc_auc_score

from ..report import spread
from .answers import Answers
from .images import Images

METRICS = ("accuracy", "recall", "precision", "f1", "auc")


def class_scores(
    scores: NDArray[Any], labels: NDArray[Any], folds: NDArray[Any], duplicated: NDArray[np.bool_]
) -> dict[str, Any]:
    """Each metric's mean and SD over the folds, and the accuracy by fold and by `duplicated`."""
    values = np.array([_metrics(scores[folds == k], labels[folds == k]) for k in np.unique(folds)])
    answers = scores.argmax(1)
    correct = answers == labels
    return {
        **{name: spread(each) for name, each in zip(METRICS, values.T, strict=True)},
        "fold_accuracies": values[:, 0].tolist(),
        # Indexed [true class, answer].
        "confusion": confusion_matrix(labels, answers, labels=range(scores.shape[1])).tolist(),
        **{
            f"accuracy_{name}_duplicate": float(correct[rows].mean()) if rows.any() else None
            for name, rows in (("with", duplicated), ("without", ~duplicated))
        },
    }


def dice_scores(answers: Answers, images: Images, scratch: Path) -> NDArray[np.float64]:
    """2|P ∩ T| / (|P| + |T|) of each row's predicted and true mask. NaN where it has no lesion."""
    scores = np.full(len(images.folds), np.nan)
    for row, pixels in enumerate(images.pixels(["mask"], scratch)[0]):
        true, predicted = pixels > 127, answers.mask(row, len(pixels))
        if true.any() and predicted is not None:
            scores[row] = 2 * (true & predicted).sum() / (true.sum() + predicted.sum())
    return scores


def mask_summary(dice: NDArray[Any], images: Images) -> dict[str, Any]:
    """The Dice scores of all lesions, and of those of each class."""

    def summary(rows: NDArray[np.bool_]) -> dict[str, Any]:
        by_fold = [dice[rows & (images.folds == k)].mean() for k in np.unique(images.folds[rows])]
        return {
            "images": int(rows.sum()),
            "dice": spread(dice[rows]),
            "fold_dice": [*map(float, by_fold)],
            "dice_over_folds": spread(by_fold),
        }

    lesions = np.isfinite(dice)
    classes = {
        name: lesions & (images.labels == index) for index, name in enumerate(images.classes)
    }
    by_class = {name: summary(rows) for name, rows in classes.items() if rows.any()}
    return summary(lesions) | {"by_class": by_class}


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
