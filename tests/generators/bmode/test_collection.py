"""Zips and folders, and the files in them that give no row."""

import zipfile

import pytest

from sonoset.generators.bmode import kind
from sonoset.generators.bmode.collection import list_collection
from sonoset.generators.readers import zips
from sonoset.schemas import InputError
from support.bmode_collections import (
    LESION,
    made,
    numbered,
    proposed,
    rows_of,
    save,
    scan,
    write_scans,
)


def zipped(tmp_path, files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(tmp_path / "images.zip", "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return tmp_path / "images.zip"


def contents(source):
    return {file.name: file.read() for file in list_collection([source])}


def test_a_zip_is_read_in_place_without_its_litter(tmp_path):
    litter = dict.fromkeys(["__MACOSX/a/x.png", "a/._x.png", "a/.DS_Store", "a/", "c\\"], "")
    path = zipped(tmp_path, {"b\\e\u0301.PNG": "2", "./a/x.png": "1", **litter})
    assert contents(path) == contents(tmp_path) == {"a/x.png": b"1", "b/é.PNG": b"2"}
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("name", ["../x.png", "a/../../x.txt", "/x.png", "C:\\x.png", "..\\x.png"])
def test_a_name_that_points_outside_is_refused(tmp_path, name):
    with pytest.raises(InputError, match=r"images\.zip.*x\.(png|txt)"):
        contents(zipped(tmp_path, {"a/x.png": "", name: ""}))


@pytest.mark.parametrize(
    ("compression", "message"),
    [(zipfile.ZIP_STORED, "larger than"), (zipfile.ZIP_DEFLATED, "100 times")],
)
def test_a_bomb_is_refused_from_the_listing(tmp_path, monkeypatch, compression, message):
    monkeypatch.setattr(zips, "MAX_FILE_BYTES", 2**20)
    with pytest.raises(InputError, match=message):
        contents(zipped(tmp_path, {"a/x.png": bytes(2**21)}, compression))


def test_a_member_larger_than_its_listing_is_damaged(tmp_path):
    path = zipped(tmp_path, {"a/x.png": bytes(1_000_001)})
    sizes = (size.to_bytes(4, "little") for size in (1_000_001, 10))
    path.write_bytes(path.read_bytes().replace(*sizes))
    with pytest.raises(zips.UnreadableFile, match="damaged"):
        contents(path)


def test_what_cannot_be_read_says_why(tmp_path):
    with pytest.raises(InputError, match=tmp_path.name):
        contents(tmp_path)
    with pytest.raises(InputError, match=r"images\.zip.*'a/x\.png'"):
        contents(zipped(tmp_path, {"a/x.png": "", "a\\x.png": ""}))
    with pytest.raises(InputError, match=r"images\.zip"):
        contents(path := zipped(tmp_path, {"a/x.png": ""}, zipfile.ZIP_BZIP2))
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(InputError, match=r"images\.zip"):
        contents(path)


def test_no_file_that_may_be_an_image_or_a_table_is_passed_over(tmp_path):
    write_scans(tmp_path, numbered())
    unread = ["benign/a.heic", "benign/b.mp4", "benign/c", "labels.xls", "cvat.xml", "meta.json"]
    for name in (*unread, "notes.txt", "README", "benign/2.txt"):
        save(tmp_path / name, b"Seen on Monday.")
    save(tmp_path / "patients.txt", b"benign/0.png Ava")
    save(tmp_path / "doses.csv", b"drug,mg\nx,1")
    save(tmp_path / "benign/10", scan(1), format="PNG")
    save(tmp_path / "benign/logo.png", LESION)
    (tmp_path / "link.txt").symlink_to("gone")
    unread.append("link.txt")
    asked = {name: line["use"] for name, line in proposed(tmp_path).items()}
    assert asked == dict.fromkeys([*unread, "patients.txt", "doses.csv", "benign/logo.png"], "no")
    assert rows_of(made(tmp_path, accept=True)).keys() == {*numbered(), "benign/10"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"patient_pattern": "("}, "patient_pattern"),
        ({"patient_pattern": "benign"}, "patient_pattern"),
        ({"patient_pattern": "(x)"}, "--patient-pattern"),
        ({"patient_pattern": "(.)", "no_patients": True}, "contradicts"),
        ({"patient_column": "who"}, "--patient-column"),
        ({"class_pattern": "(x)"}, "--class-pattern"),
        ({"keep_splits": True}, "--keep-splits"),
    ],
)
def test_an_option_that_fits_nothing_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        made(write_scans(tmp_path, numbered()), **options)


def test_too_many_and_too_few_images_are_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match=r"\b5\b.*\b4\b"):
        made(write_scans(tmp_path, numbered(4)))
    monkeypatch.setattr(kind, "MAX_IMAGES", 3)
    with pytest.raises(InputError, match="4 images"):
        made(tmp_path)


def test_sources_that_are_classes_or_overlap_are_refused(tmp_path):
    write_scans(tmp_path, numbered())
    with pytest.raises(InputError, match="are classes"):
        made([tmp_path / "benign", tmp_path / "malignant"])
    with pytest.raises(InputError, match="benign"):
        made([tmp_path, tmp_path / "benign"])
