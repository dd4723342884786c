import dataclasses
import shutil
import subprocess
import sys

import matplotlib
import numpy as np
import pytest
from PIL import Image, ImageColor

from sonoset.cards import generate
from sonoset.cards.card.figures import Panel
from sonoset.cards.dataset import open_dataset
from sonoset.cards.dataset.signals import complex_signals
from sonoset.cards.predictions import Prediction, write_predictions
from sonoset.cards.viewing import contact_sheet, select_rows, strip
from sonoset.cards.viewing.fields import field_name, prediction_fields
from sonoset.cards.viewing.selection import even_shares
from sonoset.cards.viewing.sheet import caption
from sonoset.schemas import InputError, PhantomsRecipe
from support.geometry import SMALL_RING
from support.viewing import predict_benign, predict_too_fast


def panel_pixels(picture, index):
    left, top, side = strip.GAP + index * (256 + strip.GAP), strip.TITLE_HEIGHT, 256
    return np.asarray(picture)[top : top + side, left : left + side]


def first_panels(selection):
    shown = next(iter(selection))
    return shown.row, [tile.panel for tile in selection.panels(shown.row, shown.prediction)]


def test_a_limit_is_shared_evenly_and_used_up():
    assert even_shares({"a": 80_000, "b": 2, "c": 500}, 100) == {"a": 49, "b": 2, "c": 49}
    assert even_shares({"a": 5, "b": 2}, 100) == {"a": 5, "b": 2}
    assert even_shares({"a": 5, "b": 2}, 1) == {"a": 1}


def test_shards_past_the_limit_are_not_read(tiny_photos, tmp_path):
    copy = shutil.copytree(tiny_photos, tmp_path / "photos")
    for shard in open_dataset(copy).manifest.shards[1:]:
        (copy / shard.path).unlink()
    ids = [shown.row["id"] for shown in select_rows(copy, split="train", limit=4)]
    assert ids == [f"train-00000{index}" for index in range(4)]


def test_a_panel_keeps_its_orientation_and_shows_what_is_not_a_number():
    values = np.array([[0, 1], [0, np.nan]])
    pixels = panel_pixels(strip.draw_strip([strip.Tile(Panel("", values, "gray"))]).picture, 0)
    corners = pixels[::255, ::255].tolist()
    assert corners == [[[0, 0, 0], [255, 255, 255]], [[0, 0, 0], [0, 255, 0]]]


def test_the_smallest_mask_keeps_its_outline_on_a_large_grid():
    mask = np.zeros((1500, 1500), np.uint8)
    mask[300, 1200] = 1
    outline = strip.draw_strip([strip.Tile(Panel("", mask, "gray"), mask)]).outline
    centre = np.argwhere(outline).mean(axis=0) - (strip.TITLE_HEIGHT, strip.GAP)
    np.testing.assert_allclose(centre, np.array([300, 1200]) * 512 / 1500, atol=1)


def test_the_map_is_drawn_beside_amplitude_and_phase(tiny_photos):
    shown = next(iter(select_rows(tiny_photos, split="test")))
    ratio = (complex_signals(shown.row) / open_dataset(tiny_photos).water_reference())[0]

    speeds = shown.row["sound_speed"]
    nodes = ((np.arange(256) + 0.5) * len(speeds) / 256).astype(int)
    colours = matplotlib.colormaps["viridis"]((speeds - speeds.min()) / np.ptp(speeds), bytes=True)
    np.testing.assert_array_equal(
        panel_pixels(shown.strip.picture, 0), colours[nodes][:, nodes, :3]
    )
    _, (_, amplitude, phase) = first_panels(select_rows(tiny_photos, split="test"))
    np.testing.assert_allclose(amplitude.values * np.exp(1j * phase.values), ratio, rtol=1e-5)


def test_phantoms_show_the_chosen_frequency_attenuation_and_the_tumour(tmp_path):
    ring = SMALL_RING.model_copy(update={"frequencies_hz": (400e3, 500e3)})
    counts = {"train": 1, "validation": 0, "test": 1, "test_tumor": 1}
    recipe = PhantomsRecipe(
        acquisition=ring, attenuation=True, tumor_diameters_wavelengths=(0.3,), **counts
    )
    generate(recipe, ["synthetic"], tmp_path / "breast")
    options = {"address": tmp_path / "breast", "split": "test_tumor"}
    water = open_dataset(tmp_path / "breast").water_reference()

    row, (_, attenuation, _, phase) = first_panels(select_rows(**options, frequency=1))
    np.testing.assert_array_equal(attenuation.values, row["attenuation"])
    np.testing.assert_allclose(phase.values, np.angle(complex_signals(row) / water)[1], atol=1e-5)
    row, (*_, decibels, phase) = first_panels(select_rows(**options, frequency=1, total=True))
    drawn = 10 ** (decibels.values / 20) * np.exp(1j * phase.values)
    np.testing.assert_allclose(drawn, complex_signals(row)[1], rtol=1e-4)
    outline = next(iter(select_rows(**options))).strip.outline
    assert [panel_pixels(outline, index).any() for index in range(4)] == [True, True, False, False]


def test_bmode_shows_three_maps_and_the_mask(small_bmode):
    selection = select_rows(small_bmode)
    for shown in selection:
        for index, name in enumerate(("bmode", "entropy", "phase")):
            drawn = panel_pixels(shown.strip.picture, index)[::8, ::8, 0]
            np.testing.assert_allclose(drawn, shown.row[name], atol=1)
        assert shown.strip.outline.any() == ("normal" not in shown.row["source"])
    outlined = np.asarray(contact_sheet(selection)) == ImageColor.getrgb(strip.OUTLINE_COLOUR)
    assert outlined.all(axis=2).sum() == sum(shown.strip.outline.sum() for shown in selection)


def test_predicted_maps_meet_their_own_rows(tiny_photos, tmp_path):
    path = predict_too_fast(tiny_photos, tmp_path / "p.parquet")
    selection = select_rows(tiny_photos, predictions=path, limit=2)

    fields = {each.row["id"]: prediction_fields(selection.dataset, each) for each in selection}

    assert selection.available == 3
    assert fields == {
        f"test-00000{i}": {"error_m_s": pytest.approx(10 * i), "score_ood_z": i, "score_x": None}
        for i in (1, 2)
    }
    _, (true, _, _, predicted, error) = first_panels(selection)
    assert true.limits == predicted.limits
    np.testing.assert_allclose(error.values, 10 * SMALL_RING.ring_mask(), atol=1e-3)


def test_captions_tell_right_from_wrong(small_bmode, tmp_path):
    selection = select_rows(small_bmode, predictions=predict_benign(small_bmode, tmp_path / "p"))
    captions = [caption(selection.dataset, shown) for shown in selection]
    assert sum("benign · right: benign (75%) · benign/" in each for each in captions) == 6
    assert sum("WRONG: benign" in each for each in captions) == 12


def test_predictions_that_do_not_fit_are_refused(tiny_photos, small_bmode, tmp_path):
    path = predict_too_fast(tiny_photos, tmp_path / "p.parquet")
    with pytest.raises(InputError, match="another dataset"):
        select_rows(small_bmode, predictions=path)
    with pytest.raises(InputError, match="no prediction for a row of train"):
        select_rows(tiny_photos, predictions=path, split="train")
    digest = open_dataset(tiny_photos).manifest.content_digest
    write_predictions(path, [Prediction("test-000000", np.zeros((3, 3)))], digest)
    with pytest.raises(InputError, match="not a map of shape"):
        select_rows(tiny_photos, predictions=path)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"limit": 0}, "at least 1"), ({"split": "x"}, "no split"), ({"frequency": 1}, "500 kHz")],
)
def test_bad_options_are_named(tiny_photos, options, message):
    with pytest.raises(InputError, match=message):
        select_rows(tiny_photos, **options)


def test_an_endless_sheet_is_refused(tiny_photos):
    with pytest.raises(InputError, match="up to 200 rows"):
        contact_sheet(dataclasses.replace(select_rows(tiny_photos), counts={"train": 201}))


def test_a_column_cannot_take_over_a_field_of_fiftyone():
    names = ["scale", "id", "filepath", "_rand", "a.b"]
    assert list(map(field_name, names)) == ["scale", "row_id", "row_filepath", "row__rand", "a_b"]


def test_without_fiftyone_the_sheet_is_drawn_and_the_app_names_its_extra(tiny_photos, tmp_path):
    program = "import sys; sys.modules['fiftyone'] = None; import sonoset.cli.__main__"
    command = [sys.executable, "-P", "-c", program, "view", tiny_photos]

    subprocess.run([*command, "--png", tmp_path / "new/sheet.png"], check=True)
    refused = subprocess.run([*command, "--port=0"], capture_output=True, text=True)

    expected = contact_sheet(select_rows(tiny_photos, limit=12))
    np.testing.assert_array_equal(Image.open(tmp_path / "new/sheet.png"), expected)
    assert "pip install '.[view]'" in refused.stderr
