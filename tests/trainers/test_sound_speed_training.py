import itertools
import json
import shutil

import datasets
import numpy as np
import pytest
import torch

from sonoset.cards import complex_signals, open_dataset
from sonoset.schemas import Acquisition, InputError
from sonoset.schemas.training import SoundSpeedTraining
from sonoset.solvers import simulate
from sonoset.trainers import evaluate, hardware, open_run, train
from sonoset.trainers.sound_speed import training
from sonoset.trainers.sound_speed.batches import Batch, Rows, flipped_and_turned, with_noise
from sonoset.trainers.sound_speed.network import SoundSpeedNetwork, load_network
from support.geometry import SMALL_RING
from support.runs import TINY_SOUND_SPEED, tiny_sound_speed_run

NETWORKS = {
    "backprojection": {"steps": 24},
    "resnet": {"network": "resnet", "widths": (8, 16), "steps": 60, "learning_rate": 5e-3},
}


def weights(run):
    return (run.folder / "weights.safetensors").read_bytes()


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("network", NETWORKS)
def test_it_learns_unless_the_targets_are_shuffled(
    network, shuffled, photos, tmp_path, monkeypatch
):
    arrays = Rows.arrays

    def shuffled_arrays(rows, column, indices):
        if column == "sound_speed" and rows.split == "train":
            indices = np.random.default_rng(0).permutation(len(rows))[indices]
        return arrays(rows, column, indices)

    if shuffled:
        monkeypatch.setattr(Rows, "arrays", shuffled_arrays)
    run = tiny_sound_speed_run(photos, tmp_path / "run", batch_size=16, **NETWORKS[network])
    (error,) = evaluate(run.folder, [photos], misfit=False).scores["errors"]
    has_learnt = error["mae_m_s"]["mean"] < 0.7 * error["constant_mae_m_s"]["mean"]
    assert has_learnt != shuffled


def test_the_steps_improve_on_the_back_projection_alone(photos, photo_run):
    network, batch = (
        load_network(open_run(photo_run)),
        Rows(open_dataset(photos), "train").batch(range(192)),
    )
    alone = network.backprojection(batch.signals) + SMALL_RING.water_speed_m_s
    whole = network.answer(batch.signals)[0]
    assert network.errors(whole, batch.maps).mean() < network.errors(alone, batch.maps).mean()


def test_batches_hold_what_load_dataset_gives(photos):
    indices = [191, 0, 64, 63]
    plain = datasets.load_dataset(str(photos), split="train").with_format("numpy")[indices]
    batch = Rows(open_dataset(photos), "train").batch(indices)
    np.testing.assert_array_equal(batch.maps, plain["sound_speed"])
    np.testing.assert_array_equal(batch.signals, complex_signals(plain))


def test_flipped_and_turned_rows_are_still_solutions(photos):
    batch = Rows(open_dataset(photos), "train").batch([0] * 8)
    changed = flipped_and_turned(batch, np.random.default_rng(0))
    assert len(changed.maps.unique(dim=0)) == 8
    for signals, sound_speed in zip(*changed, strict=True):
        np.testing.assert_allclose(simulate(sound_speed.numpy(), SMALL_RING), signals, atol=1e-6)


def test_noise_has_the_stated_snr_whatever_the_diagonal():
    signals = torch.full((4, 1, 64, 64), 0.03 + 0.04j) + 50 * torch.eye(64)
    noise = with_noise(Batch(signals, None), 20, np.random.default_rng(0)).signals - signals
    assert noise.abs().square().mean().sqrt() == pytest.approx(0.005, rel=0.02)


@pytest.mark.parametrize("network", NETWORKS)
def test_an_interrupted_run_ends_in_the_same_bytes(
    network, tiny_photos, tmp_path, monkeypatch, interruption
):
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    settings = TINY_SOUND_SPEED | NETWORKS[network] | {"steps": 9, "snr_db": 30}
    clean = train(tiny_photos, tmp_path / "clean", **settings)
    with pytest.raises(KeyboardInterrupt):
        train(tiny_photos, tmp_path / "cut", progress=interruption(4), **settings)
    with pytest.raises(InputError, match="unfinished"):
        open_run(tmp_path / "cut")
    resumed = train(tiny_photos, tmp_path / "cut", progress=interruption(6), **settings)
    assert weights(resumed) == weights(clean)
    assert weights(train(tiny_photos, tmp_path / "other", **settings, seed=1)) != weights(clean)


def test_only_the_budget_of_a_run_can_change(tiny_photos, photos, tmp_path):
    out = tmp_path / "run"
    first = train(tiny_photos, out, **TINY_SOUND_SPEED)
    assert train(tiny_photos, out, **TINY_SOUND_SPEED).record == first.record
    longer = train(tiny_photos, out, **TINY_SOUND_SPEED | {"steps": None, "epochs": 4})
    assert (longer.record.spent.epochs, longer.record.spent.steps) == (4, 12)
    assert longer.record.history[:2] == first.record.history
    with pytest.raises(InputError, match="seed = 5, not 0"):
        train(tiny_photos, out, **TINY_SOUND_SPEED, seed=5)
    with pytest.raises(InputError, match="other rows"):
        train(photos, out, **TINY_SOUND_SPEED)
    with pytest.raises(InputError, match="neither empty nor a run"):
        train(photos, tmp_path, **TINY_SOUND_SPEED)
    shutil.rmtree(out / "checkpoints")
    with pytest.raises(InputError, match="not the checkpoints"):
        train(tiny_photos, out, **TINY_SOUND_SPEED)
    assert open_run(out).record == longer.record


def test_the_weights_are_those_of_the_best_validation_loss(tiny_photos, tmp_path, monkeypatch):
    # The last epoch climbs its loss.
    monkeypatch.setattr(training, "_learning_rate", lambda *given: -0.02 if given[2] > 5 else 1e-3)
    run = tiny_sound_speed_run(tiny_photos, tmp_path / "run", steps=9)
    losses = [entry["validation_mae"] for entry in run.record.history]
    report = evaluate(run.folder, [tiny_photos], split="validation", misfit=False)
    assert min(losses) < losses[-1]
    assert report.scores["errors"][0]["mae_m_s"]["mean"] == pytest.approx(min(losses), rel=1e-4)
    assert "chose its weights" in report.markdown()


def test_a_budget_in_minutes_ends_the_run(tiny_photos, tmp_path, monkeypatch):
    ticks = itertools.count()
    monkeypatch.setattr(hardware.Stopwatch, "read", lambda _: 10.0 * next(ticks))
    spent = tiny_sound_speed_run(tiny_photos, tmp_path / "run", steps=None, minutes=1).record.spent
    assert 3 <= spent.steps <= 6
    assert spent.seconds >= 60


def test_time_spent_stopped_is_not_counted(monkeypatch):
    now = {"wall": 0, "processor": 0}
    monkeypatch.setattr(hardware.time, "monotonic", lambda: now["wall"])
    monkeypatch.setattr(hardware.time, "process_time", lambda: now["processor"])
    clock = hardware.Stopwatch()
    now.update(wall=600, processor=1)
    assert clock.read() == 1
    now.update(wall=602, processor=9)
    assert clock.read() == 3


@pytest.mark.parametrize("network", NETWORKS)
def test_other_rings_and_several_frequencies_work(network):
    changes = {"element_count": 15, "frequencies_hz": (4e5, 5e5), "grid_size": 45}
    acquisition = Acquisition.model_validate(SMALL_RING.model_dump() | changes)
    model = SoundSpeedNetwork(acquisition, SoundSpeedTraining(network=network, widths=(4, 4, 4)))
    maps, _ = model.answer(torch.ones((2, 2, 15, 15), dtype=torch.complex64))
    assert maps.shape == (2, 45, 45)
    assert (maps[:, ~acquisition.ring_mask()] == 1500).all()


def test_a_back_projection_too_large_for_memory_is_refused():
    with pytest.raises(InputError, match="resnet"):
        SoundSpeedNetwork(Acquisition.preset("ring220"), SoundSpeedTraining())


def test_a_failed_start_leaves_the_folder_free(tiny_photos, tmp_path, monkeypatch):
    def refuse(*_):
        raise InputError("no")

    with monkeypatch.context() as patch:
        patch.setattr(training, "_fit_first_layers", refuse)
        with pytest.raises(InputError, match="no"):
            train(tiny_photos, tmp_path, **TINY_SOUND_SPEED)
    assert train(tiny_photos, tmp_path, **TINY_SOUND_SPEED, seed=1).record.spent.steps == 6


def test_a_tiny_run_is_small_holds_no_pickle_and_names_no_path(tiny_photos, tmp_path):
    run = tiny_sound_speed_run(tiny_photos, tmp_path / "run", checkpoints=True)
    files = [path for path in run.folder.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} == {".json", ".safetensors"}
    assert not any(str(tiny_photos.parent).encode() in path.read_bytes() for path in files)
    assert sum(path.stat().st_size for path in files if path.parent == run.folder) < 300_000


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("run.json", lambda fields: fields | {"format_version": 2}, "Upgrade sonoset"),
        ("run.json", lambda fields: [fields], "not the record"),
        ("run.json", lambda f: f | {"recipe": f["recipe"] | {"widths": [9]}}, "does not fit"),
        ("run.json", lambda f: f | {"recipe": f["recipe"] | {"widths": [10**6]}}, "widths"),
        ("run.json", lambda fields: fields | {"recipe": {"task": "bmode"}}, "different tasks"),
        ("seen.json", lambda _: {}, "damaged"),
        ("weights.safetensors", None, "damaged"),
    ],
)
def test_a_damaged_or_newer_run_is_refused(name, change, message, photo_run, photos, tmp_path):
    path = shutil.copytree(photo_run, tmp_path / "run") / name
    if change:
        path.write_text(json.dumps(change(json.loads(path.read_text()))))
    else:
        torch.save({}, path)
    with pytest.raises(InputError, match=message):
        evaluate(path.parent, [photos], limit=1)


def test_a_link_in_a_run_cannot_lead_results_elsewhere(photo_run, photos, tmp_path):
    run = shutil.copytree(photo_run, tmp_path / "run", ignore=shutil.ignore_patterns("evaluation"))
    (run / "evaluation").symlink_to(tmp_path)
    with pytest.raises(InputError, match="leads outside"):
        evaluate(run, [photos], limit=1)
