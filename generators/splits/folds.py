"""Stratified folds that keep each group whole."""

import numpy as np

from ...schemas.bmode import FOLDS
from ...schemas.errors import InputError


def stratified_folds(
    groups: np.ndarray, labels: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Each image's fold. Groups go, the largest first, where their classes are scarcest."""
    _, member_of = np.unique(groups, return_inverse=True)
    counts = np.zeros((member_of.max() + 1, labels.max() + 1), np.int64)
    np.add.at(counts, (member_of, labels), 1)
    if len(counts) < FOLDS:
        raise InputError(
            f"{FOLDS} folds need at least {FOLDS} independent images, and these {len(labels)} "
            f"make {len(counts)}, with near-duplicates and each patient counted once."
        )
    class_sizes = np.maximum(counts.sum(axis=0), 1)
    filled = np.zeros((FOLDS, counts.shape[1]), np.int64)
    fold_of = np.empty(len(counts), np.int64)
    for group in np.lexsort((rng.random(len(counts)), -counts.sum(axis=1))):
        # Proportional to what the group would add to the folds' χ² against equal shares.
        crowding = (filled * counts[group] / class_sizes).sum(axis=1)
        fold_of[group] = np.lexsort((rng.random(FOLDS), filled.sum(axis=1), crowding))[0]
        filled[fold_of[group]] += counts[group]
    return fold_of[member_of]
