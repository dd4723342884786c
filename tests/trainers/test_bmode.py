import dataclasses
import itertools
import json
import shutil
from typing import get_args

import datasets
import numpy as np
import pytest
import timm
import torch

from sonoset.cards import open_dataset
from sonoset.cards.predictions import read_predictions
from sonoset.cards.verification import verify
from sonoset.schemas import InputError, SonosetError
from sonoset.schemas.training import Backbone, BmodeTraining
from sonoset.trainers import evaluate, hardware, open_run, predict, train
from sonoset.trainers.bmode import epochs
from sonoset.trainers.bmode.combining import combine
from sonoset.trainers.bmode.images import Images, fold_roles
from sonoset.trainers.bmode.metrics import fold_metrics
from sonoset.trainers.bmode.network import ChannelNetwork, augmented
from support.runs import learnable_bmode, use_small_backbone

LEARNING = {"weights": "random", "learning_rate": 3e-3, "epochs": 4, "precision": "float32"}
BRIEF = LEARNING | {"steps_per_epoch": 1, "epochs": 2}


@pytest.fixture
def small_backbone(monkeypatch):
    use_small_backbone(monkeypatch)


@pytest.fixture(scope="module")
def scans(datasets_folder):
    return learnable_bmode(datasets_folder)


@pytest.fixture(scope="module")
def run(scans, datasets_folder):
    with pytest.MonkeyPatch.context() as patch:
        use_small_backbone(patch)
        return train(scans, datasets_folder / "bmode-run", **LEARNING)


def has_learnt(report):
    rules = report.scores["evaluations"][0]["rules"]
    return rules["separate"]["simple_voting"]["accuracy"]["mean"] > 0.6


def test_it_learns_and_its_results_reach_the_card_and_the_viewer(run, scans, tmp_path):
    folder = shutil.copytree(scans, tmp_path / "scans")
    report = evaluate(run.folder, [folder], tmp_path / "out", add_to_card=True)
    assert has_learnt(report)
    (entry,) = report.scores["evaluations"]
    assert entry["images_of_trained_groups"] == entry["images_with_duplicate_in_training"] == 0
    for channel in ("bmode", "entropy", "phase"):
        separate, scored = (rule[channel]["accuracy"]["mean"] for rule in entry["rules"].values())
        assert separate <= scored
    assert "Weighted averaging" in (folder / "README.md").read_text()
    verify(folder)
    dataset = open_dataset(folder)
    path = tmp_path / "out/predictions/bmode-run-on-scans.parquet"
    answers = {
        each.id: each.label for each in read_predictions(path, dataset.manifest.content_digest)
    }
    names = run.record.dataset.labels
    correct = [answers[row["id"]] == names[row["label"]] for row in dataset.rows("test")]
    assert np.mean(correct) == entry["rules"]["separate"]["simple_voting"]["fold_accuracies"][0]


def test_shuffled_labels_fail_that_check(scans, tmp_path, monkeypatch, small_backbone):
    def shuffled(dataset, of=Images.of):
        images = of(dataset)
        np.random.default_rng(0).shuffle(images.labels)
        return images

    with monkeypatch.context() as patch:
        patch.setattr(Images, "of", shuffled)
        train(scans, tmp_path / "run", **LEARNING)
    assert not has_learnt(evaluate(tmp_path / "run", [scans]))


def test_predict_classifies_image_files(run, datasets_folder, tmp_path, small_backbone):
    files = [datasets_folder / f"bmode-files/{n}/{n} (5).png" for n in ("benign", "malignant")]
    answers = predict(run.folder, files, tmp_path).scores["answers"]
    assert [each["label"] for each in answers] == ["benign", "malignant"]
    assert sum(answers[0]["probabilities"].values()) == pytest.approx(1)
    with pytest.raises(InputError, match=r"run\.json"):
        predict(run.folder, [run.folder / "run.json"], tmp_path)


def test_the_kept_weights_give_the_kept_predictions(run, scans, tmp_path, small_backbone):
    moved = shutil.copytree(run.folder, tmp_path / run.name)
    record = json.loads((moved / "run.json").read_text())
    record["dataset"]["content_digest"] = "another"
    (moved / "run.json").write_text(json.dumps(record))
    anew, kept = (
        evaluate(folder, [scans], tmp_path / "out").scores["evaluations"][0]["rules"]
        for folder in (moved, run.folder)
    )
    for method, scores in anew["kept"].items():
        assert scores["fold_accuracies"] == kept["separate"][method]["fold_accuracies"]
    assert len(list(moved.glob("weights/*"))) == 15


def test_other_maps_and_other_tasks_are_refused(run, datasets_folder, tiny_photos):
    with pytest.raises(InputError, match="feature maps"):
        evaluate(run.folder, [learnable_bmode(datasets_folder, "paper")])
    with pytest.raises(InputError, match="holds photos data"):
        evaluate(run.folder, [tiny_photos])


def test_the_papers_protocol_says_what_leaks(datasets_folder, tmp_path, small_backbone):
    leaky = learnable_bmode(datasets_folder, "paper")
    train(leaky, tmp_path, protocol="paper", **BRIEF)
    report = evaluate(tmp_path, [leaky])
    (entry,) = report.scores["evaluations"]
    count = Images.of(open_dataset(leaky)).values("duplicate_in_other_fold").sum()
    assert entry["images_with_duplicate_in_training"] == entry["images_of_trained_groups"] == count
    assert list(entry["rules"]) == ["scored", "separate"]
    assert f"{count} with a duplicate" in report.markdown()


def test_an_interrupted_run_ends_level_and_goes_on(scans, tmp_path, interruption, small_backbone):
    clean = train(scans, tmp_path / "clean", **BRIEF)
    with pytest.raises(KeyboardInterrupt):
        train(scans, tmp_path / "cut", progress=interruption(22), **BRIEF)
    assert open_run(tmp_path / "cut").record.spent.epochs == 1
    assert len(evaluate(tmp_path / "cut", [scans]).tables) == 2
    resumed = train(scans, tmp_path / "cut", progress=interruption(10), **BRIEF | {"epochs": 1})
    assert resumed.record.spent.epochs == 2
    for path in [clean.folder / "epochs.safetensors", *clean.folder.glob("weights/*")]:
        assert (resumed.folder / path.relative_to(clean.folder)).read_bytes() == path.read_bytes()


def test_no_epoch_starts_that_the_minutes_cannot_hold(scans, tmp_path, monkeypatch, small_backbone):
    monkeypatch.setattr(hardware.Stopwatch, "read", lambda _: 4.0)
    settings = BRIEF | {"epochs": None}
    assert train(scans, tmp_path, minutes=0.1, **settings).record.spent.epochs == 1
    assert train(scans, tmp_path, minutes=2.9, **settings).record.spent.seconds == 120


def test_extended_maps_are_extra_samples(datasets_folder, tmp_path, small_backbone):
    extended = learnable_bmode(datasets_folder, extra_entropy_windows=(9,), extra_phases=("axial",))
    folds = Images.of(open_dataset(extended)).folds
    sizes = [fold_roles(folds, fold, "grouped")[0].sum() for fold in range(5)]
    run = train(extended, tmp_path, **LEARNING | {"epochs": 1, "batch_size": 16})
    assert run.record.spent.steps == sum(
        len(range(0, maps * size - 1, 16)) for size in sizes for maps in (1, 2, 2)
    )


def test_no_scored_image_picks_its_own_epoch_under_the_separate_rule(run, monkeypatch):
    # In each fold, epoch 0 is right on the even rows alone, and epoch 1 on the odd ones.
    folds, labels = np.repeat(range(5), 4), np.zeros(20, int)
    history = np.zeros((2, 5, 3, 20, 2), np.float32)
    for epoch, row in itertools.product(range(2), range(20)):
        history[epoch, :, :, row, int(row % 2 != epoch)] = 1
    monkeypatch.setattr(epochs, "read_epochs", lambda _: (history, labels, folds))
    paper = type(run)(
        run.folder, run.record.model_copy(update={"recipe": BmodeTraining(protocol="paper")})
    )
    for rule, accuracy in (("scored", 0.5), ("separate", 0)):
        probabilities, _, _ = epochs.picked_predictions(paper, np.arange(20), rule)
        assert (probabilities.argmax(-1) == labels).mean() == accuracy


@pytest.mark.parametrize(
    ("method", "answers"),
    [
        ("simple_voting", [0, 2]),
        ("weighted_voting", [1, 0]),
        ("simple_averaging", [1, 2]),
        ("weighted_averaging", [0, 0]),
    ],
)
def test_combinations_and_their_ties(method, answers):
    two_against_a_sure_one = [[0.6, 0.4, 0], [0.55, 0.45, 0], [0.1, 0.9, 0]]
    all_differ = [[0.6, 0, 0.4], [0, 0.55, 0.45], [0.25, 0.25, 0.5]]
    probabilities = np.array([two_against_a_sure_one, all_differ]).swapaxes(0, 1)
    scores = combine(method, probabilities, np.array([[0.9] * 2, [0.1] * 2, [0.1] * 2]))
    assert scores.argmax(1).tolist() == answers
    np.testing.assert_allclose(scores.sum(1), 1)


def test_metrics_against_a_case_worked_by_hand():
    labels, first = np.tile([0, 0, 0, 1], 5), np.tile([0.9, 0.8, 0.3, 0.4], 5)
    metrics = fold_metrics(np.stack([first, 1 - first], 1), labels, np.repeat(range(5), 4))
    expected = {"accuracy": 3 / 4, "recall": 5 / 6, "precision": 3 / 4, "f1": 11 / 15, "auc": 2 / 3}
    assert {name: metrics[name]["mean"] for name in expected} == pytest.approx(expected)


def test_augmentation_mirrors_but_never_flips_depth():
    torch.manual_seed(0)
    images = torch.zeros(32, 1, 32, 32)
    images[..., :10, :10] = 1
    changed = augmented(images, BmodeTraining())
    noise = changed[..., 20:, :].std((1, 2, 3))
    assert 8 < (noise == 0).sum() < 24
    assert noise.max() == pytest.approx(0.02, rel=0.2)
    assert 8 < (changed[..., 16:].sum((1, 2, 3)) > 30).sum() < 24
    still = BmodeTraining(noise_std=0, mirror=False, rotation_deg=0, zoom=0, shift=0)
    torch.testing.assert_close(augmented(images, still), images)


@pytest.mark.parametrize("backbone", get_args(Backbone))
def test_every_backbone_feeds_its_thousand_outputs_to_the_head(backbone):
    assert timm.get_pretrained_cfg(f"{backbone}.tv_in1k").hf_hub_id == f"timm/{backbone}.tv_in1k"
    with torch.device("meta"):
        network = ChannelNetwork(backbone, 3, pretrained=False).eval()
        assert network.backbone(torch.empty(2, 3, 256, 256)).shape == (2, network.head.in_features)


def test_a_real_resnet_learns_a_batch(scans, tmp_path):
    torch.manual_seed(0)
    images, network = (
        Images.of(open_dataset(scans)),
        ChannelNetwork("resnet18", 3, pretrained=False),
    )
    batch, labels = network.as_input(images.pixels(["bmode"], tmp_path)[0, :8]), images.labels[:8]
    optimiser = torch.optim.Adam(network.parameters(), 1e-4, fused=True)
    for _ in range(5):
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits := network(batch), torch.tensor(labels)).backward()
        optimiser.step()
    assert logits.argmax(1).tolist() == labels.tolist()


def test_weights_that_cannot_be_downloaded_are_an_error(scans, tmp_path, monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(timm.models._hub, "hf_hub_download", offline)
    with pytest.raises(SonosetError, match=r"timm/resnet18\.tv_in1k cannot be downloaded"):
        train(scans, tmp_path, epochs=1)
    assert not list(tmp_path.iterdir())


def test_a_cell_cannot_name_a_file_elsewhere(scans, tmp_path):
    images, outside = Images.of(open_dataset(scans)), tmp_path / "private.png"
    images.table[0]["bmode"].save(outside)
    table = images.table.remove_columns("bmode")
    table = table.add_column("bmode", [{"bytes": None, "path": str(outside)}] * len(table))
    table = table.cast_column("bmode", datasets.Image())
    with pytest.raises(InputError, match="damaged"):
        dataclasses.replace(images, table=table).pixels(["bmode"], tmp_path)
