"""Stratified folds that keep each group whole."""

from collections.abc import Sequence

import numpy as np

from ...schemas.bmode import FOLDS


def stratified_folds(
    groups: np.ndarray,
    labels: np.ndarray,
    rng: np.random.Generator,
    filled: np.ndarray | None = None,
    allowed: Sequence[Sequence[int]] | None = None,
) -> np.ndarray:
    """Each image's fold. The largest groups go first, each to where its classes are scarcest.

    Args:
        groups: For each image, a number that the images of its group share.
        labels: Each image's class, counted from 0.
        rng: Breaks ties.
        filled: (folds, classes): the images that the folds hold already.
        allowed: The folds that each image may go to, the same within a group. By default, all.
    """
    filled = np.zeros((FOLDS, labels.max() + 1), np.int64) if filled is None else filled.copy()
    _, first, member_of = np.unique(groups, return_index=True, return_inverse=True)
    counts = np.zeros((len(first), filled.shape[1]), np.int64)
    np.add.at(counts, (member_of, labels), 1)
    class_sizes = np.maximum(counts.sum(axis=0) + filled.sum(axis=0), 1)
    fold_of = np.empty(len(counts), np.int64)
    for group in np.lexsort((rng.random(len(counts)), -counts.sum(axis=1))):
        # Proportional to what the group would add to the folds' χ² against equal shares.
        crowding = (filled * counts[group] / class_sizes).sum(axis=1)
        ranked = np.lexsort((rng.random(FOLDS), filled.sum(axis=1), crowding))
        fold_of[group] = next(f for f in ranked if not allowed or f in allowed[first[group]])
        filled[fold_of[group]] += counts[group]
    return fold_of[member_of]
