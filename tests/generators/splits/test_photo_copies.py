import io

import numpy as np
import pytest
from PIL import Image

from sonoset.generators.photos import plan_photos, survey
from sonoset.generators.splits import photo_copies as copies
from sonoset.generators.splits.photo_copies import fingerprint, first_copies
from sonoset.generators.world import World
from support.photos import picture, tiny_recipe, write_photos


def red(image):
    return fingerprint(image.convert("RGB").getchannel("R"))


def halved_jpeg(image):
    buffer = io.BytesIO()
    image.reduce(2).save(buffer, "JPEG")
    return Image.open(buffer)


def sources_by_split(plan):
    return [{row["source"] for row in plan.rows(s, range(n))} for s, n in plan.split_rows.items()]


@pytest.fixture
def album(tmp_path):
    write_photos(tmp_path, 4)
    for seed in range(4):
        picture(seed, (60, 45)).save(tmp_path / f"a_small{seed:02d}.png")
    return tmp_path


@pytest.mark.parametrize("seed", range(3))
def test_the_largest_copy_is_used_and_the_others_are_named(album, seed):
    plan = plan_photos(tiny_recipe(seed=seed), [album], World())
    used = sorted(source for split in sources_by_split(plan) for source in split)
    assert used == [f"photo{index:02d}.jpg" for index in range(4)]
    assert [(each.source, each.reason) for each in plan.provenance.left_out] == [
        (f"a_small{index:02d}.png", f"the same picture as {name}")
        for index, name in enumerate(used)
    ]


def test_without_the_search_the_copies_would_straddle_splits(album, monkeypatch):
    monkeypatch.setattr(copies, "SAME_PHOTO", 2)
    plan = plan_photos(tiny_recipe(), [album], World())
    assert sum(len({name[-6:-4] for name in split}) for split in sources_by_split(plan)) > 4


def test_the_survey_goes_on_past_copies_until_it_has_enough_photos(album, monkeypatch):
    monkeypatch.setattr(survey, "LEAST_EXAMINED", 1)
    monkeypatch.setattr(survey, "LEAST_BATCH", 1)
    for seed in range(4):
        plan = plan_photos(tiny_recipe(seed=seed, train=2, validation=1, test=1), [album], World())
        assert len({name[-6:-4] for split in sources_by_split(plan) for name in split}) == 4


def test_flipped_and_turned_copies_are_found_among_many_photos(monkeypatch):
    monkeypatch.setattr(copies, "BLOCK", 7)
    originals = [picture(seed) for seed in range(300)]
    altered = [halved_jpeg(originals[each].transpose(each)) for each in Image.Transpose]
    assert first_copies([*map(red, originals + altered)]) == [*range(300), *Image.Transpose]


def test_photos_that_share_a_horizon_are_not_copies():
    sky = np.where(np.arange(90) < 45, 130, 0)[:, None, None]
    views = [(sky + np.asarray(picture(seed)) // 3).astype(np.uint8) for seed in range(20)]
    assert np.corrcoef(views[0].ravel(), views[1].ravel())[0, 1] > copies.SAME_PHOTO
    assert first_copies([red(Image.fromarray(view)) for view in views]) == [*range(20)]


def test_open_images_photos_are_told_apart_and_their_halved_copies_found(real_data):
    originals, halved = [], []
    for path in sorted((real_data / "open-images-v7").rglob("*.jpg")):
        with Image.open(path) as image:
            originals.append(red(image))
            halved.append(red(halved_jpeg(image.convert("RGB"))))
    own, found = np.split(np.array(first_copies(originals + halved)), 2)
    assert own.tolist() == [*range(len(originals))]
    print(f"Found {np.sum(found == own)} of {len(own)} copies.")
    assert np.mean(found == own) > 0.98
