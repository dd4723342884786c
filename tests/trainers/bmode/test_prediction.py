import numpy as np
import pytest
from PIL import Image

from sonoset.schemas import InputError
from sonoset.trainers import predict


def test_predict_classifies_image_files(channel_run, datasets_folder, tmp_path, small_backbone):
    files = [datasets_folder / f"bmode-files/{n}/{n} (5).png" for n in ("benign", "malignant")]
    answers = predict(channel_run.folder, files, tmp_path).scores["answers"]
    assert [each["label"] for each in answers] == ["benign", "malignant"]
    assert sum(answers[0]["probabilities"].values()) == pytest.approx(1)
    with pytest.raises(InputError, match=r"run\.json"):
        predict(channel_run.folder, [channel_run.folder / "run.json"], tmp_path)


def test_the_head_gives_a_class_and_a_mask(head_run, datasets_folder, tmp_path, small_backbone):
    files = [datasets_folder / f"bmode-files/{n}/{n} (5).png" for n in ("benign", "malignant")]
    answers = predict(head_run.folder, files, tmp_path).scores["answers"]
    assert [each["label"] for each in answers] == ["benign", "malignant"]
    for file, answer in zip(files, answers, strict=True):
        true = np.asarray(Image.open(file.with_stem(f"{file.stem}_mask")).resize((32, 32)))
        mask = np.asarray(Image.open(tmp_path / answer["mask"]))
        assert (mask & true).sum() > 0.4 * (mask | true).sum()
