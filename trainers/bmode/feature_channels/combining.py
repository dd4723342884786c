"""The paper's decision layer, which combines three channels' probabilities into one answer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

TIE_WEIGHT = 1e-3
"""Less than one vote, so that the mean probability decides only between equal votes."""


def combine(method: str, probabilities: NDArray[Any], accuracies: NDArray[Any]) -> NDArray[Any]:
    """Scores (rows, classes) that sum to 1, whose largest is the answer.

    `probabilities` is (channels, rows, classes), and `accuracies` (channels, rows). Equal votes go
    to the class of highest mean probability, and an exact tie in that to the first class.
    """
    probabilities = probabilities.astype(np.float64)
    mean = probabilities.mean(0)
    if method == "simple_averaging":
        return mean
    if method == "weighted_averaging":
        weights = np.where(accuracies.any(0), accuracies, 1)[..., None]
        return (weights * probabilities).sum(0) / weights.sum(0)
    votes = np.eye(probabilities.shape[-1])[probabilities.argmax(-1)]
    if method == "weighted_voting":
        votes[probabilities.max(-1).argmax(0), np.arange(len(mean))] *= 2
    scores = votes.sum(0) + TIE_WEIGHT * mean
    return scores / scores.sum(-1, keepdims=True)
