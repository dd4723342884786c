"""How well the class can be told from what is not tissue. A network would learn that first."""

from collections.abc import Mapping

import numpy as np

from ...schemas.bmode import FOLDS
from ..plan import Row
from ..sources.table import Assignment
from .scans import THUMBNAIL_SIDE

_BINS = 8
_PENALTY = 3.0
_LEAST_IMAGES = 2 * FOLDS
_COLOR_SHARES = (0.001, 0.01, 0.1)


def measure_shortcuts(rows: Mapping[Assignment, Row]) -> Row | None:
    """The accuracy of a simple model on each kind of evidence, cross-validated on the rows' folds.

    The model is a ridge regression of the class on binned features. Being simple, it gives a lower
    bound of what a network could find.
    """
    labels, folds, sites = (
        np.unique([row[name] for row in rows.values()], return_inverse=True)[1]
        for name in ("label", "fold", "site")
    )
    if len(rows) < _LEAST_IMAGES or not labels.any() or not folds.any():
        return None
    heights, widths = np.array([line.item.data.shape for line in rows]).T
    evidence = {
        "size": _binned(np.column_stack([widths, heights, widths / heights])),
        "site": sites[:, None],
        "colour": np.digitize([[line.item.data.color_share] for line in rows], _COLOR_SHARES),
        "margin": _binned(np.array([_margin(line.item.signature) for line in rows])),
    }
    if not sites.any():
        del evidence["site"]
    return {
        "images": len(rows),
        "majority": round(float(np.bincount(labels).max()) / len(rows), 4),
        "accuracies": {name: _accuracy(each, labels, folds) for name, each in evidence.items()},
    }


def _margin(thumbnail: bytes) -> np.ndarray:
    """The brightness along the outermost sixteenth of the image, in four stretches on each side."""
    small = np.frombuffer(thumbnail, np.uint8).reshape(THUMBNAIL_SIDE, THUMBNAIL_SIDE)
    sides = np.array([small[0], small[-1], small[:, 0], small[:, -1]])
    return np.rint(sides.reshape(4, 4, -1).mean(axis=2).ravel())


def _binned(features: np.ndarray) -> np.ndarray:
    """Each value's quantile among those of its feature, from 0 to `_BINS` − 1."""
    edges = np.quantile(features, np.arange(1, _BINS) / _BINS, axis=0, method="higher")
    return (features[:, None] >= edges).sum(axis=1)


def _accuracy(categories: np.ndarray, labels: np.ndarray, folds: np.ndarray) -> float:
    one_hot = np.eye(categories.max() + 1)[categories].reshape(len(labels), -1)
    targets = np.eye(labels.max() + 1)[labels]
    right = 0
    for fold in set(folds):
        fitted, tested = folds != fold, folds == fold
        centre, prior = one_hot[fitted].mean(axis=0), targets[fitted].mean(axis=0)
        inputs = one_hot[fitted] - centre
        penalty = _PENALTY * categories.shape[1] * np.eye(len(centre))
        weights = np.linalg.solve(inputs.T @ inputs + penalty, inputs.T @ targets[fitted])
        # Rounded, so that no difference in the last bit between machines decides a tie.
        scores = np.round(prior + (one_hot[tested] - centre) @ weights, 9)
        right += int((scores.argmax(axis=1) == labels[tested]).sum())
    return round(right / len(labels), 4)
