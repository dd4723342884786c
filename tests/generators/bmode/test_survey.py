"""Whole collections, in the layouts in which they are published and exported."""

import json
import shutil

import numpy as np
import pytest

from sonoset.cards import open_dataset
from sonoset.cards.verification import verify
from sonoset.generators.bmode import survey
from sonoset.schemas import InputError
from support.bmode_collections import (
    LESION,
    as_stored,
    made,
    numbered,
    plan,
    planned_rows,
    rows_of,
    save,
    scan,
    values_by,
    write_scans,
    write_table,
)

CLASSES = ("benign", "malignant")
SPLIT_FOLDERS = ["train"] * 8 + ["valid"] * 2 + ["test"] * 2


def proposed_pattern(source, **options):
    with pytest.raises(InputError, match="--patient-pattern") as error:
        plan(source, **options)
    return str(error.value).split("--patient-pattern '")[1].split("' to keep")[0]


def test_bus_uclm_asks_for_its_patients_and_then_keeps_each_in_one_fold(tmp_path):
    names = [
        f"{code}_{n:03d}.png" for code in ("ALWI", "ANAT", "CAWI", "DAPA", "ELCO") for n in (0, 1)
    ]
    write_scans(tmp_path / "images", names)
    for index, name in enumerate(names):
        color = np.uint8([(0, 255, 0), (255, 0, 0)][index % 2])
        save(tmp_path / "masks" / name, (LESION[..., None] * color).repeat(2, 0).repeat(2, 1))
    lines = [f"{name};80x64;{CLASSES[i % 2].title()};No;Yes;No" for i, name in enumerate(names)]
    write_table(tmp_path / "INFO.csv", "\ufeffImage;Resolution;Label;Doppler;Marks;Combined", lines)
    rows = planned_rows(tmp_path, patient_pattern=proposed_pattern(tmp_path))
    assert sorted(values_by(rows, "patient", "fold").values(), key=min) == [{k} for k in range(5)]
    assert rows["images/ALWI_000.png"]["patient"] == rows["images/ALWI_001.png"]["patient"]
    assert all((row["mask"] != as_stored(LESION)).mean() < 0.005 for row in rows.values())
    assert "patient" not in planned_rows(tmp_path, no_patients=True)["images/ALWI_000.png"]


def test_bus_bra_in_a_zip_pairs_its_masks_and_reads_its_own_table(tmp_path):
    root, ids = (
        tmp_path / "source/BUSBRA",
        [f"{n:04d}-{side}" for n in range(1, 7) for side in "lr"],
    )
    write_scans(root / "Images", [f"bus_{each}.png" for each in ids])
    for each in ids:
        save(root / f"Masks/mask_{each}.png", LESION)
    lines = [
        f"bus_{each},{int(each[:4])},cyst,{CLASSES[i // 6]},{i % 4 + 2},GE {i % 3},80,64,left,[1;2]"
        for i, each in enumerate(ids)
    ]
    heading = "ID,Case,Histology,Pathology,BIRADS,Device,Width,Height,Side,BBOX"
    write_table(root / "bus_data.csv", heading, lines)
    write_table(root / "5-fold-cv.csv", "ID,Pathology,kFold", [f"bus_{each},x,1" for each in ids])
    archive = tmp_path / shutil.make_archive(tmp_path / "bra", "zip", root.parent)
    rows = planned_rows(archive, {"carry": ["BIRADS", "Device"]})
    row = rows["BUSBRA/Images/bus_0001-r.png"]
    assert (row["class"], row["birads"], row["device"]) == ("benign", "3", "GE 1")
    assert "histology" not in row
    assert [len(folds) for folds in values_by(rows, "patient", "fold").values()] == [1] * 6
    assert all(np.array_equal(each["mask"], as_stored(LESION)) for each in rows.values())
    with pytest.raises(InputError, match="carries 'Age', and no label table has"):
        plan(archive, {"carry": ["Age"]})
    with pytest.raises(InputError, match="sonoset's own"):
        plan(archive, {"carry": ["Fold"]})


def roboflow_names(folder=""):
    return [f"{split}/{folder}s-{n}-_png.rf.{n:032x}.jpg" for n, split in enumerate(SPLIT_FOLDERS)]


def test_roboflows_one_hot_tables_give_the_classes_and_its_splits_can_be_kept(tmp_path):
    names = roboflow_names()
    write_scans(tmp_path, names)
    for split in set(SPLIT_FOLDERS):
        own = [(n, name) for n, name in enumerate(names) if name.startswith(split)]
        lines = [f"{name.split('/')[1]}, {1 - n % 2}, {n % 2}" for n, name in own]
        write_table(tmp_path / split / "_classes.csv", "filename, cyst, solid", lines)
    assert plan(tmp_path).provenance.details.given_splits == "redone"
    rows = planned_rows(tmp_path, keep_splits=True)
    assert [rows[name]["class"] for name in names] == ["cyst", "solid"] * 6
    assert values_by(rows, "split", "fold") == {"train": {2, 3, 4}, "validation": {1}, "test": {0}}
    assert all(row["split"].startswith(name.split("/")[0]) for name, row in rows.items())


@pytest.mark.parametrize("kind", ["coco", "yolo"])
def test_polygons_become_masks_and_their_categories_classes(tmp_path, kind):
    names = [name for name in roboflow_names("images/" * (kind == "yolo")) if "train" in name]
    write_scans(tmp_path, names)
    corners = np.array([(20.5, 16.5), (59.5, 16.5), (59.5, 47.5), (20.5, 47.5)])
    if kind == "coco":
        content = {
            "categories": [{"id": n, "name": name} for n, name in enumerate(CLASSES)],
            "images": [
                {"id": n, "file_name": name[6:], "width": 80, "height": 64}
                for n, name in enumerate(names)
            ],
            "annotations": [
                {"image_id": n, "category_id": n % 2, "segmentation": [corners.ravel().tolist()]}
                for n in range(1, 8)
            ],
        }
        save(tmp_path / "train/_annotations.coco.json", json.dumps(content).encode())
    else:
        save(tmp_path / "data.yaml", b"names: ['benign', 'malignant']")
        for n, name in enumerate(names):
            line = " ".join(map(str, [n % 2, *(corners / (80, 64)).ravel()])) if n else ""
            save(tmp_path / name.replace("images", "labels").replace(".jpg", ".txt"), line.encode())
    with pytest.raises(InputError, match="it has no annotation"):
        plan(tmp_path)
    rows = planned_rows(tmp_path, {"mask_classes": {"#000000": "benign", "#ffffff": "malignant"}})
    assert [rows[name]["class"] for name in names] == list(CLASSES) * 4
    expected = np.zeros((64, 64))
    expected[16:48, 16:48] = 255
    np.testing.assert_array_equal(rows[names[1]]["mask"], expected)
    assert not rows[names[0]]["mask"].any()


@pytest.mark.parametrize("link", ["pixels", "name", "patient"])
def test_given_splits_that_leak_are_refused_and_otherwise_made_anew(tmp_path, link):
    names = [f"{split}/{CLASSES[n % 2]}/s{n}.png" for n, split in enumerate(SPLIT_FOLDERS)]
    copy = (
        "test/benign/" + {"pixels": "s99.png", "name": "s0_aug_1.png", "patient": "s0b.png"}[link]
    )
    write_scans(tmp_path, [*names, copy])
    if link == "pixels":
        shutil.copy(tmp_path / names[0], tmp_path / copy)
    options = {"patient_pattern": r"/s(\d+)"} if link == "patient" else {}
    with pytest.raises(InputError, match=f"splits leak.*{copy}' in test and '{names[0]}' in train"):
        plan(tmp_path, keep_splits=True, **options)
    rows = planned_rows(tmp_path, **options)
    assert rows[copy]["fold"] == rows[names[0]]["fold"]


def test_a_table_can_give_the_splits(tmp_path):
    source = write_scans(tmp_path / "source", numbered(pattern="{number}.png"))
    lines = [(n, CLASSES[n % 2], "Test" if n < 3 else "train") for n in range(10)]
    table = write_table(tmp_path / "t.csv", "file,label,split", lines)
    planned = plan(source, labels=table, keep_splits=True)
    assert planned.split_rows == {"train": 7, "validation": 0, "test": 3}


def test_masks_without_classes_make_a_segmentation_dataset(tmp_path):
    source = write_scans(tmp_path / "source", numbered(pattern="images/{number}.png"))
    with pytest.raises(InputError, match="no image has a mask either"):
        plan(source)
    for number in range(10):
        save(source / f"masks/{number}.png", LESION)
    rows = made(source, tmp_path / "out")
    assert all("label" not in row and row["mask"].any() for row in rows.values())
    assert verify(open_dataset(tmp_path / "out")).rows == 10


def test_a_table_beside_class_folders_still_gives_its_patients(tmp_path):
    names = numbered(12)
    write_scans(tmp_path, names)
    write_table(tmp_path / "meta.csv", "file,patient", [(names[n], n // 2) for n in range(10)])
    rows = planned_rows(tmp_path)
    assert rows[names[0]]["group"] == rows[names[1]]["group"]
    assert (len(rows), rows[names[1]]["class"], rows[names[11]]["patient"]) == (12, "malignant", "")


def test_a_table_that_contradicts_the_class_folders_stops_the_run(tmp_path):
    write_scans(tmp_path, numbered())
    write_table(tmp_path / "meta.csv", "file,label", [(n, "benign") for n in range(10)])
    with pytest.raises(InputError, match=r"line 3 calls 'malignant/1\.png' benign"):
        plan(tmp_path)


@pytest.mark.parametrize(("days", "groups"), [(5, 5), (1, 10)])
def test_the_images_of_one_day_share_a_group_unless_it_is_the_day_of_the_export(
    tmp_path, days, groups
):
    names = [f"{CLASSES[n % 2]}/IMG_2021030{n % days + 1}_10{n:02d}00.png" for n in range(10)]
    rows = planned_rows(write_scans(tmp_path, names))
    assert len(values_by(rows, "group", "fold")) == groups
    assert (rows[names[0]]["group"] == rows[names[5]]["group"]) == (days > 1)


def test_one_sources_pattern_does_not_take_anothers_classes_for_patients(tmp_path):
    coded = write_scans(tmp_path / "a", [f"benign/{p}_{n}.png" for p in ("QA", "QB") for n in "12"])
    plain = write_scans(tmp_path / "b", numbered(pattern="{label}/{label} ({number}).png"))
    rows = planned_rows([coded, plain], patient_pattern="/([^/_ ]+)")
    assert values_by(rows, "site", "patient") == {
        "a": {"patient-00001", "patient-00002"},
        "b": {""},
    }


@pytest.mark.parametrize(
    ("sites", "message"),
    [(("Ava", "Bea", "Cleo", "Dee"), "'Ava' may be a patient's"), (CLASSES, "are classes")],
)
def test_folders_of_patients_or_classes_are_not_taken_for_sites(tmp_path, sites, message):
    with pytest.raises(InputError, match=message):
        plan([write_scans(tmp_path / site, numbered(2)) for site in sites])


def test_a_folder_for_each_patient_is_never_published_as_a_class(tmp_path):
    names = [f"{person}/{n}.png" for person in ("Ava", "Bea", "Cleo", "Dee", "Eve") for n in (1, 2)]
    for name in names:
        save(tmp_path / name, scan(name))
        save(tmp_path / name.replace(".png", "_mask.png"), LESION)
    with pytest.raises(InputError, match="may be classes or patients"):
        plan(tmp_path)
    rows = planned_rows(tmp_path, patient_pattern="([^/]+)/[^/]+$")
    assert (values_by(rows, "class", "fold"), len(values_by(rows, "group", "fold"))) == (
        {None: set(range(5))},
        5,
    )


def test_several_sources_become_one_dataset_with_sites_and_credits(tmp_path):
    north = write_scans(tmp_path / "north", numbered(6))
    south = write_scans(tmp_path / "south", numbered(4, "{number}.png"))
    shutil.copy(north / "benign/0.png", south / "0.png")
    table = write_table(
        tmp_path / "t.csv", "file,label", [(f"south/{n}", "Benign") for n in range(4)]
    )
    settings = {"sites": {"north": {"credit": {"name": "North", "licence": "cc-by-4.0"}}}}
    rows = made([north, south], tmp_path / "out", settings, labels=table, keep_names=True)
    assert values_by(rows, "site", "label") == {"north": {0, 1}, "south": {0}}
    assert rows["south/0.png"]["group"] == rows["north/benign/0.png"]["group"]
    card = (tmp_path / "out/README.md").read_text()
    assert "| North | north | 6 |\n| No credit is given | south | 4 |" in card
    credits = open_dataset(tmp_path / "out").manifest.provenance.credits
    assert [each.licence for each in credits] == ["cc-by-4.0", None]


def test_each_source_may_have_a_table_of_its_own(tmp_path):
    sources = [write_scans(tmp_path / site, numbered(4, "{number}.png")) for site in "ab"]
    tables = [
        write_table(tmp_path / f"{c}.csv", "file,label", [(n, c) for n in range(4)]) for c in "xy"
    ]
    assert values_by(planned_rows(sources, labels=tables), "site", "class") == {
        "a": {"x"},
        "b": {"y"},
    }


def test_sources_that_may_be_patients_or_overlap_are_refused(tmp_path):
    sources = [write_scans(tmp_path / site, numbered(4)) for site in ("MRN9901", "MRN9902")]
    with pytest.raises(InputError, match="'MRN9901' may be a patient's"):
        plan(sources, keep_names=False)
    with pytest.raises(InputError, match="inside another"):
        plan([tmp_path, sources[0]])
    with pytest.raises(InputError, match=r"sites\.typo"):
        plan(sources, {"sites": {"typo": {}}})


def test_no_file_that_may_be_an_image_is_dropped_without_a_word(tmp_path):
    write_scans(tmp_path, numbered())
    for name in ("benign/a.heic", "benign/b.mp4", "benign/c", "notes.txt", "README"):
        save(tmp_path / name, bytes(600))
    save(tmp_path / "benign/bare", scan(1), format="PNG")
    save(tmp_path / "benign/outline.png", LESION)
    for name in [*numbered(), "benign/bare.png"]:
        save(tmp_path / name.replace(".png", "_mask.png"), LESION)
    planned = plan(tmp_path)
    assert "benign/bare" in rows_of(planned)
    assert [each.source for each in planned.provenance.left_out] == [
        *("benign/a.heic", "benign/b.mp4", "benign/c", "benign/outline.png")
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"patient_pattern": "("}, "not a regular expression"),
        ({"patient_pattern": "benign"}, "needs parentheses"),
        ({"patient_pattern": "(x)"}, "finds no patient in any"),
        ({"patient_pattern": r"benign/(\d)"}, "finds no patient in 'malignant/1.png'"),
        ({"patient_pattern": "(.)", "no_patients": True}, "contradicts"),
        ({"patient_column": "who"}, "No label table gives patients"),
        ({"class_pattern": "(x)"}, "finds no class"),
        ({"keep_splits": True}, "'benign/0.png' has none"),
    ],
)
def test_an_option_that_fits_nothing_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        plan(write_scans(tmp_path, numbered()), **options)


def test_too_many_and_too_few_images_are_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="these 4 make 4"):
        plan(write_scans(tmp_path, numbered(4)))
    monkeypatch.setattr(survey, "MAX_IMAGES", 3)
    with pytest.raises(InputError, match="4 images; the limit is 3"):
        plan(tmp_path)
