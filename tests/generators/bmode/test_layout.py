import pytest

from sonoset.generators.bmode.layout import pair_masks


def paired(names, drawn):
    return pair_masks(names, drawn.__contains__)


@pytest.mark.parametrize(
    ("image", "masks"),
    [
        ("a/benign (4).png", ["a/benign (4)_mask.png", "a/benign (4)_mask_1.png"]),
        ("a/x.jpg", ["a/X-MASK.PNG", "a/x_mask - Copy.png", "a/mask_x.png", "a/x.mask.png"]),
        ("a/case1.png", ["a/case1_tumor.png", "a/case1mask.png"]),
        ("a/images/x.png", ["a/masks/x.png", "a/GT/x.bmp", "a/Ground Truth/x_seg.png"]),
        ("images/a/x.png", ["masks/a/x.png"]),
        ("images/a/y.png", ["masks/y.png"]),
        ("a/x.png", ["a_mask/x.png"]),
        ("BUSI_with_GT/a/damask.png", ["BUSI_with_GT/a/damask_mask.png"]),
        ("a/left_tumor.png", []),
        ("Images/bus_0001-l.png", ["Masks/mask_0001-l.png"]),
        ("a/img7.png", ["a/mask7.png"]),
        ("a/us_7.png", ["a/us_mask_7.png"]),
        ("a/7_image.png", ["a/7_mask.png"]),
        ("a/y.png", ["a/y.png_mask.png", "a/gt_y.png", "a/y_m.png", "a/y_Maske.png"]),
        ("a/y.jpg", ["a/y.png"]),
        ("images/7.png", ["masks/007.png"]),
        ("case1/us 12.png", ["case1/mask.png"]),
        ("case1/image.png", ["case1/mask.png"]),
        ("scans/y.dcm", ["drawn by hand/y.png"]),
        ("imagesTr/y_001_0000.png", ["labelsTr/y_001.png"]),
    ],
)
def test_masks_find_their_image(image, masks):
    layout = paired([image, *masks, "b/x.png", "b/lost_mask.png"], masks)
    assert layout.masks == {image: tuple(masks), "b/x.png": ()}
    assert layout.unpaired == ["b/lost_mask.png"]


@pytest.mark.parametrize(
    "other", ["x_other1", "x_skin", "x_mask_other", "x_skin_mask", "masks/x_fat"]
)
def test_a_region_besides_the_lesion_is_not_merged(other):
    masks = ["x_mask.png", f"{other}.png"]
    assert paired(["x.png", *masks], masks) == ({"x.png": ("x_mask.png",)}, [], masks[1:])


@pytest.mark.parametrize(
    "names",
    [
        ["a/x.png", "b/y.png", "b/x_mask.png"],
        ["a/x.png", "b/x.png", "masks/x.png"],
        ["benign_1.png", "normal_1.png", "mask_1.png"],
        ["normal_7.png", "x.png", "benign_7_mask.png"],
    ],
)
def test_a_mask_is_never_given_to_a_doubtful_image(names):
    assert paired(names, names[-1:]).unpaired == names[-1:]
