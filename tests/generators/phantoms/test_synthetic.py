"""Procedural breasts and drawn lesions, as the rows of a dataset."""

import shlex
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from sonoset.cards import generate, verify
from sonoset.cards.publishing.licences import check_may_be_public
from sonoset.generators.phantoms import write_synthetic_breasts
from sonoset.schemas import InputError, PhantomsRecipe, load_recipe
from support.commands import sonoset
from support.folders import checksums
from support.geometry import SMALL_RING
from support.phantoms import dome, save
from support.planned_versions import version

ROOT = Path(__file__).parents[3]


def recipe(**fields):
    counts = {"train": 6, "validation": 1, "test": 2, "test_tumor": 0}
    return PhantomsRecipe(**counts | fields)


def test_every_row_is_another_person_and_more_rows_change_none():
    small = version(recipe(), "synthetic")
    large = version(recipe(train=9, test=3), "synthetic")
    extended = version(recipe(train=9, test=3), [], small)
    maps = [row["sound_speed"] for rows in large.rows.values() for row in rows]
    assert len({each.tobytes() for each in maps}) == large.details.subjects == 13
    for split, rows in small.rows.items():
        for made in (large, extended):
            own = [row["sound_speed"] for row in made.rows[split]]
            np.testing.assert_array_equal(own[: len(rows)], [row["sound_speed"] for row in rows])
    assert not np.array_equal(
        maps[0], version(recipe(seed=1), "synthetic").rows["train"][0]["sound_speed"]
    )


def test_a_number_of_breasts_gives_several_sections_of_each_in_one_split():
    made = version(recipe(train=16, synthetic={"breasts": 10}), "synthetic")
    assert set(Counter(made.sources("train")).values()) == {2}
    assert len({row["sound_speed"].tobytes() for row in made.rows["train"]}) == 16
    assert len({(row["source"], row["density_class"]) for row in made.rows["train"]}) == 8
    assert not set(made.sources("train")) & set(made.sources("test"))


def test_a_rows_columns_describe_its_map():
    settings = {"class_shares": {"dense": 1}, "lesions": {"rate": 1, "type_shares": {"cyst": 1}}}
    own = recipe(synthetic=settings, tissue_map=True)
    names, inside = own.code_names, own.acquisition.region.mask()
    for row in (row for rows in version(own, "synthetic").rows.values() for row in rows):
        speed, tissue = row["sound_speed"], np.take(names, row["tissue"])
        assert (row["density_class"], row["lesion_type"], row["has_tumor"]) == (
            "dense",
            "cyst",
            True,
        )
        assert np.median(speed[row["tumor_mask"] > 0]) == pytest.approx(1530)
        assert (tissue[row["tumor_mask"] > 0] == "cyst").mean() > 0.95
        assert np.median(speed[tissue == "fibroglandular"]) == pytest.approx(1515, abs=6)
        assert (speed[~inside] == 1500).all()
        assert (tissue[~inside] == "water").all()
        healthy = tissue[~np.isin(tissue, ["water", "skin", "cyst"])]
        gland = np.isin(healthy, ["fibroglandular", "duct"]).mean()
        assert row["gland_fraction"] == pytest.approx(gland, abs=0.12)


def test_the_clinical_recipe_draws_breasts_at_their_true_size():
    clinical = load_recipe(ROOT / "recipes/clinical-breasts.toml")
    assert clinical.train + clinical.validation + clinical.test == 8000
    assert len(clinical.acquisition.frequencies_hz) == 8
    small = clinical.model_copy(update={"train": 2, "validation": 0, "test": 0})
    for row in version(small, "synthetic").rows["train"]:
        width_mm = 0.4 * np.ptp(np.argwhere(row["density"] != 994), axis=0).max()
        assert (row["magnification"], 30 < width_mm < 161) == (1, True)
        assert row["attenuation"].max() > 1
    with pytest.raises(InputError, match="width_mm"):
        version(recipe(size="true"), "synthetic")


def test_twins_are_rows_without_a_lesion():
    made = version(recipe(test=10, test_tumor=None), "synthetic")
    healthy = {row["id"] for row in made.rows["test"] if not row["has_tumor"]}
    assert 0 < len(healthy) < 10
    assert {row["twin_id"] for row in made.rows["test_tumor"]} == healthy


def test_label_volumes_get_lesions_on_request_and_keep_all_else(tmp_path):
    path, fields = save(tmp_path, "a.npy", dome()), {"labels": "oa-breast", "pixel_size_mm": 2}
    plain = version(recipe(**fields), path)
    drawn = version(recipe(lesions={"rate": 1, "type_shares": {"smooth": 1}}, **fields), path)
    for before, after in zip(plain.rows["train"], drawn.rows["train"], strict=True):
        changed = after["sound_speed"] != before["sound_speed"]
        assert (before["lesion_type"], after["lesion_type"]) == ("", "smooth")
        assert np.median(after["sound_speed"][after["tumor_mask"] > 0]) == pytest.approx(1541)
        assert after["tumor_mask"].sum() <= changed.sum() < 2 * after["tumor_mask"].sum()
    with pytest.raises(InputError, match="voxel size"):
        version(recipe(labels="oa-breast", lesions={}), path)


def test_written_volumes_are_read_with_no_recipe(tmp_path):
    paths = write_synthetic_breasts(tmp_path)
    assert [np.load(path).shape for path in paths] == [(48, 96, 96)] * 5
    made = version(PhantomsRecipe(), tmp_path)
    assert (made.details.subjects, made.details.split_by) == (5, "subject")
    assert sum(made.details.split_items.values()) > 100


def test_the_cards_command_makes_the_same_dataset_which_may_be_public(tmp_path):
    first = tmp_path / "first"
    manifest = generate(recipe(acquisition=SMALL_RING, tissue_map=True), "synthetic", first)
    check_may_be_public(manifest.provenance)
    assert verify(first, sample=1, solver="frontal").rows == 9
    before, card = checksums(first), (first / "README.md").read_text()
    (command,) = (line for line in card.splitlines() if line.startswith("sonoset generate"))
    assert sonoset(*shlex.split(command)[1:], ranks=2, cwd=first).returncode == 0
    assert checksums(first / "DIR") == before


def test_the_rate_of_lesions_is_followed():
    rows = version(recipe(train=400, synthetic={"lesions": {"rate": 0.5}}), "synthetic").rows
    assert sum(row["has_tumor"] for row in rows["train"]) == pytest.approx(200, abs=28)
