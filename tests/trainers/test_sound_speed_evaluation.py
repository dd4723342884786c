import json
import shutil

import numpy as np
import pytest
import torch

from sonoset.cards import complex_signals, generate, open_dataset
from sonoset.cards.card.results import add_results
from sonoset.cards.predictions import read_predictions
from sonoset.cards.verification import VerificationError, verify
from sonoset.generators.phantoms.synthetic import write_synthetic_breasts
from sonoset.schemas import Acquisition, InputError, PhantomsRecipe
from sonoset.solvers import simulate
from sonoset.trainers import evaluate, invert, predict
from sonoset.trainers.sound_speed.batches import Rows
from sonoset.trainers.sound_speed.inversion import invert_signals
from sonoset.trainers.sound_speed.safeguards import auroc, relative_misfit
from sonoset.trainers.sound_speed.scoring import tumour_contrasts
from support.geometry import SMALL_RING
from support.photos import tiny_recipe
from support.runs import tiny_sound_speed_run

INSIDE = SMALL_RING.ring_mask()


@pytest.fixture(scope="module")
def breasts(datasets_folder):
    counts = {"train": 48, "validation": 6, "test": 6, "test_tumor": 6}
    recipe = PhantomsRecipe(
        acquisition=SMALL_RING, tumor_diameters_wavelengths=(0.3, 0.8), **counts
    )
    volumes = write_synthetic_breasts(datasets_folder / "volumes", 1)
    generate(recipe, volumes, datasets_folder / "breasts")
    return datasets_folder / "breasts"


@pytest.fixture(scope="module")
def both(photos, photo_run, breasts, datasets_folder):
    breast_run = tiny_sound_speed_run(breasts, datasets_folder / "breast-run").folder
    out = datasets_folder / "both"
    evaluate(photo_run, [photos, breasts], out, beside=[breast_run])
    return out, json.loads((out / "results.json").read_text())


@pytest.fixture(scope="module")
def row(photos):
    return next(open_dataset(photos).rows("test"))


def stored(path, dataset):
    return list(read_predictions(path, open_dataset(dataset).manifest.content_digest))


def test_the_table_holds_the_errors_of_the_stored_predictions(both, photos):
    out, results = both
    assert len(results["errors"]) == 6
    true = {row["id"]: row["sound_speed"] for row in open_dataset(photos).rows("test")}
    predictions = stored(out / "predictions/photo-run-on-learnable.parquet", photos)
    errors = [np.abs(each.sound_speed - true[each.id])[INSIDE].mean() for each in predictions]
    expected = {"mean": np.mean(errors), "sd": np.std(errors, ddof=1)}
    assert results["errors"][0]["mae_m_s"] == pytest.approx(expected, rel=1e-5)
    assert "{mean:.1f} ± {sd:.1f}".format(**expected) in (out / "results.md").read_text()
    assert not any(entry["rows_of_trained_groups"] for entry in results["errors"])
    assert {path.name for path in out.glob("*.png")} == {"reconstructions.png", "tumours.png"}


def test_the_safeguards_tell_photos_from_the_breasts_that_a_run_knows(both):
    by_question = {(each["run"], each["question"]): each for each in both[1]["safeguards"]}
    entry = by_question["breast-run", "other_kind"]
    assert (entry["positives"], entry["negatives"]) == (24, 6)
    assert min(entry["auroc"].values()) > 0.8


def test_auroc_counts_ordered_pairs():
    assert auroc(np.array([True, True, False, False]), np.array([4, 2, 3, 1])) == 0.75
    assert auroc(np.array([True, True]), np.array([1, 2])) is None


@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_a_known_share_of_each_tumour_is_measured(share, breasts):
    tumours, twins = (Rows(open_dataset(breasts), split) for split in ("test_tumor", "test"))
    known = [rows.batch([index]) for rows in (tumours, twins) for index in range(len(rows))]

    class Oracle:
        def answer(self, signals):
            maps = [next(b.maps for b in known if b.signals[0].equal(each)) for each in signals]
            return 7 + share * torch.cat(maps), None

    contrasts = tumour_contrasts(Oracle(), tumours, twins, None)
    assert list(contrasts) == [0.3, 0.8]
    true, recovered = np.concatenate(list(contrasts.values())).T
    assert len(true) == 6
    assert ((true > 10) & (true <= 1548 - 1478)).all()
    np.testing.assert_allclose(recovered, share * true, atol=1e-2)


def test_photos_that_the_run_trained_on_are_named_in_any_dataset(
    photo_run, photos, tiny_photos, tmp_path
):
    trained = {row["group"] for row in open_dataset(photos).rows("train", ["group"])}
    count = sum(row["group"] in trained for row in open_dataset(tiny_photos).rows("train"))
    report = evaluate(photo_run, [tiny_photos], tmp_path, split="train", misfit=False)
    assert report.scores["errors"][0]["rows_of_trained_groups"] == count > 0
    assert f"† {count} of the 12 rows" in report.markdown()


def test_noise_raises_the_error(photo_run, photos, both, tmp_path):
    noisy = evaluate(photo_run, [photos], tmp_path, snr_db=0, misfit=False).scores["errors"][0]
    assert noisy["mae_m_s"]["mean"] > 1.5 * both[1]["errors"][0]["mae_m_s"]["mean"]


def test_another_acquisition_is_refused(photo_run, photo_folder, tmp_path):
    other = Acquisition.model_validate(SMALL_RING.model_dump() | {"frequencies_hz": 4e5})
    generate(tiny_recipe(acquisition=other, train=2), [photo_folder], tmp_path / "other")
    with pytest.raises(InputError, match="frequencies_hz"):
        evaluate(photo_run, [tmp_path / "other"], tmp_path / "out")
    with pytest.raises(InputError, match="frequencies_hz"):
        invert(tmp_path / "other", tmp_path / "out", photo_run)


def test_results_make_a_new_card_that_verifies(photo_run, tiny_photos, tmp_path):
    folder = shutil.copytree(tiny_photos, tmp_path / "photos")
    run = shutil.copytree(photo_run, tmp_path / "run")
    before = open_dataset(folder).manifest
    report = evaluate(run, [folder], misfit=False, add_to_card=True)
    after, card = open_dataset(folder).manifest, (folder / "README.md").read_text()
    assert after.content_digest == before.content_digest
    assert after.files != before.files
    assert report.tables[0].rows[0][3] in card
    verify(folder, sample=1)

    results = report.for_cards[0, "run"]
    assert add_results(open_dataset(folder), "run", results) == after
    add_results(open_dataset(folder), "<b>x</b> | y", results)
    assert "<b>" not in (folder / "README.md").read_text()
    with pytest.raises(InputError, match="other rows"):
        add_results(open_dataset(folder), "run", results.model_copy(update={"content_digest": ""}))

    (folder / "figures/examples.png").write_bytes(b"damaged")
    add_results(open_dataset(folder), "again", results)
    with pytest.raises(VerificationError, match=r"examples\.png"):
        verify(folder, sample=1)
    (folder / "README.md").write_text(card + "My own words.\n")
    with pytest.raises(InputError, match="edited"):
        add_results(open_dataset(folder), "run", results)


def test_predict_agrees_with_evaluate_whatever_the_file(photo_run, photos, both, row, tmp_path):
    signals = complex_signals(row)
    np.save(tmp_path / "a.npy", signals)
    np.save(tmp_path / "b.npy", np.asfortranarray(signals[0] * (1 - np.eye(16))))
    np.savez(tmp_path / "a.npz", signal_real=signals.real, signal_imag=signals.imag)
    inputs = [tmp_path / name for name in ("a.npy", "b.npy", "a.npz")]
    answers = predict(photo_run, inputs, tmp_path).scores["answers"]
    expected = stored(both[0] / "predictions/photo-run-on-learnable.parquet", photos)[0]
    assert [each["map"] for each in answers] == ["a.map.npy", "b.map.npy", "a-2.map.npy"]
    for answer in answers:
        np.testing.assert_allclose(
            np.load(tmp_path / answer["map"]), expected.sound_speed, atol=0.05
        )
        assert answer["misfit"] == pytest.approx(expected.scores["misfit"], rel=0.01)
    np.save(tmp_path / "scaled.npy", 3 * signals)
    assert "Do not trust" in predict(photo_run, [tmp_path / "scaled.npy"], tmp_path).notes[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (np.conj, "conjugate"),
        (np.real, "complex"),
        (lambda signals: signals[:, :8], "shape"),
        (lambda signals: signals * np.nan, "NaN"),
        (lambda signals: signals.astype(object), "object"),
    ],
)
def test_predict_refuses_what_is_not_signals(change, message, photo_run, row, tmp_path):
    np.save(tmp_path / "bad.npy", change(complex_signals(row)))
    with pytest.raises(InputError, match=message):
        predict(photo_run, [tmp_path / "bad.npy"], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_true_map_has_no_misfit_and_a_mirrored_one_has(row):
    assert relative_misfit(row["sound_speed"], complex_signals(row), SMALL_RING) < 1e-6
    assert relative_misfit(row["sound_speed"][::-1], complex_signals(row), SMALL_RING) > 1e-3


def test_inversion_recovers_a_smooth_bump_from_water():
    axis = SMALL_RING.node_coordinates_m() * 1000
    bump = 50 * np.exp(-((axis - 0.8) ** 2 + axis[:, None] ** 2) / 2) * INSIDE
    inverted, _ = invert_signals(simulate(1500 + bump, SMALL_RING), SMALL_RING, iterations=15)
    assert np.abs(inverted - 1500 - bump).sum() < 0.15 * bump.sum()


def test_inversion_from_the_network_lowers_its_misfit(photo_run, photos, tmp_path):
    methods = invert(photos, tmp_path, photo_run, rows=2, iterations=8).scores["methods"]
    assert list(methods) == ["network", "from_water", "from_network"]
    assert methods["from_network"]["misfit"]["mean"] < 0.5 * methods["network"]["misfit"]["mean"]
    assert len(stored(tmp_path / "predictions/from_water.parquet", photos)) == 2
