import itertools

import numpy as np

from sonoset.schemas.training import (
    FeatureChannelTraining,
)
from sonoset.trainers.bmode.feature_channels import epochs


def test_no_scored_image_picks_its_own_epoch_under_the_separate_rule(channel_run, monkeypatch):
    # In each fold, epoch 0 is right on the even rows alone, and epoch 1 on the odd ones.
    folds, labels = np.repeat(range(5), 4), np.zeros(20, int)
    history = np.zeros((2, 5, 3, 20, 2), np.float32)
    for epoch, row in itertools.product(range(2), range(20)):
        history[epoch, :, :, row, int(row % 2 != epoch)] = 1
    monkeypatch.setattr(epochs, "read_epochs", lambda _: (history, labels, folds))
    paper = type(channel_run)(
        channel_run.folder,
        channel_run.record.model_copy(update={"recipe": FeatureChannelTraining(protocol="paper")}),
    )
    for rule, accuracy in (("scored", 0.5), ("separate", 0)):
        probabilities, _ = epochs.picked_predictions(paper, np.arange(20), rule)
        assert (probabilities.argmax(-1) == labels).mean() == accuracy
