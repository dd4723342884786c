import io
import shutil

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from sonoset.generators import scanning
from sonoset.generators.kinds import plan_rows
from sonoset.generators.photos import kind
from sonoset.generators.photos.crop import Crop, Cropper
from sonoset.generators.readers import pictures
from sonoset.schemas import Acquisition, InputError
from support.geometry import ARC, FACING_LINES
from support.photos import picture, tiny_recipe, write_photos

ALL_IN_TRAIN = {"validation": 0, "test": 0, "validation_fraction": 0, "test_fraction": 0}
CROPPER = Cropper(tiny_recipe(acquisition=Acquisition.preset("ring20")))


def planned(folder, **changes):
    plan = plan_rows(tiny_recipe(**changes), folder, keep_names=True)
    return plan, {split: list(plan.rows(split, range(n))) for split, n in plan.split_rows.items()}


def png(pixels):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG")
    return buffer.getvalue()


@pytest.mark.parametrize("grid_size", [128, 127])
def test_a_row_follows_from_its_recorded_draws(tmp_path, grid_size):
    acquisition = Acquisition.preset("ring20", grid_size=grid_size)
    photo = picture(3, (600, 400))
    photo.save(tmp_path / "a.jpg", quality=95)
    _, rows = planned(tmp_path, acquisition=acquisition, train=5, validation=0, test=0)
    inside = acquisition.region.mask()
    x, y = np.meshgrid(*[acquisition.node_coordinates_m() / acquisition.ring_diameter_m] * 2)
    for row in rows["train"]:
        offset = (
            (x + 1j * y) * row["crop_diameter_px"] * np.exp(1j * np.radians(row["rotation_deg"]))
        )
        where = [row["crop_y_px"] + offset.imag - 0.5, row["crop_x_px"] + offset.real - 0.5]
        red = ndimage.map_coordinates(np.asarray(photo, float)[..., 0], where, order=1)[inside]
        expected = 1382 + row["scale"] * 384 * (red - red.min()) / np.ptp(red)
        speeds = row["sound_speed"][inside]
        assert np.abs(speeds - expected).mean() < 0.015 * np.ptp(expected)
        assert speeds.min() == 1382
        assert speeds.max() == pytest.approx(1382 + 384 * row["scale"])
        assert (row["sound_speed"][~inside] == 1500).all()


@settings(max_examples=30, derandomize=True, deadline=None, database=None)
@given(st.integers(20, 400), st.integers(20, 400), st.integers(0, 1000))
def test_no_crop_has_a_blank_corner(width, height, seed):
    # Any blank that entered the disc would give this even picture some contrast.
    even = Image.new("L", (width, height), 200)
    assert CROPPER.cut(lambda _: even, even.size, CROPPER.attempts(even.size, seed)) is None


def test_shrinking_does_not_alias():
    y, x = np.mgrid[:900, :900]
    pixels = (x // 450 * 60 + (x + y) % 2 * 180).astype(np.uint8)
    cutting = CROPPER.cut(lambda _: Image.fromarray(pixels), (900, 900), [Crop(450, 450, 800, 20)])
    brightness = (cutting.red - cutting.red.min()) / np.ptp(cutting.red)
    assert np.mean((brightness > 0.2) & (brightness < 0.8)) < 0.03


def test_a_random_offset_frees_the_lowest_speed_and_keeps_the_range(photo_folder):
    _, rows = planned(photo_folder, random_offset=True)
    maps = [row["sound_speed"][tiny_recipe().acquisition.region.mask()] for row in rows["train"]]
    assert len({each.min() for each in maps}) == len(maps)
    assert np.min(maps) > 1382
    assert np.max(maps) <= 1766


def test_copies_never_straddle_splits_and_reuse_draws_anew(tmp_path):
    write_photos(tmp_path / "a", 4)
    shutil.copytree(tmp_path / "a", tmp_path / "b")
    for seed in range(5):
        plan, rows = planned(tmp_path, seed=seed)
        photos = [{row["source"][2:] for row in split} for split in rows.values()]
        assert sum(map(len, photos)) == len(set().union(*photos)) == 4
        assert len({row["sound_speed"].tobytes() for row in rows["train"]}) == 12
        assert plan.provenance.details.left_out == {"a copy of another source": 4}


def test_bad_files_are_named_and_the_counts_hold(tmp_path):
    write_photos(tmp_path, 3)
    (tmp_path / "cut.jpg").write_bytes((tmp_path / "photo00.jpg").read_bytes()[:900])
    (tmp_path / "empty.png").touch()
    (tmp_path / "dead.jpg").symlink_to("gone")
    no_red = np.asarray(picture(9)) * np.array([0, 1, 1], np.uint8)
    (tmp_path / "no_red.png").write_bytes(png(no_red))
    plan, rows = planned(tmp_path)
    named = [entry.source for entry in plan.provenance.left_out]
    assert sorted(named) == ["cut.jpg", "dead.jpg", "empty.png", "no_red.png"]
    assert str(tmp_path) not in plan.provenance.model_dump_json()
    assert [len(split) for split in rows.values()] == [12, 4, 4]


def test_a_mostly_blank_photo_still_gives_maps_with_contrast(tmp_path):
    pixels = np.zeros((100, 4000), np.uint8)
    pixels[45:55, 1995:2005] = 255
    (tmp_path / "dot.png").write_bytes(png(pixels))
    _, rows = planned(tmp_path, validation=0, test=0)
    assert all(len(np.unique(row["sound_speed"])) > 2 for row in rows["train"])


def test_a_large_folder_is_examined_only_as_far_as_needed(tmp_path, monkeypatch):
    monkeypatch.setattr(scanning, "WHOLE_FOLDER_FILES", 1)
    photo_folder = write_photos(tmp_path, 60)
    shares = {"validation_fraction": 0.2, "test_fraction": 0.2}
    plan, _ = planned(photo_folder, train=3, validation=1, test=1, **shares)
    assert plan.provenance.details.examined < 35


@pytest.mark.parametrize("below", ["", "train/data"])
@pytest.mark.parametrize("delimiter", [",", ";"])
def test_rows_carry_the_attribution_beside_them(tmp_path, below, delimiter):
    write_photos(tmp_path / "train/data", 3)
    (tmp_path / "train/metadata").mkdir()
    licence = "https://creativecommons.org/licenses/by/2.0/"
    lines = [["ImageID", "License", "Author", "Title", "OriginalLandingURL"]]
    lines += [[name, licence, "Zoë", "T", "https://example.org/1"] for name in ("photo01", "other")]
    text = "".join(delimiter.join(line) + "\r\n" for line in lines)
    (tmp_path / "train/metadata/image_ids.csv").write_text(text, encoding="utf-8-sig")
    plan, rows = planned(tmp_path / below, **ALL_IN_TRAIN)
    credit = {row["source"][-6:]: (row["author"], row["licence"]) for row in rows["train"]}
    assert credit == {"00.jpg": ("", ""), "01.jpg": ("Zoë", licence), "02.jpg": ("", "")}
    assert plan.provenance.unattributed_photos == 2
    assert [each.licence for each in plan.provenance.credits] == ["cc-by-2.0", None]


def test_a_table_credits_its_own_folder_and_not_open_images(tmp_path):
    licences = {"alice": "CC BY-NC 4.0", "bob": "CC0"}
    for seed, (author, licence) in enumerate(licences.items()):
        (photo,) = write_photos(tmp_path / author, 1, first_seed=seed).iterdir()
        photo.rename(photo.with_stem("IMG_1"))
        table = f"ImageID,Author,License\nIMG_1,{author},{licence}"
        (tmp_path / author / "image_ids.csv").write_text(table)
    (tmp_path / "phone.HEIC").write_bytes(b"\0\0\0\x18ftypheic")
    plan, rows = planned(tmp_path, train=2, **ALL_IN_TRAIN)
    assert {(row["source"].split("/")[0], row["licence"]) for row in rows["train"]} == {
        *licences.items()
    }
    credits = [(each.licence, each.citation) for each in plan.provenance.credits]
    assert credits == [("cc-by-nc-4.0", None), ("cc0-1.0", None)]
    assert [each.source for each in plan.provenance.left_out] == ["phone.HEIC"]


def test_held_out_rows_take_no_photos_from_train(photo_folder):
    plan, _ = planned(photo_folder, train=None, validation=50, test=50)
    assert plan.split_rows == {"train": 10, "validation": 50, "test": 50}


def test_rows_for_a_split_with_no_share_are_refused(photo_folder):
    with pytest.raises(InputError, match="for test"):
        planned(photo_folder, test_fraction=0)


def test_counts_default_to_a_row_for_each_photo(photo_folder):
    plan, _ = planned(photo_folder, train=None, validation=None, test=None)
    assert plan.split_rows == {"train": 10, "validation": 1, "test": 1}


def test_what_is_kept_in_memory_changes_no_row(photo_folder, monkeypatch):
    _, cached = planned(photo_folder, train=40)
    monkeypatch.setattr(kind, "MOST_KEPT_CROP_BYTES", 0)
    monkeypatch.setattr(pictures, "MAX_KEPT_BYTES", 0)
    np.testing.assert_equal(planned(photo_folder, train=40)[1], cached)


@pytest.mark.parametrize("acquisition", [ARC, FACING_LINES], ids=["arc", "lines"])
def test_a_photo_fills_the_region_of_any_scanner(photo_folder, acquisition):
    _, rows = planned(photo_folder, acquisition=acquisition, min_speed_m_s=1600)
    for row in rows["train"]:
        assert ((row["sound_speed"] >= 1600) == acquisition.region.mask()).all()


@pytest.mark.parametrize(("count", "cause"), [(0, "no photo"), (2, "for validation")])
def test_too_few_photos_are_refused(tmp_path, count, cause):
    with pytest.raises(InputError, match=cause):
        planned(write_photos(tmp_path, count))


@pytest.mark.parametrize("fate", ["changed", "not readable"])
def test_a_photo_that_changes_during_the_run_stops_it(tmp_path, fate):
    plan = plan_rows(tiny_recipe(validation=0, test=0), write_photos(tmp_path, 1))
    (tmp_path / "photo00.jpg").unlink()
    if fate == "changed":
        picture(5).save(tmp_path / "photo00.jpg")
    with pytest.raises(InputError, match=fate):
        list(plan.rows("train", range(2)))


def test_the_real_zoo_layout_is_pooled_with_its_attribution(real_data):
    plan = plan_rows(
        tiny_recipe(train=None, validation=None, test=None), real_data / "open-images-v7"
    )
    assert sum(plan.provenance.details.photos.values()) == 456
    assert plan.provenance.unattributed_photos == 356
    assert plan.provenance.details.opaque_names == 356
