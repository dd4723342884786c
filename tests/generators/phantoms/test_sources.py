import shutil
import tomllib

import numpy as np
import pytest

from sonoset.schemas import InputError
from support.needs import need
from support.phantoms import (
    FAT,
    SKIN,
    dome,
    plan,
    save,
    save_image,
    sections,
    upright_maps,
)

BREAST = dome()
SKINLESS = np.where(BREAST == SKIN, FAT, BREAST)


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return upright_maps(save(tmp_path_factory.mktemp("clean"), "a.npy", BREAST))


@pytest.mark.parametrize("name", ["a.mha", "a.mhd", "a.nii", "a.nii.gz", "a.nrrd"])
def test_every_format_gives_the_same_maps(tmp_path, expected, name):
    need("SimpleITK")
    path = save_image(tmp_path / name, BREAST.astype(np.float32))
    path = path.rename(tmp_path / f"é [1] {name.upper()}")
    np.testing.assert_array_equal(upright_maps(path), expected)
    assert plan(tmp_path).provenance.details.volumes == 1


@pytest.mark.parametrize("code", ["LPS", "RAS", "SAL", "PIR"])
@pytest.mark.parametrize("labels", [BREAST, SKINLESS], ids=["skin", "no skin"])
def test_a_header_is_followed(tmp_path, code, labels):
    need("SimpleITK")
    import SimpleITK

    first = save_image(tmp_path / "a.mha", labels, spacing=(2, 1, 1.5))
    turned = SimpleITK.DICOMOrient(SimpleITK.ReadImage(first), code)
    SimpleITK.WriteImage(turned, tmp_path / "b.nrrd")
    np.testing.assert_allclose(upright_maps(first), upright_maps(tmp_path / "b.nrrd"), atol=1e-4)
    assert not sections(tmp_path / "b.nrrd")[0].volume.overrules_header


def test_the_skin_overrules_a_header_that_lost_its_orientation(tmp_path, expected):
    need("SimpleITK")
    path = save_image(tmp_path / "a.mha", BREAST, direction=np.eye(3).ravel().tolist())
    np.testing.assert_array_equal(upright_maps(path), expected)
    assert plan(path).provenance.details.reoriented_volumes == 1


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("order", ["C", "F"])
def test_an_array_may_lie_any_way(tmp_path, expected, axis, step, order):
    path = save(tmp_path, "a.npy", np.moveaxis(BREAST[::step], 0, axis).copy(order))
    np.testing.assert_array_equal(upright_maps(path), expected)


def test_an_array_without_skin_needs_its_axis(tmp_path):
    path = save(tmp_path, "a.npy", np.moveaxis(SKINLESS[::-1], 0, 1))
    with pytest.raises(InputError, match="coronal_axis"):
        plan(path, labels="oa-breast")
    radii = [each.circle[2] for each in sections(path, coronal_axis=1)]
    assert radii[0] < radii[-1] / 2


def test_oa_breast_as_downloaded_and_as_hdf5(tmp_path):
    need("h5py")
    import h5py

    labels = dome((284, 722, 411)).transpose(1, 2, 0)
    case = tmp_path / "dat" / "Neg_35_Left"
    case.mkdir(parents=True)
    np.ascontiguousarray(labels).tofile(case / "MergedPhantom.DAT")
    (case / "PreData_Interp.DAT").write_bytes(b"not labels")
    with h5py.File(tmp_path / "Neg_35_Left.h5", "w") as store:
        store["phan"] = labels.T

    made = plan(case, labels="auto", train=0, validation=0)
    assert made.provenance.credits[0].name == "OA-Breast"
    row = next(made.rows("test", range(1)))
    assert row["source"].startswith("Neg_35_Left/MergedPhantom.DAT#slice")
    (gland_y, gland_x), (_, vessel_x) = (
        np.argwhere(row["sound_speed"] == speed).mean(axis=0) for speed in (1515, 1584)
    )
    assert gland_y < 60
    assert vessel_x < 60 < 66 < gland_x
    from_hdf5, from_dat = (
        [(each.shape, each.pixel_size, each.packed) for each in sections(path)]
        for path in (tmp_path / "Neg_35_Left.h5", case / "MergedPhantom.DAT")
    )
    assert from_hdf5 == from_dat


def test_oa_breast_files_of_the_wrong_size_are_named(tmp_path):
    need("h5py")
    import h5py

    (tmp_path / "Neg_07_Left").mkdir()
    (tmp_path / "Neg_07_Left" / "MergedPhantom.DAT").write_bytes(bytes(1000))
    with pytest.raises(InputError, match=r"Neg_07_Left/Merged.* 1,000 bytes.*214,808,440"):
        plan(tmp_path)
    with h5py.File(tmp_path / "a.h5", "w") as store:
        store["phan"] = BREAST
    with pytest.raises(InputError, match=r"(?s)a\.h5.*\[labels\]"):
        plan(tmp_path / "a.h5", labels="auto")


@pytest.mark.parametrize("name", ["a.mha", "a.nii", "a.nii.gz", "a.nrrd", "a.npy", "a.h5"])
@pytest.mark.parametrize("share", [0, 0.9])
def test_a_file_cut_short_is_named(tmp_path, name, share):
    need("SimpleITK")
    path = tmp_path / name
    if name.endswith((".npy", ".h5")):
        save(tmp_path, "a.npy", BREAST).rename(path)
    else:
        save_image(path, BREAST)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=name):
        plan(path)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (9, "9"),
        (1e9, r"1e\+09"),
        (2.5, "2.5"),
        (np.nan, "nan"),
        (np.inf, "inf"),
    ],
)
def test_a_stray_value_is_named(tmp_path, value, message):
    labels = BREAST.astype(float)
    labels[0, 0, 0] = value
    with pytest.raises(InputError, match=rf"a\.npy.* {message}\b"):
        plan(save(tmp_path, "a.npy", labels))


def test_a_table_that_lacks_a_label_is_printed_to_be_completed(tmp_path):
    table = {"0": "water", "2": "fibroglandular", "3": "fat", "4": "skin", "7": "tumor"}
    with pytest.raises(InputError) as asked:
        plan(save(tmp_path, "a.npy", BREAST), labels=table)
    assert tomllib.loads(str(asked.value).partition("[labels]")[2]) == table | {"5": "?"}


def test_labels_of_no_known_table_need_one(tmp_path, expected):
    path = save(tmp_path, "a.npy", np.array([0, 0, 4, 2, 3, 5])[BREAST])
    with pytest.raises(InputError, match=r"\[labels\]"):
        plan(path, labels="auto")
    table = {"0": "water", "4": "fibroglandular", "2": "fat", "3": "skin", "5": "vessel"}
    np.testing.assert_array_equal(upright_maps(path, labels=table), expected)


def test_an_absurd_volume_is_refused_from_its_header(tmp_path):
    need("SimpleITK")
    header = (
        "NDims = 3\nDimSize = 4000 4000 4000\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n"
    )
    (tmp_path / "a.mha").write_text(header)
    with pytest.raises(InputError, match=r"a\.mha.*64,000,000,000"):
        plan(tmp_path)


def test_a_folder_without_volumes_and_a_line_are_refused(tmp_path):
    with pytest.raises(InputError, match="volume"):
        plan(tmp_path)
    with pytest.raises(InputError, match=r"a\.npy.*\(56,\)"):
        plan(save(tmp_path, "a.npy", BREAST[-1, 0]))


def test_the_digest_follows_content_and_not_place(tmp_path):
    save(tmp_path / "a", "x.npy", BREAST)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    before = plan(tmp_path / "a").inputs_digest
    assert plan(tmp_path / "b").inputs_digest == before
    save(tmp_path / "b", "x.npy", dome(mark=1))
    assert plan(tmp_path / "b").inputs_digest != before


def test_the_shape_of_an_oa_breast_case_alone_gives_no_voxel_size(tmp_path):
    path = save(tmp_path, "a.npy", (dome((284, 722, 411)) > 0).astype(np.uint8))
    found = sections(path, labels={0: "water", 1: "fat"}, coronal_axis=0, pixel_size_mm=0.3)
    assert {each.pixel_size for each in found} == {(0.3, 0.3)}
