"""Predictions whose errors are known."""

import numpy as np

from sonoset.cards.dataset import open_dataset
from sonoset.cards.predictions import Prediction, write_predictions


def predict_too_fast(folder, path, split="test"):
    """Row i is predicted 10·i m/s too fast inside the ring. Row 0 has no prediction."""
    dataset = open_dataset(folder)
    ring = dataset.acquisition.ring_mask()
    answers = [
        Prediction(row["id"], row["sound_speed"] + 10 * i * ring, scores={"ood.z": i, "x": np.nan})
        for i, row in enumerate(dataset.rows(split))
    ]
    write_predictions(path, answers[:0:-1], dataset.manifest.content_digest)
    return path


def predict_benign(folder, path):
    dataset = open_dataset(folder)
    answers = (
        Prediction(row["id"], label="benign", probabilities={"benign": 0.75, "malignant": 0.25})
        for split in dataset.manifest.splits
        for row in dataset.rows(split, ["id"])
    )
    write_predictions(path, answers, dataset.manifest.content_digest)
    return path
