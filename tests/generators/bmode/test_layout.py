import pytest

from sonoset.generators.bmode.layout import class_names, entries_from_folders, pair_masks
from sonoset.schemas import InputError


@pytest.mark.parametrize(
    ("image", "masks"),
    [
        ("a/benign (4).png", ["a/benign (4)_mask.png", "a/benign (4)_mask_1.png"]),
        ("a/x.jpg", ["a/X-MASK.PNG", "a/x_mask - Copy.png", "a/mask_x.png", "a/x.mask.png"]),
        ("a/case1.png", ["a/case1_tumor.png", "a/case1_other1.png", "a/case1mask.png"]),
        ("a/images/x.png", ["a/masks/x.png", "a/GT/x.bmp", "a/Ground Truth/x_seg.png"]),
        ("images/a/x.png", ["masks/a/x.png"]),
        ("images/a/y.png", ["masks/y.png"]),
        ("a/x.png", ["a_mask/x.png"]),
        ("BUSI_with_GT/a/damask.png", ["BUSI_with_GT/a/damask_mask.png"]),
        ("a/left_tumor.png", []),
    ],
)
def test_masks_find_their_image(image, masks):
    layout = pair_masks([image, *masks, "b/x.png", "b/lost_mask.png"])
    assert layout == {image: tuple(masks), "b/x.png": ()}


@pytest.mark.parametrize(
    "pattern",
    [
        "{}/x.png",
        "deep/er/{}/x.png",
        "{}/images/x.png",
        "data/train/{}/x.png",
        "test_set/{}/x.png",
        "masks/{}/x.png",
    ],
)
def test_the_class_is_found_at_any_nesting(pattern):
    entries = entries_from_folders(pair_masks([pattern.format(label) for label in ("a", "b")]))
    assert [entry.label for entry in entries] == ["a", "b"]


def test_pictures_outside_the_class_folders_have_no_class():
    names = ["cover.png", "set/overview.png", "set/a/1.png", "set/a/2.png", "set/b/1.png"]
    assert [entry.name for entry in entries_from_folders(pair_masks(names))] == names[2:]


@pytest.mark.parametrize(
    "names",
    [
        ["1.png", "2.png"],
        ["a/1.png", "a/2.png"],
        ["a/1.png", "b/1.png", "c/more/1.png"],
        ["a/p1/1.png", "a/p2/1.png", "b/p3/1.png"],
    ],
)
def test_an_unclear_layout_asks_for_a_table(names):
    with pytest.raises(InputError, match="--labels TABLE"):
        entries_from_folders(pair_masks(names))


def test_labels_that_differ_in_case_or_a_full_stop_are_one_class():
    written = ["Benign", "BENIGN", "Benign", "benign.", "benign\u200b\0", "4a", "4+", "4"]
    assert set(class_names(written).values()) == {"Benign", "4a", "4+", "4"}
