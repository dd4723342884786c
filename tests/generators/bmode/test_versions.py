"""`--extend`, `--exclude` and `--like`."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from sonoset.cards import generate, open_dataset, verify
from sonoset.generators.bmode import feature_maps
from sonoset.schemas import BmodeRecipe, InputError
from support.bmode import annotated_shift
from support.bmode_collections import (
    LESION,
    asked_rows,
    assert_masks,
    generated,
    made,
    made_rows,
    numbered,
    proposed,
    rows_of,
    save,
    scan,
    stored_rows,
    values_by,
    write_scans,
    write_table,
)
from support.folders import checksums
from support.planned_versions import table_lines

STORED = Path(__file__).parents[2] / "stored/format-1"
SEARCHING = {"duplicate_threshold": 0.3}
NAMES = numbered(12)
PATIENTS = {name: f"Z{index}" for index, name in enumerate(NAMES)}
LARGE = (96, 120)


def assert_kept(old, new):
    for source, row in old.items():
        np.testing.assert_equal({name: new[source][name] for name in row}, row)


def without(rows, *names):
    return {name: row for name, row in rows.items() if name not in names}


def table_of(folder, patients):
    lines = [(name, name.split("/")[-2], patient) for name, patient in patients.items()]
    return write_table(folder / "t.csv", "file,label,patient", lines)


@pytest.fixture
def source(tmp_path):
    for name in NAMES:
        save(tmp_path / "north" / name, scan(name, LARGE))
    return tmp_path / "north"


@pytest.fixture
def v1(source, tmp_path):
    return made(source, table=table_of(tmp_path, PATIENTS))


@pytest.mark.parametrize("old_files_are_given", [True, False])
def test_old_rows_stay_and_new_ones_join_their_copy_or_patient(
    source, v1, tmp_path, old_files_are_given
):
    old = rows_of(v1)
    apart = next(name for name in NAMES if old[name]["fold"] != old[NAMES[0]]["fold"])
    new = {"benign/copy.png": "N1", "benign/same.png": "z-04", "benign/bridge.png": PATIENTS[apart]}
    new |= {"cyst/a.png": "N2", "cyst/b.png": "N3"}
    if not old_files_are_given:
        shutil.rmtree(source)
    write_scans(source, new)
    for name, original in (("copy", NAMES[2]), ("bridge", NAMES[0])):
        pixels = annotated_shift(scan(original, LARGE), np.random.default_rng(0))
        save(source / f"benign/{name}.png", pixels)
    v2 = made(source, SEARCHING, table=table_of(tmp_path, PATIENTS | new), extend=v1)
    rows = rows_of(v2)
    assert_kept(old, rows)
    assert rows.keys() - old.keys() == new.keys() - {"benign/bridge.png"}
    for name, joined, column in (("copy", 2, "duplicate_group"), ("same", 4, "patient")):
        for key in ("group", "fold", "split", column):
            assert rows[f"benign/{name}.png"][key] == old[NAMES[joined]][key]
    assert rows["cyst/a.png"]["label"] == 2
    assert len({row["patient"] for row in rows.values()}) == 15
    assert list(v2.details.left_out.values()) == [1]
    assert v2.plan.extra_files == v1.plan.extra_files


def test_without_the_old_files_the_key_is_needed(v1, tmp_path):
    new = write_scans(tmp_path / "new", ["benign/a.png"])
    with pytest.raises(InputError, match="key"):
        made(new, table=table_of(tmp_path, {"benign/a.png": "Z4"}), extend=v1.without_key())


@pytest.mark.parametrize("folder", ["north", "new"])
def test_new_images_without_the_patients_that_the_old_ones_had_are_a_question(v1, tmp_path, folder):
    new = write_scans(tmp_path / folder, ["benign/20.png"])
    assert proposed(new, extend=v1).keys() == {"benign/20.png"}
    assert len(made_rows(new, extend=v1, no_patients=True)) == 13


def test_new_files_join_the_patients_of_old_ones_that_are_gone(tmp_path):
    people = ["benign/Ava", "benign/Bea", "benign/Cleo", "malignant/Dee", "malignant/Eve"]
    first = made(write_scans(tmp_path / "old", [f"{each}_1.png" for each in people]), accept=True)
    new = write_scans(tmp_path / "new", [f"{each}_2.png" for each in people])
    for rows in (
        asked_rows(new, extend=first),
        made_rows(new, extend=first, patient_pattern=r"/(\w+)_"),
    ):
        assert all(rows[f"{e}_1.png"]["group"] == rows[f"{e}_2.png"]["group"] for e in people)


def test_exclusion_by_either_name_moves_nothing_and_lasts(source, v1, tmp_path):
    old = rows_of(v1)
    v2 = made(source, extend=v1, exclude=[NAMES[0], old[NAMES[1]]["source"]])
    np.testing.assert_equal(rows_of(v2), without(old, *NAMES[:2]))
    assert "benign/0" not in v2.previous.manifest.to_json()
    assert made_rows(source, extend=v2).keys() == set(NAMES[2:])
    with pytest.raises(InputError, match="key"):
        made(source, extend=v2.without_key())


@pytest.mark.parametrize("is_deleted", [False, True])
def test_a_withdrawn_patients_next_scan_and_her_old_one_saved_again_stay_out(
    source, v1, tmp_path, is_deleted
):
    v2 = made(source, extend=v1, exclude=["Z0"])
    if is_deleted:
        (source / NAMES[0]).unlink()
    write_scans(source, ["benign/later.png", "benign/other.png"])
    save(source / "benign/again.jpg", scan(NAMES[0], LARGE), quality=90)
    new = {"benign/later.png": "z0", "benign/again.jpg": "unknown", "benign/other.png": "N1"}
    table = table_of(tmp_path, without(PATIENTS, NAMES[0]) | new)
    rows = made_rows(source, SEARCHING, table=table, extend=v2)
    assert rows.keys() == {*NAMES[1:], "benign/other.png"}


@pytest.mark.parametrize("change", ["second site", "moved down", "no key"])
def test_a_patient_who_left_the_table_is_withdrawn_whatever_else_changes(
    source, v1, tmp_path, change
):
    sources, gone = [source], NAMES[0]
    if change == "second site":
        sources.append(write_scans(tmp_path / "south", ["benign/20.png", "benign/21.png"]))
    if change == "moved down":
        (tmp_path / "all").mkdir()
        sources, gone = [shutil.move(source, tmp_path / "all/north").parent], f"north/{gone}"
    table = table_of(tmp_path, without(PATIENTS, NAMES[0]))
    first = v1.without_key() if change == "no key" else v1
    v2 = made(sources, table=table, extend=first, exclude=[gone], no_patients=True)
    old, rows = ({r["source"]: r for r in rows_of(each).values()} for each in (v1, v2))
    assert_kept(without(old, withdrawn := rows_of(v1)[NAMES[0]]["source"]), rows)
    assert withdrawn not in rows
    assert len(rows) == (13 if change == "second site" else 11)


def test_a_mistyped_path_never_excludes_another_sites_file(tmp_path):
    sources = [write_scans(tmp_path / "a", NAMES), write_scans(tmp_path / "b", NAMES[1:])]
    with pytest.raises(InputError, match=f"b/{NAMES[0]}"):
        made(sources, exclude=[f"b/{NAMES[0]}"])


def test_an_unusable_file_can_be_excluded(source):
    save(source / NAMES[0], b"damaged")
    assert len(made_rows(source, exclude=NAMES[:2])) == 10


def test_an_earlier_version_that_parts_a_patient_is_not_extended(source, tmp_path):
    with pytest.raises(InputError, match="one person"):
        made(source, table=table_of(tmp_path, dict.fromkeys(NAMES, "one")), extend=made(source))


@pytest.mark.parametrize("has_key", [True, False])
def test_a_redrawn_mask_a_new_class_and_a_painted_name_are_corrected(source, tmp_path, has_key):
    for name in NAMES:
        save(source / name.replace(".png", "_mask.png"), LESION)
    old = generated(source, tmp_path / "v1", keep_names=not has_key)
    names = {line["file"]: line["source"] for line in table_lines(tmp_path / "v1.key.csv")}
    if not has_key:
        (tmp_path / "v1.key.csv").unlink()
    save(source / "benign/0_mask.png", LESION[::-1])
    painted = scan(NAMES[2], LARGE)
    painted[:12] = 0
    save(source / NAMES[2], painted)
    lines = [(name, "benign" if name == NAMES[1] else name.split("/")[0]) for name in NAMES]
    table = write_table(tmp_path / "t.csv", "file,label", lines)
    rows = generated(source, tmp_path / "v2", table=table, extend=tmp_path / "v1")
    changed = [names[name] for name in NAMES[:3]]
    assert rows.keys() == old.keys()
    assert_kept(without(old, *changed), rows)
    assert_kept({e: {k: old[e][k] for k in ("id", "split", "fold")} for e in changed}, rows)
    redrawn, relabelled, repainted = (rows[each] for each in changed)
    assert_masks({0: redrawn}, LESION[::-1])
    assert (relabelled["label"], repainted["bmode"][:7].any()) == (0, False)
    assert verify(tmp_path / "v2", against=open_dataset(tmp_path / "v1")).rows == 12


def test_a_redrawn_mask_that_cannot_be_used_is_a_question(source):
    for name in NAMES:
        save(source / name.replace(".png", "_mask.png"), LESION)
    first = made(source)
    save(source / "benign/0_mask.png", LESION[:20])
    assert proposed(source, extend=first).keys() == {NAMES[0]}
    assert asked_rows(source, extend=first).keys() == set(NAMES[1:])
    np.testing.assert_equal(made_rows(source, extend=first, skip_unusable=True), rows_of(first))


def test_masks_that_were_confirmed_are_not_asked_about_again(source, tmp_path):
    for number in range(11):
        save(source / f"drawn/{number}.png", LESION)
    first = made(source, accept=True)
    assert not made(source, extend=first).plan.corrected
    save(source / "drawn/0.png", LESION[::-1])
    table = write_table(tmp_path / "t.csv", "file,mask", [(NAMES[11], "none")])
    rows = made_rows(
        [source, write_scans(tmp_path / "south", NAMES[:2])], extend=first, table=table
    )
    assert_masks({0: rows[f"north/{NAMES[0]}"]}, LESION[::-1])
    assert (rows_of(first)[NAMES[11]]["annotated"], rows[f"north/{NAMES[11]}"]["annotated"]) == (
        0,
        1,
    )


def test_a_mistyped_site_is_refused_under_extend(tmp_path):
    sources = [write_scans(tmp_path / site, NAMES) for site in ("north", "south")]
    crop = {"crop": {"top": 4}}
    first = made(sources, {"sites": {"south": crop}})
    with pytest.raises(InputError, match=r"sites\.suoth"):
        made(sources, {"sites": {"suoth": crop}}, extend=first)
    renamed = [sources[0], sources[1].rename(tmp_path / "southern")]
    with pytest.raises(InputError, match=r"sites\.south"):
        made(renamed, {"sites": {"south": crop}}, extend=first)
    assert len(made_rows(sources[:1], {"sites": {"south": crop, "north": {}}}, extend=first)) == 24


def test_a_sites_later_images_get_its_number(tmp_path):
    sources = [write_scans(tmp_path / site, NAMES) for site in ("north", "south")]
    first = made(sources)
    shutil.rmtree(sources[1])
    rows = made_rows(write_scans(sources[1], ["benign/20.png"]), extend=first)
    assert rows["benign/20.png"]["site"] == rows[f"south/{NAMES[0]}"]["site"]


def test_named_rows_are_recognised_after_a_move_and_beside_a_second_site(source, tmp_path):
    first = made(source, keep_names=True)
    (source / NAMES[0]).rename(source / "benign/77.png")
    second = made([source, write_scans(tmp_path / "south", NAMES[:2])], extend=first)
    rows = {row["source"]: row for row in rows_of(second).values()}
    assert_kept(rows_of(first), rows)
    assert sorted(map(len, values_by(rows, "site", "source").values())) == [2, 12]
    assert all(name.startswith("image-") for name in rows.keys() - set(NAMES))


@pytest.mark.parametrize("release", ["0.1", "0.2"])
def test_a_released_dataset_is_extended_with_its_rows_unchanged(tmp_path, release):
    stored, old = STORED / "with-sources", open_dataset(STORED / f"with-sources/{release}/bmode")
    source = shutil.copytree(stored / "sources/bmode", tmp_path / "source")
    for name in ("next", "other"):
        save(write_scans(source, [f"{name}.png"]) / f"{name}_mask.png", LESION)
    lines = (stored / "sources/bmode.csv").read_text().splitlines()
    table = write_table(
        tmp_path / "t.csv", lines[0], [*lines[1:], "next,benign,P0", "other,benign,P9"]
    )
    manifest = generate(old.recipe, source, tmp_path / "out", table=table, extend=old)
    rows, before = stored_rows(tmp_path / "out"), stored_rows(stored / release / "bmode")
    assert_kept(before, rows)
    assert not any(each.sources for each in manifest.lineage.corrections)
    by_file = {e["file"]: rows.get(e["source"]) for e in table_lines(tmp_path / "out.key.csv")}
    for column in ("patient", "fold", "group"):
        assert by_file["next.png"][column] == by_file["scan00.png"][column]
    assert verify(tmp_path / "out", against=old).rows == len(before) + 2


def test_a_released_dataset_without_its_files_is_extended_only_without_their_rows(tmp_path):
    old, source = stored_rows(STORED / "bmode"), tmp_path / "source"
    recipe, first = open_dataset(STORED / "bmode").recipe, "normal/normal (6).png"
    save(source / first, (STORED / "first-test-image.png").read_bytes())
    write_scans(source, ["benign/new 1.png"])
    with pytest.raises(InputError, match="lack 17 items"):
        generate(recipe, source, tmp_path / "out", extend=STORED / "bmode")
    others = sorted(old.keys() - {first})
    generate(recipe, source, tmp_path / "out", extend=STORED / "bmode", exclude=others)
    rows = stored_rows(tmp_path / "out")
    assert_kept({first: old[first]}, rows)
    (new,) = rows.keys() - {first}
    expected = feature_maps(source / "benign/new 1.png", STORED / "bmode")["phase"]
    np.testing.assert_array_equal(rows[new]["phase"], expected)


def test_an_external_test_set_takes_the_maps_and_classes_and_marks_copies(source, tmp_path):
    home, away = tmp_path / "home", tmp_path / "away"
    generated(source, home)
    write_scans(away, ["Malignant/1.png", "Malignant/2.png"])
    shutil.copy(source / NAMES[1], away / "Malignant/3.png")
    manifest = generate(BmodeRecipe(), away, tmp_path / "out", like=home, keep_names=True)
    assert manifest.splits == {"test": 3}
    assert checksums(tmp_path / "out/feature_maps") == checksums(home / "feature_maps")
    for name, row in stored_rows(tmp_path / "out").items():
        assert (row["label"], row["duplicate_in_reference"]) == (1, name == "Malignant/3.png")
        np.testing.assert_array_equal(row["phase"], feature_maps(away / name, home)["phase"])
    assert verify(tmp_path / "out").rows == 3
    with pytest.raises(InputError, match=r"image_size.* 32"):
        generate(BmodeRecipe(image_size=32), away, tmp_path / "other", like=home)
    with pytest.raises(InputError, match="--like"):
        generated(away, tmp_path / "other", extend=tmp_path / "out")
    table = write_table(tmp_path / "t.csv", "file,label", [("Malignant", "cyst")])
    with pytest.raises(InputError, match="'cyst'"):
        generate(BmodeRecipe(), away, tmp_path / "other", like=home, table=table)


def test_an_equal_image_of_the_reference_is_marked_without_the_search(source, v1, tmp_path):
    away = write_scans(tmp_path / "away", NAMES[:2])
    shutil.copy(source / NAMES[3], away / NAMES[1])
    rows = made_rows(away, like=v1.previous)
    assert [rows[name]["duplicate_in_reference"] for name in NAMES[:2]] == [False, True]


def test_masks_may_come_with_a_later_version(source, tmp_path):
    old = generated(source, tmp_path / "v1", keep_names=True)
    save(write_scans(source, ["benign/20.png"]) / "benign/20_mask.png", LESION)
    rows = generated(source, tmp_path / "v2", extend=tmp_path / "v1", keep_names=True)
    assert_kept(old, rows)
    assert_masks({0: rows.pop("benign/20.png")})
    assert not any(row["annotated"] or row["mask"].any() for row in rows.values())
    assert verify(tmp_path / "v2", against=open_dataset(tmp_path / "v1")).rows == 13


def test_an_external_set_of_masks_alone_stays_without_classes(v1, tmp_path):
    for number in range(3):
        save(write_scans(tmp_path / "away", [f"{number}.png"]) / f"{number}_mask.png", LESION)
    rows = made_rows(tmp_path / "away", like=v1.previous)
    assert_masks(rows)
    assert values_by(rows, "split", "class") == {"test": {None}}


def test_an_external_set_may_have_classes_where_its_reference_has_masks_alone(source, tmp_path):
    for number in range(6):
        save(write_scans(tmp_path / "home", [f"{number}.png"]) / f"{number}_mask.png", LESION)
    generated(tmp_path / "home", tmp_path / "reference")
    rows = generated(source, tmp_path / "out", like=tmp_path / "reference")
    assert values_by(rows, "split", "label") == {"test": {0, 1}}
