"""`--extend`, `--exclude` and `--like`."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from sonoset.cards import generate, open_dataset
from sonoset.cards.verification import verify
from sonoset.generators.bmode import feature_maps
from sonoset.generators.bmode.names import read_key
from sonoset.schemas import BmodeRecipe, InputError
from support.bmode import annotated_shift
from support.bmode_collections import (
    made,
    numbered,
    save,
    scan,
    stored_rows,
    write_scans,
    write_table,
)
from support.folders import checksums

STORED = Path(__file__).parents[2] / "stored/format-1"
SEARCHING = {"duplicate_threshold": 0.3}
NAMES = numbered(12)


def by_file(rows, out):
    key = read_key(out.with_name(f"{out.name}.key.csv"))
    return {key[source].file: row for source, row in rows.items()}


def assert_kept(old, new):
    for source, row in old.items():
        np.testing.assert_equal({name: new[source][name] for name in row}, row)


def table_of(folder, patients):
    lines = [(name, name.split("/")[0], patient) for name, patient in patients.items()]
    return write_table(folder / "t.csv", "file,label,patient", lines)


@pytest.fixture(scope="module")
def first_version(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    for name in NAMES:
        save(folder / "source" / name, scan(name, (96, 112)))
    table = table_of(folder, {name: f"Z{index}" for index, name in enumerate(NAMES)})
    made(folder / "source", folder / "v1", labels=table)
    return folder


@pytest.fixture
def folder(first_version, tmp_path):
    return shutil.copytree(first_version, tmp_path / "work")


@pytest.mark.parametrize("old_files_are_given", [True, False])
def test_old_rows_stay_and_new_ones_join_their_copy_or_patient(folder, old_files_are_given):
    v1, source, before = folder / "v1", folder / "source", checksums(folder / "v1")
    old_rows = stored_rows(v1)
    old = by_file(old_rows, v1)
    apart = next(name for name in NAMES if old[name]["fold"] != old[NAMES[0]]["fold"])
    patients = {name: f"Z{index}" for index, name in enumerate(NAMES)}
    new = {"benign/copy.png": "N1", "benign/same.png": "z-04", "benign/bridge.png": patients[apart]}
    new |= {"cyst/a.png": "N2", "cyst/b.png": "N3"}
    if not old_files_are_given:
        shutil.rmtree(source)
        patients = {}
    write_scans(source, new)
    for name, original in (("copy", NAMES[2]), ("bridge", NAMES[0])):
        pixels = annotated_shift(scan(original, (96, 112)), np.random.default_rng(0))
        save(source / f"benign/{name}.png", pixels)
    table = table_of(folder, patients | new)
    rows = made(source, folder / "v2", SEARCHING, labels=table, extend=v1)
    assert_kept(old_rows, rows)
    added = by_file(rows, folder / "v2")
    assert added.keys() - old.keys() == new.keys() - {"benign/bridge.png"}
    for name, joined, column in (("copy", 2, "duplicate_group"), ("same", 4, "patient")):
        for key in ("group", "fold", "split", column):
            assert added[f"benign/{name}.png"][key] == old[NAMES[joined]][key]
    assert added["cyst/a.png"]["label"] == 2
    assert len({row["patient"] for row in rows.values()}) == 15
    assert "| would join two folds | 1 |" in (folder / "v2/README.md").read_text()
    assert checksums(folder / "v2/feature_maps") == checksums(v1 / "feature_maps")
    assert checksums(v1) == before
    assert verify(open_dataset(folder / "v2"), against=open_dataset(v1)).rows == 16


def test_without_the_old_files_or_their_key_a_new_patient_is_a_question(folder):
    (folder / "v1.key.csv").unlink()
    new = write_scans(folder / "new", ["benign/a.png"])
    table = table_of(folder, {"benign/a.png": "Z4"})
    with pytest.raises(InputError, match=r"patients of 12 images.*key file"):
        made(new, folder / "v2", labels=table, extend=folder / "v1")


def test_new_images_without_the_patients_that_the_old_ones_had_are_a_question(folder):
    write_scans(folder / "source", ["benign/new.png"])
    with pytest.raises(InputError, match="knows its patients"):
        made(folder / "source", folder / "v2", extend=folder / "v1")
    assert len(made(folder / "source", folder / "v2", extend=folder / "v1", no_patients=True)) == 13


def test_new_files_are_compared_with_the_names_of_old_ones_that_are_gone(tmp_path):
    people = ["benign/Ava", "benign/Bea", "benign/Cleo", "malignant/Dee", "malignant/Eve"]
    v1, v2 = tmp_path / "v1", tmp_path / "v2"
    made(write_scans(tmp_path / "old", [f"{each}_1.png" for each in people]), v1)
    new = write_scans(tmp_path / "new", [f"{each}_2.png" for each in people])
    with pytest.raises(InputError, match=r"Ava_1.png' and 'benign/Ava_2.png' share a key"):
        made(new, v2, extend=v1)
    rows = by_file(made(new, v2, extend=v1, patient_pattern=r"/(\w+)_"), v2)
    assert all(rows[f"{each}_1.png"]["group"] == rows[f"{each}_2.png"]["group"] for each in people)


def test_exclusion_by_either_name_moves_nothing_and_lasts(folder):
    v1, source, table = folder / "v1", folder / "source", folder / "t.csv"
    old_rows = stored_rows(v1)
    old = by_file(old_rows, v1)
    gone = [old[name]["source"] for name in NAMES[:2]]
    rows = made(source, folder / "v2", labels=table, extend=v1, exclude=[NAMES[0], gone[1]])
    assert old_rows.keys() - rows.keys() == set(gone)
    assert_kept(rows, old_rows)
    assert "benign/0" not in (folder / "v2/manifest.json").read_text()

    # The excluded patient's file is deleted, and a later image of hers still goes to her fold.
    (source / NAMES[0]).unlink()
    write_scans(source, ["benign/later.png"])
    patients = {name: f"Z{index}" for index, name in enumerate(NAMES) if index}
    table = table_of(folder, patients | {"benign/later.png": "Z0"})
    third = by_file(made(source, folder / "v3", labels=table, extend=folder / "v2"), folder / "v3")
    assert third.keys() == {*NAMES[2:], "benign/later.png"}
    assert third["benign/later.png"]["fold"] == old[NAMES[0]]["fold"]


def test_an_unusable_file_can_be_excluded_and_a_mistyped_name_cannot(tmp_path):
    source = write_scans(tmp_path / "source", NAMES)
    save(source / NAMES[0], b"damaged")
    assert len(made(source, tmp_path / "out", exclude=NAMES[:2])) == 10
    with pytest.raises(InputError, match="no source is called that"):
        made(source, tmp_path / "other", exclude=["benign/77.png"])


def test_an_earlier_version_that_parts_a_patient_is_not_extended(tmp_path):
    source = write_scans(tmp_path / "source", NAMES)
    made(source, tmp_path / "v1")
    table = table_of(tmp_path, dict.fromkeys(NAMES, "one"))
    with pytest.raises(InputError, match="of one patient, and the earlier version"):
        made(source, tmp_path / "v2", labels=table, extend=tmp_path / "v1")


def test_named_rows_are_recognised_after_a_move_and_a_changed_file_is_refused(tmp_path):
    source = write_scans(tmp_path / "north", NAMES)
    old = made(source, tmp_path / "v1", keep_names=True)
    (source / NAMES[0]).rename(source / "benign/moved.png")
    south = write_scans(tmp_path / "south", NAMES[:2])
    rows = made([source, south], tmp_path / "v2", extend=tmp_path / "v1")
    assert_kept(old, rows)
    assert [row["site"] for row in rows.values()].count("north") == len(rows) - 2 == 12
    assert all(name.startswith("image-") for name in rows.keys() - old.keys())
    save(source / NAMES[1], scan("another"))
    with pytest.raises(InputError, match="is not the picture that the earlier version has"):
        made(source, tmp_path / "v3", extend=tmp_path / "v1", keep_names=True)


def test_a_format_1_dataset_is_extended(tmp_path):
    old, source = stored_rows(STORED / "bmode"), tmp_path / "source"
    recipe, first = open_dataset(STORED / "bmode").recipe, "normal/normal (6).png"
    save(source / first, (STORED / "first-test-image.png").read_bytes())
    write_scans(source, ["benign/new.png"])
    with pytest.raises(InputError, match=r"lack 17 images.*Give the earlier files"):
        generate(recipe, source, tmp_path / "out", extend=STORED / "bmode")
    others = sorted(old.keys() - {first})
    generate(recipe, source, tmp_path / "out", extend=STORED / "bmode", exclude=others)
    rows = stored_rows(tmp_path / "out")
    assert_kept({first: old[first]}, rows)
    (new,) = rows.keys() - {first}
    expected = feature_maps(source / "benign/new.png", STORED / "bmode")["phase"]
    np.testing.assert_array_equal(rows[new]["phase"], expected)


def test_an_external_test_set_takes_the_maps_and_classes_and_marks_copies(folder):
    v1, away = folder / "v1", folder / "away"
    write_scans(away, ["Malignant/a.png", "Malignant/b.png"])
    shutil.copy(folder / "source" / NAMES[1], away / "Malignant/c.png")
    manifest = generate(BmodeRecipe(), away, folder / "out", like=v1, keep_names=True)
    assert manifest.splits == {"test": 3}
    assert checksums(folder / "out/feature_maps") == checksums(v1 / "feature_maps")
    for name, row in stored_rows(folder / "out").items():
        assert (row["label"], row["duplicate_in_reference"]) == (1, name == "Malignant/c.png")
        np.testing.assert_array_equal(row["phase"], feature_maps(away / name, v1)["phase"])
    assert verify(open_dataset(folder / "out")).rows == 3
    with pytest.raises(InputError, match="sets image_size to 32"):
        generate(BmodeRecipe(image_size=32), away, folder / "other", like=v1)
    write_scans(away, ["cyst/a.png", "cyst/b.png"])
    with pytest.raises(InputError, match="'cyst' is none of 'benign', 'malignant'"):
        generate(BmodeRecipe(), away, folder / "other", like=v1)
