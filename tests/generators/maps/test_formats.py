"""Maps in every container, and their way onto the grid."""

import h5py
import numpy as np
import pytest
from scipy import ndimage

from sonoset.generators.readers import arrays as array_reader
from sonoset.schemas import InputError, MapsRecipe
from support.geometry import SMALL_RING
from support.needs import need
from support.phantoms import rows, save, save_arrays
from support.planned_versions import planned

SPACING_MM = SMALL_RING.spacing_m * 1e3
STACK = np.random.default_rng(0).uniform(1450, 1600, (3, 44, 44)).astype(np.float32)
MAP = STACK[0]
PATCH = np.pad(MAP[:16, :26], 2, constant_values=1500)
CONTAINERS = ["a.npz", "a.mat", "a.v73.mat", "a.h5"]


def made(source, acquisition=SMALL_RING, **fields):
    recipe = MapsRecipe(acquisition=acquisition, **fields)
    return rows(planned(recipe, [source], keep_names=True), "train")


def speeds(source, **fields):
    return np.array([row["sound_speed"] for row in made(source, **fields)])


@pytest.mark.parametrize("name", CONTAINERS)
def test_the_one_array_that_can_be_a_map_is_taken(tmp_path, name):
    path = save_arrays(tmp_path / name, x=np.arange(44), density=1000, c0=MAP)
    np.testing.assert_array_equal(speeds(path), [MAP])
    stack = np.moveaxis(STACK, 0, 2) if name.endswith(".mat") else STACK
    np.testing.assert_array_equal(speeds(save_arrays(path, c0=stack)), STACK)
    assert made(path)[2]["source"] == f"{name}#2"


@pytest.mark.parametrize("name", CONTAINERS)
def test_several_arrays_are_asked_about_unless_they_are_named(tmp_path, name):
    path = save_arrays(tmp_path / name, c=MAP, rho=MAP - 500)
    with pytest.raises(InputError, match=r"--array.*c \(44, 44\), rho \(44, 44\)"):
        made(path)
    with pytest.raises(InputError, match="--array"):
        made(path, array="v")
    with pytest.raises(InputError, match=r"array\.attenuation"):
        made(path, array={"sound_speed": "c", "attenuation": "alpha"})
    assert "density" not in made(path, array="c")[0]
    [chosen] = made(path, array={"sound_speed": "c", "density": "rho"})
    [named] = made(save_arrays(path, c=MAP, density=MAP - 500))
    for row in (chosen, named):
        np.testing.assert_array_equal([row["sound_speed"], row["density"]], [MAP, MAP - 500])


def test_a_struct_and_a_companion_file_give_properties(tmp_path):
    save_arrays(
        tmp_path / "a.mat", medium={"sound_speed": MAP, "density": MAP - 500, "note": "text"}
    )
    save(tmp_path, "a_attenuation.npy", MAP / 2000)
    [row] = made(tmp_path)
    np.testing.assert_array_equal([row["density"], row["attenuation"]], [MAP - 500, MAP / 2000])


@pytest.mark.parametrize("name", ["c", "medium.c", "/medium/c"])
def test_a_field_is_named_with_or_without_its_struct(tmp_path, name):
    path = save_arrays(tmp_path / "a.mat", medium={"c": MAP, "c0": MAP + 1})
    np.testing.assert_array_equal(speeds(path, array=name), [MAP])


def test_the_distance_between_a_stacks_maps_is_no_pixel_size(tmp_path):
    np.testing.assert_array_equal(speeds(save_arrays(tmp_path / "a.npz", c=STACK, dz=1e-4)), STACK)


def centred(patch):
    return np.pad(patch, [((44 - length) // 2,) for length in patch.shape], constant_values=1500)


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize(
    "stated",
    [{"dx": SPACING_MM / 2e3}, {"pixel_size_mm": SPACING_MM / 2}, {"spacing_um": [93.75] * 2}],
)
def test_finer_pixels_are_averaged_over_each_cell(tmp_path, name, stated):
    means = PATCH.reshape(10, 2, 15, 2).mean(axis=(1, 3))
    expected = np.pad(means, ((17, 17), (14, 15)), constant_values=1500)
    even = np.pad(PATCH, ((0, 0), (0, 2)), constant_values=1500)
    np.testing.assert_allclose(
        speeds(save_arrays(tmp_path / name, c=even, **stated))[0], expected, 1e-6
    )


WIDE = np.repeat(PATCH, 3, axis=1)
DX, DY = SPACING_MM / 3, SPACING_MM


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize(
    ("contents", "fields"),
    [
        ({"c": WIDE, "dx": DX / 1e3, "dy": DY / 1e3, "dz": 0, "grid_size": 90}, {}),
        ({"c": WIDE, "dx": DX, "dy": DY}, {"pixel_size_mm": DX}),
        ({"c": WIDE, "spacing": [DY, DX], "resolution": 90}, {"pixel_size_mm": DX}),
        ({"c": WIDE, "x_mm": np.arange(90) * DX - 3, "y": np.arange(20) * DY / 1e3}, {}),
        ({"c": WIDE.T, "dx_mm": DX, "dy_mm": DY}, {"transpose": True}),
        ({"c": WIDE.T, "dx_mm": DX, "dy_mm": DY, "Nx": 90}, {}),
        ({"c": WIDE.T, "x": np.arange(90) * DX / 1e3, "y": np.arange(20) * DY / 1e3}, {}),
    ],
)
def test_each_axis_gets_its_own_size_and_direction(tmp_path, name, contents, fields):
    made_maps = speeds(save_arrays(tmp_path / name, **contents), **fields)
    np.testing.assert_allclose(made_maps, [centred(PATCH)], 1e-6)


@pytest.mark.parametrize("holder", ["/", "medium", "medium/c"])
def test_an_hdf5_attribute_states_the_size_of_a_map_that_has_the_grids_shape(tmp_path, holder):
    need("h5py")
    import h5py

    with h5py.File(tmp_path / "a.h5", "w") as store:
        store["medium/c"] = centred(PATCH)
        store[holder].attrs.update(element_size_um=[93.75, 93.75], spacing="even")
    means = centred(PATCH).reshape(22, 2, 22, 2).mean(axis=(1, 3))
    np.testing.assert_allclose(speeds(tmp_path), [centred(means)], 1e-6)


def test_a_default_millimetre_on_the_grids_shape_is_asked_about(tmp_path):
    need("SimpleITK")
    import SimpleITK

    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(MAP), tmp_path / "a.mha")
    with pytest.raises(InputError, match=r"0\.1875 mm.*--pixel-size-mm"):
        made(tmp_path)
    np.testing.assert_array_equal(speeds(tmp_path, pixel_size_mm=SPACING_MM), [MAP])


def test_a_map_with_wider_margins_is_a_copy_and_a_shifted_one_is_not(tmp_path):
    for name, margins in (("a", 0), ("b", ((3, 3), (5, 5))), ("c", ((6, 0), (0, 0)))):
        save(tmp_path, f"{name}.npy", np.pad(PATCH, margins, constant_values=1500))
    plain, padded, shifted = made(tmp_path, pixel_size_mm=SPACING_MM)
    np.testing.assert_array_equal(plain["sound_speed"], padded["sound_speed"])
    assert plain["group"] == padded["group"] != shifted["group"]


def test_coarser_pixels_are_interpolated_and_may_be_transposed(tmp_path):
    path = save(tmp_path, "a.npy", PATCH)
    offsets = (np.arange(44) - 21.5) * SPACING_MM / 0.25
    at = np.meshgrid(9.5 + offsets, 14.5 + offsets, indexing="ij")
    expected = ndimage.map_coordinates(PATCH, at, order=1, mode="grid-constant", cval=1500)
    np.testing.assert_allclose(speeds(path, pixel_size_mm=0.25)[0], expected, 1e-6)
    np.testing.assert_allclose(
        speeds(path, pixel_size_mm=0.25, transpose=True)[0], expected.T, 1e-6
    )


def test_a_nifti_file_states_each_axis_own_size(tmp_path):
    need("SimpleITK")
    import SimpleITK

    image = SimpleITK.GetImageFromArray(np.repeat([PATCH, PATCH[::-1]], 3, axis=2))
    image.SetSpacing((SPACING_MM / 3, SPACING_MM, 5))
    SimpleITK.WriteImage(image, tmp_path / "a.nii.gz")
    expected = [centred(PATCH), centred(PATCH[::-1])]
    np.testing.assert_allclose(speeds(tmp_path), expected, 1e-6)
    np.testing.assert_allclose(
        speeds(tmp_path, transpose=True), np.transpose(expected, (0, 2, 1)), 1e-6
    )
    np.testing.assert_allclose(speeds(tmp_path, pixel_size_mm=0.1), expected, 1e-6)
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(PATCH), tmp_path / "a.nii.gz")
    np.testing.assert_allclose(speeds(tmp_path, pixel_size_mm=SPACING_MM)[0], expected[0], 1e-6)


def test_with_density_the_compressibility_is_averaged(tmp_path):
    stripes = np.tile([0, 1], (40, 20))
    medium = {"sound_speed": 1450 + 150 * stripes, "density": 900 + 200 * stripes}
    [row] = made(save_arrays(tmp_path / "a.npz", **medium), pixel_size_mm=SPACING_MM / 2)
    compressibility = (1 / 900 / 1450**2 + 1 / 1100 / 1600**2) / 2
    assert row["sound_speed"][22, 22] == pytest.approx((1000 * compressibility) ** -0.5)
    assert (row["sound_speed"][0, 0], row["density"][0, 0], row["density"][22, 22]) == (
        1500,
        1000,
        1000,
    )


@pytest.mark.parametrize(
    ("contents", "fields", "message"),
    [
        ({"c": PATCH}, {}, "--pixel-size-mm"),
        ({"c": PATCH, "dx": 0.25}, {}, "dx = 0.25.*--pixel-size-mm"),
        ({"c": PATCH, "dx": 1e-4, "spacing": 2e-4}, {}, "dx = 0.0001, spacing = 0.0002"),
        ({"c": PATCH, "dx": 1e-4, "dz": 2e-4}, {}, "dz = 0.0002"),
        ({"c": PATCH, "dx_m": 0.25}, {}, "dx_m = 0.25"),
        ({"c": PATCH}, {"pixel_size_mm": 1}, "30 × 20 mm"),
        ({"c": PATCH - 18}, {"pixel_size_mm": 0.2}, "water_speed_m_s = 1482"),
        ({"c": np.ones((9, 10, 11)) * 1500}, {}, "stack_axis"),
        ({"x": np.arange(9)}, {}, r"x \(9,\)"),
    ],
)
def test_what_the_file_cannot_tell_is_asked(tmp_path, contents, fields, message):
    with pytest.raises(InputError, match=message):
        made(save_arrays(tmp_path / "a.mat", **contents), **fields)


def test_water_may_be_cut_off_and_rounded(tmp_path):
    wide = np.pad(PATCH, 40, constant_values=1500)
    path = save(tmp_path, "a.npy", np.where(wide == 1500, 1500.004, wide))
    np.testing.assert_array_equal(speeds(path, pixel_size_mm=SPACING_MM)[0], centred(PATCH))


@pytest.mark.parametrize("name", CONTAINERS)
@pytest.mark.parametrize("share", [0, 0.6])
def test_a_file_cut_short_is_named(tmp_path, name, share):
    path = save_arrays(tmp_path / name, c=STACK)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=name):
        made(path)


def test_a_packed_stack_is_unpacked_once_and_has_a_limit(tmp_path, monkeypatch):
    path, loads, load = save_arrays(tmp_path / "a.npz", c=STACK, settings={"a": 1}), [], np.load
    monkeypatch.setattr(np, "load", lambda *given: loads.append(given) or load(*given))
    assert (len(made(path)), len(loads)) == (3, 1)
    monkeypatch.setattr(array_reader, "MAX_PACKED_BYTES", 1000)
    with pytest.raises(InputError, match=r"b\.npz.*1,000"):
        made(save_arrays(tmp_path / "b.npz", c=STACK))


def test_strides_slice_keeps_its_size_and_its_mean(real_data):
    need("h5py")
    import h5py

    path = real_data / "stride-breast" / "anastasio2D-TrueModel.h5"
    [row] = made(path, {"preset": "ring220"})
    with h5py.File(path) as store:
        given = store["data"][()].astype(float) - 1500
    drawn = row["sound_speed"].astype(float) - 1500
    assert drawn.sum() * 0.4**2 == pytest.approx(given.sum() * 0.5**2, rel=0.01)
    # Stride's first index is x. The slice is not as wide as it is high, so a mirror would show.
    width_mm, height_mm = (given.any(axis).sum() * 0.5 for axis in (1, 0))
    assert abs(width_mm - height_mm) > 5
    assert drawn.any(0).sum() * 0.4 == pytest.approx(width_mm, abs=1)
    assert drawn.any(1).sum() * 0.4 == pytest.approx(height_mm, abs=1)


@pytest.mark.parametrize("transpose", [False, True])
def test_strides_files_are_indexed_x_first(tmp_path, transpose):
    space = {"space/spacing": [DX / 1e3, DY / 1e3], "space/absorbing": [40, 40]}
    path = save_arrays(tmp_path / "a.h5", data=WIDE.T, **space)
    np.testing.assert_allclose(speeds(path, transpose=transpose), [centred(PATCH)], 1e-6)


def write_nrrd(path, geometry):
    header = f"NRRD0005\ntype: float\ndimension: 2\nsizes: 90 20\nendian: little\n{geometry}\n"
    path.write_bytes(f"{header}encoding: raw\n\n".encode() + WIDE.astype("<f4").tobytes())
    return path


@pytest.mark.parametrize(("unit", "mm"), [("mm", 1), ("cm", 10), ("m", 1e3), ("microns", 1e-3)])
@pytest.mark.parametrize(
    "geometry",
    [
        'space dimension: 2\nspace directions: ({x},0) (0,{y})\nspace units: "{unit}" "{unit}"',
        'spacings: {x} {y}\nunits: "{unit}" "{unit}"',
    ],
)
def test_an_nrrd_file_states_its_unit(tmp_path, geometry, unit, mm):
    need("SimpleITK")
    path = write_nrrd(tmp_path / "a.nrrd", geometry.format(x=DX / mm, y=DY / mm, unit=unit))
    np.testing.assert_allclose(speeds(path), [centred(PATCH)], 1e-6)


@pytest.mark.parametrize("units", ['"inch" "inch"', '"mm" "cm"'])
def test_an_nrrd_unit_that_cannot_be_used_is_named(tmp_path, units):
    need("SimpleITK")
    with pytest.raises(InputError, match=units):
        made(write_nrrd(tmp_path / "a.nrrd", f"spacings: 0.01 0.01\nunits: {units}"))


def test_packed_values_are_unpacked_by_their_attributes(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["c"] = np.rint((STACK - 1000) * 8).astype(np.int16)
        file["c"].attrs.update(scale_factor=[0.125], add_offset=1000.0)
    np.testing.assert_allclose(speeds(tmp_path / "a.h5"), STACK, atol=0.07)


def test_unpacking_neither_wraps_round_nor_invents_a_missing_value(tmp_path):
    def packed(**attributes):
        with h5py.File(tmp_path / "a.h5", "w") as file:
            file["c"] = np.full(MAP.shape, 150, np.uint8)
            file["c"].attrs.update(attributes)
        return speeds(tmp_path / "a.h5")

    assert (packed(scale_factor=np.uint8(2), add_offset=np.int16(1200)) == 1500).all()
    with pytest.raises(InputError, match="NaN"):
        packed(scale_factor=10.0, _FillValue=150)
    with pytest.raises(InputError, match=r"a\.h5.*scale_factor"):
        packed(scale_factor="ten")


@pytest.mark.parametrize("signature", [b"TREE", b"HEAP", b"SNOD"])
def test_an_hdf5_file_with_a_damaged_index_is_named(tmp_path, signature):
    with h5py.File(path := tmp_path / "a.h5", "w", libver="earliest") as file:
        file["c"] = MAP
    path.write_bytes(path.read_bytes().replace(signature, b"????"))
    with pytest.raises(InputError, match=r"a\.h5"):
        made(path)
