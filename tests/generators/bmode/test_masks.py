import io

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from sonoset.generators.bmode.masks import UnclearMask, color_code, decode_mask
from sonoset.schemas import InputError
from support.bmode_collections import (
    LESION,
    SHAPE,
    as_stored,
    numbered,
    plan,
    planned_rows,
    save,
    scan,
    write_scans,
)

SECOND = np.roll(LESION, (22, 30), (0, 1))


def painted(inside, outside, dtype=np.uint8):
    return np.array([outside, inside], dtype)[LESION.astype(int)]


def encoded(pixels, file_format="PNG"):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, file_format, quality=95, subsampling=0)
    return buffer.getvalue()


def two_regions(first, second):
    return np.array([(0, 0, 0), first, second], np.uint8)[LESION + 2 * SECOND]


def with_masks(folder, masks):
    names = numbered()
    write_scans(folder, names)
    for index, name in enumerate(names):
        save(folder / name.replace(".png", "_mask.png"), masks.get(index, LESION))
    return folder


@pytest.mark.parametrize(
    ("pixels", "file_format"),
    [
        (LESION, "PNG"),
        (~LESION, "PNG"),
        (painted(1, 0), "PNG"),
        (painted(2, 1), "PNG"),
        (painted(1, 0, np.uint16), "TIFF"),
        (painted(1000, 300, np.uint16), "PNG"),
        (painted(1, 0, np.float32), "TIFF"),
        (painted(255, 0), "JPEG"),
        (painted(0, 255), "JPEG"),
        (painted((128, 0, 0), (0, 0, 0)), "JPEG"),
        (painted((253, 231, 36), (68, 1, 84)), "JPEG"),
        (painted((253, 231, 36), (68, 1, 84)), "PNG"),
        (painted((0, 0, 1), (0, 0, 0)), "BMP"),
        (painted((255, 255, 255, 255), (0, 0, 0, 255)), "PNG"),
        (painted((255, 0, 0, 128), (255, 255, 255, 0)), "PNG"),
        (painted((0, 0, 0, 255), (0, 0, 0, 0)), "PNG"),
        (painted((0, 0, 0, 0), (0, 0, 0, 255)), "PNG"),
    ],
)
def test_a_mask_is_the_same_in_any_encoding(pixels, file_format):
    np.testing.assert_array_equal(decode_mask(encoded(pixels, file_format)).lesion, LESION)


def test_a_soft_edge_is_cut_at_half_its_height():
    soft = ndimage.gaussian_filter(255.0 * LESION, 1.5).round().astype(np.uint8)
    np.testing.assert_array_equal(decode_mask(encoded(soft)).lesion, soft > 127)


@pytest.mark.parametrize("is_inverted", [False, True])
@pytest.mark.parametrize(("thickness", "is_outline"), [(1, True), (2, True), (8, False)])
def test_an_outline_is_filled_and_a_small_hole_is_not(thickness, is_outline, is_inverted):
    ring = LESION & ~ndimage.binary_erosion(LESION, iterations=thickness)
    lesion = decode_mask(encoded(ring ^ is_inverted)).lesion
    np.testing.assert_array_equal(lesion, LESION if is_outline else ring)


def test_a_figure_or_an_overlay_is_not_read_as_a_mask():
    with pytest.raises(InputError, match="framed"):
        decode_mask(encoded(np.pad(LESION, 3, constant_values=True)))
    overlay = np.dstack([np.pad(scan(0)[4:-4, 4:-4], 4)] * 3)
    overlay[LESION] = (255, 0, 0)
    with pytest.raises(InputError, match="shaded as a scan is"):
        decode_mask(encoded(overlay), [color_code("#ff0000")])


def test_a_lesion_may_fill_most_of_a_black_mask_but_not_an_unclear_one():
    large = np.hypot(*np.mgrid[-31.5:32, -31.5:32]) < 38
    np.testing.assert_array_equal(decode_mask(encoded(large)).lesion, large)
    with pytest.raises(UnclearMask, match="either may be the background"):
        decode_mask(encoded(np.broadcast_to(np.arange(64) < 40, (64, 64))))


@pytest.mark.parametrize("file_format", ["PNG", "JPEG"])
def test_several_colours_are_lesions_only_if_they_are_known_to_be(file_format):
    def lesion(pixels, *colors):
        return decode_mask(encoded(pixels, file_format), list(map(color_code, colors))).lesion

    np.testing.assert_array_equal(lesion(two_regions((0, 255, 0), (255, 0, 0))), LESION | SECOND)
    layers = two_regions((255, 255, 0), (0, 0, 255))
    with pytest.raises(UnclearMask, match="several colours"):
        lesion(layers)
    np.testing.assert_array_equal(lesion(layers, "#0000ff"), SECOND)


def test_a_mask_of_one_colour_is_blank_only_where_that_is_a_background(tmp_path):
    white = np.ones(SHAPE, bool)
    rows = planned_rows(with_masks(tmp_path / "a", {0: white, 1: ~LESION}))
    assert not rows["benign/0.png"]["mask"].any()
    np.testing.assert_array_equal(rows["malignant/1.png"]["mask"], as_stored(LESION))
    with pytest.raises(InputError, match=r"benign/0.png.*255 all over"):
        plan(with_masks(tmp_path / "b", {0: white}))


def test_colours_can_give_the_classes(tmp_path):
    colors = [(0, 0, 0), (0, 255, 0), (255, 0, 0)]
    for number in range(9):
        save(tmp_path / f"images/{number}.png", scan(number))
        save(tmp_path / f"masks/{number}.png", painted(colors[number % 3], colors[0]))
    save(tmp_path / "masks/0.png", two_regions(*colors[1:]))
    classes = {"#000000": "normal", "#00ff00": "benign", "#ff0000": "malignant"}
    rows = planned_rows(tmp_path, {"mask_classes": classes})
    assert [rows[f"images/{n}.png"]["class"] for n in range(4)] == [
        *("malignant", "benign", "malignant", "normal")
    ]
    np.testing.assert_array_equal(rows["images/1.png"]["mask"], as_stored(LESION))
    with pytest.raises(InputError, match="all would be blank"):
        plan(tmp_path, {"lesion_colors": ["#0000ff"]})


def turned_by_exif(path, orientation, pixels):
    exif = Image.Exif()
    exif[274] = orientation
    save(path, pixels, exif=exif)


def test_an_exif_turn_of_the_image_alone_is_a_question(tmp_path):
    source = with_masks(tmp_path, {})
    turned_by_exif(source / "benign/0.png", 3, scan(0))
    with pytest.raises(InputError, match=r"(?s)benign/0.png.*--masks-drawn-on upright"):
        plan(source)
    for answer, expected in (("upright", LESION), ("stored", LESION[::-1, ::-1])):
        row = planned_rows(source, {"masks_drawn_on": answer})["benign/0.png"]
        np.testing.assert_array_equal(row["mask"], as_stored(expected))


def test_a_masks_shape_or_its_own_tag_answers_that_question(tmp_path):
    upright = np.rot90(LESION, -1)
    source = with_masks(tmp_path, {2: upright})
    for number in (0, 2, 4):
        turned_by_exif(source / f"benign/{number}.png", 6, scan(number))
    turned_by_exif(source / "benign/4_mask.png", 6, LESION)
    rows = planned_rows(source)
    for number in (0, 2, 4):
        np.testing.assert_array_equal(rows[f"benign/{number}.png"]["mask"], as_stored(upright))


def test_other_regions_are_not_lesion(tmp_path):
    source = write_scans(tmp_path, numbered())
    save(source / "benign/0_tumor.png", LESION)
    save(source / "benign/0_other1.png", SECOND)
    row = planned_rows(source)["benign/0.png"]
    np.testing.assert_array_equal(row["mask"], as_stored(LESION))
    assert row["mask_count"] == 1


def test_masks_that_pair_with_nothing_stop_the_run_even_when_skipping(tmp_path):
    source = write_scans(tmp_path, numbered())
    for number in range(10):
        save(source / f"masks/drawing-{number + 100}.png", LESION)
    with pytest.raises(InputError, match="none belongs to an image"):
        plan(source, skip_unusable=True)


def test_a_logo_among_images_without_masks_is_only_left_out(tmp_path):
    save(write_scans(tmp_path, numbered()) / "benign/logo.png", LESION)
    assert plan(tmp_path).provenance.details.left_out == {"two-tone, as a mask is": 1}


def test_one_misnamed_mask_does_not_leave_its_image_blank_in_silence(tmp_path):
    source = with_masks(tmp_path, {})
    (source / "benign/4_mask.png").rename(source / "benign/44_mask.png")
    with pytest.raises(InputError, match=r"44_mask.png.*'benign/4.png' has no mask"):
        plan(source)


def test_all_unusable_files_are_named_at_once_and_can_be_skipped(tmp_path):
    source = with_masks(tmp_path, {0: np.zeros((90, 20), bool), 1: b"not a picture"})
    save(source / "benign/2.png", (source / "benign/2.png").read_bytes()[:900])
    save(source / "malignant/3.png", scan(3).astype(np.uint16) * 16)
    with pytest.raises(InputError, match="4 files cannot be used") as error:
        plan(source)
    for problem in ("20 × 90 pixels", "1_mask.png", "2.png': it is damaged", "nearly black"):
        assert problem in str(error.value)
    assert sorted(planned_rows(source, skip_unusable=True)) == sorted(numbered()[4:])
