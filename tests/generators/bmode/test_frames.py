"""DICOM files, and the margins that may show a name."""

import numpy as np
import pytest

from sonoset.generators.bmode import feature_maps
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
    write_scans,
)
from support.dicom import dicom_bytes, jpeg_dicom_bytes

TISSUE = scan("tissue", (64, 64))
REGION = [(10, 20, 73, 83)]


def on_screen(pixels, fill=200):
    return np.pad(pixels, ((20, 6), (10, 16)), constant_values=fill)


@pytest.fixture
def source(tmp_path):
    return write_scans(tmp_path / "source", numbered())


def test_dicom_lies_beside_other_images_and_its_header_gives_the_patient(source, tmp_path):
    tags = {"PatientID": "Z77", "PatientName": "Testperson^Zed", "InstitutionName": "Elsewhere"}
    save(source / "benign/a.dcm", dicom_bytes(on_screen(TISSUE), regions=REGION, **tags))
    save(source / "malignant/IM0001", dicom_bytes(255 - TISSUE.T, "MONOCHROME1", **tags))
    save(source / "benign/ct.dcm", dicom_bytes(TISSUE, Modality="CT"))
    rows = made(source, tmp_path / "out", keep_names=True)
    first, second = rows["benign/a.dcm"], rows["malignant/IM0001"]
    np.testing.assert_array_equal(first["bmode"], TISSUE)
    np.testing.assert_array_equal(second["bmode"], TISSUE.T)
    assert (first["patient"], first["fold"]) == (second["patient"], second["fold"])
    assert (len(rows), first["patient"], rows["benign/0.png"]["patient"]) == (
        12,
        "patient-00001",
        "",
    )
    again = feature_maps(source / "benign/a.dcm", tmp_path / "out")
    np.testing.assert_array_equal(again["phase"], first["phase"])
    card = (tmp_path / "out/README.md").read_text()
    assert "DICOM that is not ultrasound" in card
    assert not any(word in card + repr(rows) for word in tags.values())
    assert planned_rows(source, {"dicom_region": False})["benign/a.dcm"]["width_px"] == 90


def test_a_placeholder_is_no_patient_and_a_study_still_joins_its_images(source):
    for name, study in (("a", "1.2.1"), ("b", "1.2.1"), ("c", "1.2.2")):
        data = dicom_bytes(scan(name), PatientID="ANONYMOUS", StudyInstanceUID=study)
        save(source / f"benign/{name}.dcm", data)
    rows = planned_rows(source)
    a, b, c = (rows[f"benign/{name}.dcm"] for name in "abc")
    assert a["group"] == b["group"] != c["group"]
    assert "patient" not in a


def test_one_identifier_in_every_header_is_one_patient_until_it_is_overruled(tmp_path):
    for name in numbered(pattern="{label}/{number}.dcm"):
        save(tmp_path / name, dicom_bytes(scan(name), PatientID="RESEARCH"))
    with pytest.raises(InputError, match=r"these 10 make 1.*--no-patients"):
        plan(tmp_path)
    assert len({row["group"] for row in planned_rows(tmp_path, no_patients=True).values()}) == 10


def test_one_name_in_every_header_does_not_join_different_identifiers(tmp_path):
    tags = {"PatientName": "Study^Arm", "PatientBirthDate": "19000101"}
    for n, name in enumerate(numbered(pattern="{label}/{number}.dcm")):
        save(tmp_path / name, dicom_bytes(scan(name), PatientID=f"Z{n // 2}", **tags))
    assert len({row["group"] for row in planned_rows(tmp_path).values()}) == 5


def test_a_picture_in_a_dicom_patients_folder_is_a_question(tmp_path):
    for n, person in enumerate(("Ava", "Bea", "Cleo", "Dee", "Eve")):
        folder = tmp_path / ("benign", "malignant")[n % 2] / person
        save(write_scans(folder, ["1.png"]) / "2.dcm", dicom_bytes(scan(n), PatientID=f"Z{n}"))
    with pytest.raises(InputError, match=r"Ava/.*share a key"):
        plan(tmp_path)


def test_the_frames_of_a_clip_share_a_group(source):
    frames = [np.dstack([scan(number, (64, 64))] * 3) for number in range(5)]
    save(source / "benign/clip.dcm", jpeg_dicom_bytes(frames))
    middle = planned_rows(source)["benign/clip.dcm#2"]
    assert np.abs(middle["bmode"] - frames[2][..., 0].astype(int)).mean() < 2
    rows = planned_rows(source, {"frames_per_clip": 2})
    assert len(rows) == 12
    assert rows["benign/clip.dcm#1"]["group"] == rows["benign/clip.dcm#3"]["group"]
    save(source / "benign/clip_mask.png", LESION[:, :64])
    with pytest.raises(InputError, match="one unknown frame"):
        plan(source)


@pytest.mark.parametrize("mask_is_of_the_screen", [True, False])
def test_a_crop_cuts_the_image_and_its_mask_alike(source, mask_is_of_the_screen):
    lesion = LESION[:, :64]
    save(source / "benign/0.png", on_screen(TISSUE))
    save(source / "benign/0_mask.png", on_screen(lesion, 0) if mask_is_of_the_screen else lesion)
    crop = {"top": 20, "bottom": 6, "left": 10, "right": 16}
    row = planned_rows(source, {"crop": crop})["benign/0.png"]
    np.testing.assert_array_equal(row["bmode"], TISSUE)
    np.testing.assert_array_equal(row["mask"], as_stored(lesion))
    with pytest.raises(InputError, match="the crop leaves too few"):
        plan(source, {"crop": {"top": 60}})


def test_nothing_published_depends_on_a_blanked_region(source):
    settings = {"blank": [{"left": 4, "width": 30, "height": 9}]}
    before = plan(source, settings, keep_names=False)
    rows = rows_of(before)
    for name in numbered():
        pixels = scan(f"source/{name}")
        pixels[:9, 4:34] = 255
        save(source / name, pixels)
    after = plan(source, settings, keep_names=False)
    np.testing.assert_equal(rows_of(after), rows)
    assert (after.inputs_digest, after.extra_files) == (before.inputs_digest, before.extra_files)
