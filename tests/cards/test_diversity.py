import json

import numpy as np
import pytest
from PIL import Image

from sonoset.cards import generate
from sonoset.cards.dataset import open_dataset
from sonoset.cards.diversity import Cloud, Comparison, compare
from sonoset.cards.spectrum import RadialSpectrum
from sonoset.schemas import InputError
from support.commands import only_error, sonoset
from support.geometry import SMALL_RING
from support.photos import tiny_recipe


def cloud(name, points):
    spectrum = RadialSpectrum(SMALL_RING)
    return Cloud(name, "train", np.array(points, float), spectrum, spectrum.frequencies_per_m)


def test_shares_and_areas_of_known_shapes():
    square = cloud("square", [(0, 0), (4, 0), (4, 4), (0, 4)])
    triangle = cloud("triangle", [(1, 1), (4, 1), (1, 7), (2, 2)])
    single = cloud("$\\broken{$", [(9, 9)])
    comparison = Comparison((square, triangle, single))

    first, second, third = comparison.numbers()

    assert [each["hull_area_m2_s2"] for each in (first, second, third)] == pytest.approx([16, 9, 0])
    assert first["share_within"] == {"triangle": 0, single.name: None}
    assert second["share_within"]["square"] == 0.75
    assert (second["coarse_m_s"]["median"], second["fine_m_s"]["p5"]) == (1.5, 1)
    comparison.figure().draw_without_rendering()


def test_half_the_contrast_gives_half_the_amplitudes(tiny_photos, photo_folder, tmp_path):
    generate(tiny_recipe(max_speed_m_s=(1382 + 1766) / 2), [photo_folder], tmp_path / "photos")

    full, half = compare([tiny_photos, tmp_path / "photos"]).clouds

    assert (full.name, half.name) == ("photos #1", "photos #2")
    np.testing.assert_allclose(half.points, full.points / 2, rtol=0.01)


def test_the_command_gives_a_picture_and_numbers(tiny_photos, tmp_path):
    options = ["--split=test", "--limit=3", "--json=new/numbers.json"]
    result = sonoset("compare", tiny_photos, *options, cwd=tmp_path)

    assert "photos: 3 rows of test" in result.stdout, result.stderr
    assert Image.open(tmp_path / "diversity.png").width > 500
    (numbers,) = json.loads((tmp_path / "new/numbers.json").read_text())
    spectrum = RadialSpectrum(SMALL_RING)
    rows = open_dataset(tiny_photos).rows("test", limit=3)
    expected = [spectrum.coarse_and_fine(spectrum(row["sound_speed"])) for row in rows]
    np.testing.assert_allclose(numbers["points_m_s"], expected)


def test_what_cannot_be_compared_is_named(tiny_photos, tmp_path):
    result = sonoset("compare", tiny_photos, "--split=tset", cwd=tmp_path)
    assert "no split 'tset'" in only_error(result)
    with pytest.raises(InputError, match="at least 1"):
        compare([tiny_photos], limit=0)
