import gzip
import struct
import tomllib

import numpy as np
import pytest
from PIL import Image

from sonoset.schemas import InputError
from sonoset.schemas.labels import LABEL_TABLES
from support.needs import need
from support.phantoms import (
    FAT,
    SKIN,
    TO_PELICANO,
    TO_VICTRE,
    VESSEL,
    all_rows,
    dome,
    plan,
    rows,
    save,
    save_arrays,
    save_image,
    sections,
    upright_maps,
)

BREAST = dome()
SLICE = BREAST[30]
NIFTI_SLOPE, NIFTI_QFORM_CODE, NIFTI_SROW_X = 112, 252, 280


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return upright_maps(save(tmp_path_factory.mktemp("clean"), "a.npy", BREAST))


def write_victre(folder, name, labels):
    """`labels` has the chest at the end of axis 0. VICTRE has it at the start of x."""
    need("SimpleITK")
    stored = np.moveaxis(labels[::-1], 0, 2)
    (folder / f"{name}.raw.gz").write_bytes(gzip.compress(stored.tobytes()))
    (folder / f"{name}.mhd").write_text(
        "ObjectType = Image\nNDims = 3\nBinaryData = True\nBinaryDataByteOrderMSB = False\n"
        "CompressedData = False\nTransformMatrix = 1 0 0 0 1 0 0 0 1\nElementSpacing = 2 2 2\n"
        f"DimSize = {' '.join(map(str, stored.shape[::-1]))}\nAnatomicalOrientation = ???\n"
        f"ElementType = MET_UCHAR\nObjectType = Image\nElementDataFile = {name}.raw.gz\n"
    )
    return folder / f"{name}.mhd"


def patched(path, offset, layout, *values):
    content = bytearray(path.read_bytes())
    struct.pack_into(layout, content, offset, *values)
    path.write_bytes(content)
    return path


def test_victre_is_read_as_it_comes_and_its_paddle_is_water(tmp_path, expected):
    labels = TO_VICTRE[BREAST]
    labels[:, :2] = labels[:, -2:] = 50
    path = write_victre(tmp_path, "pc_7", labels)
    np.testing.assert_array_equal(upright_maps(path, labels="auto"), expected)
    made = plan(path, labels="auto")
    details = made.provenance.details
    assert (details.origins, details.reoriented_volumes) == (["victre"], 0)
    assert "10.1001/jamanetworkopen.2018.5474" in made.provenance.credits[0].citation
    assert "ligament_speed_m_s" not in [column.name for column in made.columns]

    labels[labels == 150] = 88
    write_victre(tmp_path, "p_7", labels)
    both = plan(tmp_path, labels="auto")
    assert both.provenance.details.subjects == 1
    row = next(row for row in all_rows(both) if row["source"].startswith("p_7"))
    assert row["sound_speed"].min() == row["ligament_speed_m_s"] == 1457


def test_victres_voxels_may_be_unpacked_but_not_short_or_missing(tmp_path, expected):
    header, packed = write_victre(tmp_path, "p_1", TO_VICTRE[BREAST]), tmp_path / "p_1.raw.gz"
    voxels = gzip.decompress(packed.read_bytes())
    for wrong in (
        gzip.compress(voxels[:-1]),
        gzip.compress(voxels + b"1"),
        packed.read_bytes()[:99],
    ):
        packed.write_bytes(wrong)
        with pytest.raises(InputError, match=r"p_1\.mhd"):
            plan(header, labels="auto")
    packed.unlink()
    with pytest.raises(InputError, match=r"p_1\.raw\.gz"):
        plan(header, labels="auto")
    (tmp_path / "p_1.raw").write_bytes(voxels)
    np.testing.assert_array_equal(upright_maps(header, labels="auto"), expected)


def test_the_real_victre_breast(real_data):
    need("SimpleITK")
    found = sections(real_data / "victre/p_1.mhd", "auto", acquisition={"preset": "ring220"})
    assert len(found) > 190
    # The muscle ends at slice 47 of 374, and the breast is 89 mm across just before it.
    assert 47 < min(each.slice_index for each in found) < 65
    assert 2 * max(each.circle[2] for each in found) == pytest.approx(89, abs=3)


@pytest.mark.parametrize(
    "labels", [BREAST, np.minimum(TO_PELICANO[BREAST], 1)], ids=["2 to 5", "simple MRI map"]
)
def test_labels_that_prove_nothing_are_asked_about_and_earn_no_credit(tmp_path, labels):
    path, skin = save(tmp_path, "a.npy", labels), labels[BREAST == SKIN][0]
    with pytest.raises(InputError) as asked:
        plan(path, labels="auto")
    request, heading, table = str(asked.value).partition("[labels]")
    unknown = dict.fromkeys(map(str, np.unique(labels)), "?")
    assert tomllib.loads(heading + table) == {"labels": unknown | {"0": "water"}}
    assert f'\n{skin} = "?"  # ' in table
    # In the simple MRI maps 1 is fat, and in their collection's table it is gland.
    assert not any(name in request + table for name in LABEL_TABLES)
    provenance = plan(path, labels="oa-breast" if skin == SKIN else "pelicano").provenance
    assert (provenance.credits, provenance.details.origins) == ((), [])


def test_labels_that_a_stored_scale_moved_are_rounded(tmp_path, expected):
    need("SimpleITK")
    for step in (5 / 253, 0.3):
        path = save_image(tmp_path / "a.nii", np.rint(BREAST / step).astype(np.uint8))
        patched(path, NIFTI_SLOPE, "<f", step)
        np.testing.assert_array_equal(upright_maps(path), expected)


def test_axes_may_be_a_rounding_error_from_square_and_no_more(tmp_path, expected):
    need("SimpleITK")
    path = patched(save_image(tmp_path / "a.nii", BREAST), NIFTI_QFORM_CODE, "<h", 0)
    patched(path, NIFTI_SROW_X + 4, "<f", 0.002)
    np.testing.assert_allclose(upright_maps(path), expected, atol=0.01)
    with pytest.raises(InputError, match="11°"):
        plan(patched(path, NIFTI_SROW_X + 4, "<f", 0.2))


@pytest.mark.parametrize(("unit", "mm"), [("cm", 10), ("m", 1e3), ("um", 1e-3)])
def test_an_nrrd_volume_states_its_unit(tmp_path, unit, mm):
    need("SimpleITK")
    path = save_image(tmp_path / "a.nrrd", BREAST, spacing=np.divide((3, 1, 2), mm).tolist())
    units = f'space units: "{unit}" "{unit}" "{unit}"\nencoding:'.encode()
    path.write_bytes(path.read_bytes().replace(b"encoding:", units, 1))
    assert sections(path)[0].pixel_size == pytest.approx((1, 2))


@pytest.mark.parametrize("name", ["a.mha", "a.nii.gz", "a.nrrd"])
@pytest.mark.parametrize("labels", ["oa-breast", "auto"])
def test_the_given_size_replaces_a_writers_default_and_no_other(tmp_path, name, labels):
    need("SimpleITK")
    values = TO_VICTRE[BREAST] if labels == "auto" else BREAST
    for stated, given, size in ((1, 0.5, 0.5), (2, 0.5, 2), (1, None, 1)):
        path = save_image(tmp_path / name, values, spacing=(stated,) * 3)
        assert sections(path, labels, pixel_size_mm=given)[0].pixel_size == (size, size)


def test_a_millimetre_beside_an_array_is_no_default(tmp_path):
    path = save_arrays(tmp_path / "a.npz", labels=BREAST, voxel_size_mm=1)
    assert sections(path, pixel_size_mm=0.5)[0].pixel_size == (1, 1)


def write_layers(path, layers, segments=()):
    import SimpleITK

    image = SimpleITK.GetImageFromArray(np.stack(layers, axis=-1).astype(np.uint8), isVector=True)
    for number, (name, layer, value) in enumerate(segments):
        for key, text in {"Name": name, "Layer": layer, "LabelValue": value}.items():
            image.SetMetaData(f"Segment{number}_{key}", str(text))
    SimpleITK.WriteImage(image, path)
    return path


def test_slicers_layers_are_flattened_with_the_smaller_segment_on_top(tmp_path, expected):
    need("SimpleITK")
    path, vessel = tmp_path / "a.seg.nrrd", BREAST == VESSEL
    rest = np.where(vessel, FAT, BREAST)
    write_layers(path, [vessel * VESSEL, rest])
    np.testing.assert_array_equal(upright_maps(path), expected)

    from_one = [np.maximum(rest, 1) - 1, vessel]
    segments = [("gland", 0, 1), ("fat", 0, 2), ("skin", 0, 3), ("vein", 1, 1)]
    with pytest.raises(InputError, match=r'4 = "\?"  # vein'):
        plan(write_layers(path, from_one, segments), labels="auto")
    table = dict(enumerate(["water", "fibroglandular", "fat", "skin", "vessel"]))
    np.testing.assert_array_equal(upright_maps(path, labels=table), expected)
    for unclear in ((), segments[::-1]):
        with pytest.raises(InputError, match="Export visible segments"):
            plan(write_layers(path, from_one, unclear), labels=table)


def write_label_image(folder, form):
    name, _, mode = form.partition(" ")
    if name.endswith(".npy"):
        return save(folder, name, np.expand_dims(SLICE, int(mode)) if mode else SLICE)
    if name.endswith((".nii", ".mha")):
        need("SimpleITK")
        return save_image(folder / name, np.expand_dims(SLICE, int(mode)))
    image = Image.fromarray(SLICE.astype(np.uint16) if mode == "16" else SLICE)
    if mode == "P":
        image.putpalette(bytes(range(255, 0, -1)))
    (image.convert(mode) if mode in ("RGB", "RGBA", "F") else image).save(folder / name)
    return folder / name


ARRAY_FORMS = ["a.npy", "a.npy 0", "a.npy 2", "a.nii 0", "a.mha 1"]
PICTURE_FORMS = ["a.png", "a.png P", "a.png 16", "a.png RGBA", "a.bmp RGB", "a.tif F"]


@pytest.mark.parametrize("form", ARRAY_FORMS + PICTURE_FORMS)
def test_a_label_image_gives_the_map_of_that_slice(tmp_path, form):
    made = plan(image := write_label_image(tmp_path, form))
    [row] = rows(made, "train")
    assert (row["source"], made.split_rows) == (form.split()[0], {"train": 1})
    volume = save(tmp_path, "volume.npy", BREAST)
    place = [each.slice_index for each in sections(volume)].index(30)
    np.testing.assert_array_equal(upright_maps(image)[0], upright_maps(volume)[place])


@pytest.mark.parametrize(("axis", "expected_mm"), [(0, (1, 2)), (1, (3, 2)), (2, (3, 1))])
@pytest.mark.parametrize("name", ["a.npy", "a.nii"])
def test_a_single_slice_takes_the_voxel_sizes_of_its_own_axes(tmp_path, name, axis, expected_mm):
    path, labels = tmp_path / name, np.expand_dims(SLICE, axis)
    if name == "a.nii":
        need("SimpleITK")
        assert sections(save_image(path, labels, spacing=(3, 1, 2)))[0].pixel_size == expected_mm
    else:
        np.save(path, labels)
    assert sections(path, voxel_size_mm=(3, 1, 2))[0].pixel_size == expected_mm


@pytest.mark.filterwarnings("error")
def test_labels_may_be_half_precision_floats(tmp_path, expected):
    path = save(tmp_path, "a.npy", BREAST.astype(np.float16))
    np.testing.assert_array_equal(upright_maps(path), expected)


def test_a_label_image_keeps_its_true_size_and_all_its_parts(tmp_path):
    Image.fromarray(np.hstack([SLICE, SLICE, SLICE])).save(tmp_path / "a.png")
    with pytest.raises(InputError, match="--pixel-size-mm"):
        plan(tmp_path, size="true")
    alike = {name: {"speed_m_s": 1600} for name in ("fat", "skin", "fibroglandular", "vessel")}
    [row] = rows(plan(tmp_path, size="true", pixel_size_mm=0.1, tissues=alike), "train")
    area_mm2 = (row["sound_speed"] - 1500).sum() / 100 * 0.1875**2
    assert area_mm2 == pytest.approx(3 * np.count_nonzero(SLICE) * 0.1**2, rel=0.01)


def test_the_pages_of_a_tiff_are_a_volume(tmp_path, expected):
    first, *rest = map(Image.fromarray, BREAST)
    first.save(tmp_path / "a.tif", save_all=True, append_images=rest)
    np.testing.assert_array_equal(upright_maps(tmp_path / "a.tif"), expected)


@pytest.mark.parametrize(
    ("form", "unit"), [("slice{}", "block"), ("{}", "block"), ("p{}", "subject")]
)
def test_numbered_label_images_are_one_stack_unless_a_pattern_names_people(tmp_path, form, unit):
    for index, labels in enumerate(dome((80, 40, 40))[20:60]):
        labels[20, 15 + index % 10] = labels[22 + index // 10, 20] = SKIN
        Image.fromarray(labels).save(tmp_path / f"{form.format(index)}.png")
    pattern = r"(p\d+)" if unit == "subject" else None
    made = plan(tmp_path, tumor_diameters_wavelengths=[0.2], subject_pattern=pattern)
    train, test = (
        [int(row["source"].strip("slicep.ng")) for row in rows(made, split)]
        for split in ("train", "test")
    )
    assert made.provenance.details.split_by == unit
    assert (np.abs(np.subtract.outer(train, test)).min() > 2) == (unit == "block")


@pytest.mark.parametrize("name", ["a.npz", "a.mat", "a.v73.mat", "a.h5"])
def test_labels_in_a_file_of_named_arrays_keep_their_axes_and_size(tmp_path, expected, name):
    path = save_arrays(tmp_path / name, tissue=BREAST, voxel_size_mm=[3, 1, 2], x=np.arange(56))
    assert sections(path, coronal_axis=0)[0].pixel_size == (1, 2)
    np.testing.assert_array_equal(upright_maps(save_arrays(path, seg=BREAST)), expected)
    [image] = sections(save_arrays(path, labels=SLICE, t1=SLICE / 3, dx=1e-3, dy=2e-3))
    assert (image.volume.is_image, image.pixel_size) == (True, (2, 1))
    with pytest.raises(InputError, match=r"a \(64, 56\), b \(64, 56\)"):
        plan(save_arrays(path, a=SLICE, b=SLICE))


def test_a_collections_numbers_prove_nothing_if_its_skin_lies_inside(tmp_path):
    swapped = np.array([0, 0, 29, 2, 1, 150])[BREAST]
    with pytest.raises(InputError, match=r'(?s)a\.npy.*1 = "\?"  # '):
        plan(save(tmp_path, "a.npy", swapped), labels="auto")


@pytest.mark.parametrize("labels", [SLICE, BREAST], ids=["image", "volume"])
def test_a_blank_file_is_left_out(tmp_path, labels):
    save(tmp_path, "slice1.npy", 0 * labels)
    save(tmp_path, "slice2.npy", SLICE)
    [blank] = plan(tmp_path).provenance.left_out
    assert blank.source == "slice1.npy"


def test_pictures_beside_volumes_are_previews(tmp_path):
    Image.fromarray(np.dstack([SLICE, SLICE, 0 * SLICE])).save(tmp_path / "preview.png")
    with pytest.raises(InputError, match=r"preview\.png.*colour"):
        plan(tmp_path)
    save(tmp_path, "a.npy", BREAST)
    save_arrays(tmp_path / "results.mat", error=SLICE / 7)
    assert plan(tmp_path).provenance.details.volumes == 1


@pytest.mark.parametrize("labels", ["auto", "oa-breast"])
@pytest.mark.parametrize(
    "speeds",
    [
        [1500, 0, 1515, 1478, 1615, 1584],
        [0, 0, 1515.5, 1478.1, 1615, 1584],
        [1.5, 0, 1.515, 1.478, 1.615, 1.584],
    ],
)
def test_a_map_of_speeds_is_sent_to_the_other_command(tmp_path, labels, speeds):
    for values in (SLICE, BREAST):
        with pytest.raises(InputError, match="sonoset generate maps"):
            plan(save(tmp_path, "a.npy", np.array(speeds)[values]), labels=labels)


def test_a_scan_is_not_taken_for_labels(tmp_path):
    scan = np.random.default_rng(0).integers(0, 900, (9, 9, 9))
    with pytest.raises(InputError, match="--exclude"):
        plan(save(tmp_path, "a.npy", scan), labels="auto")


@pytest.mark.parametrize(("dtype", "tags"), [("f8", {}), ("u1", {"scale_factor": 1})])
def test_an_hdf5_volume_past_the_limit_is_refused_before_it_is_read(tmp_path, dtype, tags):
    need("h5py")
    import h5py

    with h5py.File(tmp_path / "a.h5", "w") as store:
        store.create_dataset("labels", (1200, 1200, 1200), dtype, chunks=True).attrs.update(tags)
    with pytest.raises(InputError, match="13,824,000,000 bytes"):
        plan(tmp_path / "a.h5")
