import numpy as np
import pytest

from sonoset.generators.splits.folds import stratified_folds
from sonoset.schemas import InputError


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


def test_five_groups_fill_five_folds_and_four_are_refused():
    rng = np.random.default_rng(0)
    assert sorted(stratified_folds(np.arange(5), np.array([0, 1, 2, 0, 1]), rng)) == [0, 1, 2, 3, 4]
    with pytest.raises(InputError, match="these 5 make 4"):
        stratified_folds(np.array([0, 0, 2, 3, 4]), np.zeros(5, int), rng)
