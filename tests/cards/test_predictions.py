import math

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sonoset.cards.predictions import (
    Prediction,
    predicted_ids,
    read_predictions,
    write_predictions,
)
from sonoset.generators.job.atomic import partial_path
from sonoset.schemas.errors import InputError

DIGEST = "a" * 64


@pytest.fixture
def path(tmp_path):
    return tmp_path / "predictions.parquet"


def test_maps_come_back_in_their_own_orientation(path):
    maps = np.random.default_rng(0).uniform(1400, 1700, (150, 5, 3)).astype(np.float32)
    written = (
        Prediction(f"test-{index}", each.T, scores={"mae": np.float32(index), "misfit": math.nan})
        for index, each in enumerate(maps)
    )
    write_predictions(path, written, DIGEST)

    chosen = list(read_predictions(path, DIGEST, ["test-149", "test-2", "absent"]))

    assert [each.id for each in chosen] == ["test-2", "test-149"]
    np.testing.assert_array_equal(chosen[1].sound_speed, maps[149].T)
    assert chosen[1].scores["mae"] == 149
    assert math.isnan(chosen[1].scores["misfit"])
    assert predicted_ids(path, DIGEST) == [f"test-{index}" for index in range(150)]


def test_labels_come_back_with_their_probabilities(path):
    written = [Prediction("a", label="benign", probabilities={"malignant": 0.25, "benign": 0.75})]
    write_predictions(path, written, DIGEST)
    assert list(read_predictions(path, DIGEST)) == written


@pytest.mark.parametrize("label", ["benign", None])
def test_masks_come_back_with_or_without_a_label(label, path):
    mask = np.arange(12).reshape(3, 4) % 5 == 0
    write_predictions(path, [Prediction("a", label=label, mask=mask)], DIGEST)
    (read,) = read_predictions(path, DIGEST)
    assert (read.label, read.mask.dtype) == (label, bool)
    np.testing.assert_array_equal(read.mask, mask)


def test_predictions_for_other_data_are_refused(path):
    write_predictions(path, [Prediction("a", label="benign")], DIGEST)
    with pytest.raises(InputError, match="another dataset"):
        read_predictions(path, "b" * 64)


def test_a_newer_format_is_named(path):
    metadata = {"sonoset.predictions_version": "2", "sonoset.content_digest": DIGEST}
    pq.write_table(pa.table({"id": ["a"]}, metadata=metadata), path)
    with pytest.raises(InputError, match="format version 2"):
        read_predictions(path, DIGEST)


def test_other_files_are_refused(path):
    with pytest.raises(InputError, match="no file of predictions"):
        read_predictions(path, DIGEST)
    path.write_text("id,label\n")
    with pytest.raises(InputError, match="not a file of sonoset's predictions"):
        read_predictions(path, DIGEST)
    pq.write_table(pa.table({"id": ["a"]}), path)
    with pytest.raises(InputError, match="not a file of sonoset's predictions"):
        read_predictions(path, DIGEST)


def test_a_failed_write_keeps_the_earlier_file(path):
    earlier = [Prediction("a", label="benign")]
    write_predictions(path, earlier, DIGEST)
    mixed = [*earlier, Prediction("b", label="benign", scores={"distance": 1})]

    with pytest.raises(InputError, match="b has other fields"):
        write_predictions(path, mixed, DIGEST)

    assert list(path.parent.iterdir()) == [path]
    assert list(read_predictions(path, DIGEST)) == earlier


def test_a_link_under_the_unfinished_name_is_not_followed(path):
    precious = path.with_name("precious")
    precious.write_text("mine")
    partial_path(path).symlink_to(precious)
    write_predictions(path, [Prediction("a", label="benign")], DIGEST)
    assert precious.read_text() == "mine"
