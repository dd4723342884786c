import numpy as np
import pytest

from sonoset.cards import open_dataset
from sonoset.trainers.bmode.answers import Answers
from sonoset.trainers.bmode.images import Images
from sonoset.trainers.bmode.scores import class_scores, dice_scores


def test_metrics_against_a_case_worked_by_hand():
    labels, first = np.tile([0, 0, 0, 1], 5), np.tile([0.9, 0.8, 0.3, 0.4], 5)
    metrics = class_scores(
        np.stack([first, 1 - first], 1), labels, np.repeat(range(5), 4), labels > 0
    )
    expected = {"accuracy": 3 / 4, "recall": 5 / 6, "precision": 3 / 4, "f1": 11 / 15, "auc": 2 / 3}
    assert {name: metrics[name]["mean"] for name in expected} == pytest.approx(expected)
    assert metrics["confusion"] == [[10, 5], [0, 5]]
    assert (metrics["accuracy_with_duplicate"], metrics["accuracy_without_duplicate"]) == (1, 2 / 3)


def test_dice_of_an_all_lesion_answer_follows_from_the_true_area(scans, tmp_path):
    images = Images.of(open_dataset(scans))
    everything = Answers({}, "", np.empty(0), np.ones((len(images.folds), 4, 4)))
    areas = np.array([(np.asarray(mask) > 127).mean() for mask in images.table["mask"]])
    expected = np.where(areas > 0, 2 * areas / (1 + areas), np.nan)
    np.testing.assert_allclose(dice_scores(everything, images, tmp_path), expected)
