import numpy as np
import pytest

from sonoset.generators.splits.folds import stratified_folds


@pytest.mark.parametrize("seed", range(10))
def test_groups_stay_whole_and_classes_are_spread_evenly(seed):
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(200), np.minimum(rng.geometric(0.6, 200), 8))
    labels = rng.choice(3, 200, p=[0.6, 0.25, 0.15])[groups]
    labels[rng.integers(len(labels), size=5)] = 0
    folds = stratified_folds(groups, labels, rng)
    assert len(set(zip(groups, folds, strict=True))) == 200
    for label in range(3):
        assert np.ptp(np.bincount(folds[labels == label], minlength=5)) <= 1


def test_five_groups_fill_five_folds():
    rng = np.random.default_rng(0)
    assert sorted(stratified_folds(np.arange(5), np.array([0, 1, 2, 0, 1]), rng)) == [0, 1, 2, 3, 4]


def test_new_groups_go_to_the_allowed_folds_that_are_short_of_their_class():
    filled, rng = np.array([[0], [3], [3], [1], [3]]), np.random.default_rng(0)
    folds = stratified_folds(np.arange(2), np.zeros(2, int), rng, filled, [(2, 3, 4)] * 2)
    assert folds.tolist() == [3, 3]
