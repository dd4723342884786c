import pickle
from unittest.mock import Mock

import numpy as np
import pytest

from sonoset.cards import generate
from sonoset.generators.maps import kind, stacks
from sonoset.generators.world import World
from sonoset.schemas import InputError, MapsRecipe, OpenQuestions, Progress
from sonoset.schemas.recipe import SPLITS
from sonoset.solvers import simulate
from support.commands import only_error, sonoset
from support.folders import checksums, rows_by_split
from support.geometry import SMALL_RING, SMALL_RING_TOML
from support.phantoms import rows, save
from support.planned_versions import planned, version

STACK = np.random.default_rng(0).uniform(1450, 1600, (20, *SMALL_RING.map_shape))
MAP = STACK[0]


def plan(source, accept=False, **fields):
    recipe = MapsRecipe(acquisition=SMALL_RING, **fields)
    return planned(recipe, source, accept=accept, keep_names=True)


def changed(array, index, value):
    array = array.copy()
    array[index] = value
    return array


def test_maps_and_stacks_of_any_type_keep_their_values_and_order(tmp_path, monkeypatch):
    monkeypatch.setattr(kind, "BATCH_NODES", 2 * MAP.size)
    whole = np.rint(STACK[:9])
    save(tmp_path, "a.npy", whole[0].astype(np.uint16))
    save(tmp_path, "b.npy", np.asfortranarray(whole[1:6]).astype(">f8"))
    save(tmp_path, "c/d.npy", whole[6:, None]).rename(tmp_path / "c" / "d.NPY")
    made = plan(tmp_path)
    train = rows(made, "train")
    np.testing.assert_array_equal([row["sound_speed"] for row in train], whole)
    assert [row["source"] for row in train[::4]] == ["a.npy", "b.npy#3", "c/d.NPY#2"]
    assert [column.name for column in made.columns] == ["source", "group", "person", "sound_speed"]
    assert (made.columns[3].minimum, made.columns[3].maximum) == (whole.min(), whole.max())


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (MAP / 1000, "km/s"),
        (MAP * 100, "unit"),
        (-MAP, "unit"),
        (np.indices(MAP.shape)[0] % 4 + 1, "generate phantoms"),
        (changed(MAP, 0, 0), "background"),
        (changed(MAP, 0, 340), "too coarse"),
        (changed(STACK, (17, 3, 5), np.nan), r"#17.*NaN.*\[3, 5\]"),
        (changed(MAP, 0, 1e300), "infinity"),
        (MAP[:40, :40], r"\(40, 40\).*44 × 44"),
        (STACK.T, "stack_axis"),
        (STACK[:0], "shape"),
        (np.float64(1500), "shape"),
        (MAP + 0j, "complex"),
        (np.array({"speed": MAP}), "pickled"),
    ],
)
def test_a_bad_array_is_named(tmp_path, array, message):
    save(tmp_path, "good.npy", MAP)
    save(tmp_path, "wrong.npy", array)
    with pytest.raises(InputError, match=rf"wrong\.npy.*{message}"):
        plan(tmp_path)


def test_a_damaged_file_is_named(tmp_path):
    path = save(tmp_path, "a.npy", STACK)
    whole = path.read_bytes()
    for content in (b"", whole[:40], whole[:-1], whole.replace(b"}", b"(", 1), pickle.dumps(MAP)):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"a\.npy"):
            plan(path)


def test_limits(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="no map"):
        plan(tmp_path)
    save(tmp_path, "a.npy", np.asfortranarray(STACK))
    monkeypatch.setattr(stacks, "MAX_SPLIT_ROWS", 19)
    with pytest.raises(InputError, match="20 maps"):
        plan(tmp_path)
    monkeypatch.setattr(stacks, "MAX_SCATTERED_STACK_BYTES", 1000)
    with pytest.raises(InputError, match="Fortran"):
        plan(tmp_path)


@pytest.mark.parametrize(
    ("names", "counts"),
    [
        (["Train/a", "val/b", "set/test/c"], [1, 1, 1]),
        (["train", "test"], [1, 0, 1]),
        (["maps_train_1", "maps_train_2", "valid-maps"], [2, 1, 0]),
        (["train/test_disc", "test/a"], [1, 0, 1]),
        (["train_test/a_train", "train_test/a_test"], [1, 0, 1]),
        (["test/train/a", "test/test/b"], [1, 0, 1]),
        (["trainset", "testset"], [1, 0, 1]),
    ],
)
def test_names_give_splits(tmp_path, names, counts):
    for name, array in zip(names, STACK, strict=False):
        save(tmp_path, f"{name}.npy", array)
    made = plan(tmp_path, accept=True, independent=True)
    assert [made.split_rows.get(split, 0) for split in SPLITS] == counts


def test_a_test_file_is_not_poured_into_train(tmp_path):
    save(tmp_path, "maps.npy", STACK[0])
    save(tmp_path, "maps_test.npy", STACK[1])
    with pytest.raises(OpenQuestions, match=r"maps_test\.npy"):
        plan(tmp_path)


def test_named_splits_must_be_whole_and_apart(tmp_path):
    save(tmp_path, "train.npy", STACK)
    save(tmp_path, "test.npy", np.rot90(STACK[4]))
    with pytest.raises(InputError, match=r"leak.*train\.npy"):
        plan(tmp_path)
    save(tmp_path, "more.npy", MAP)
    with pytest.raises(OpenQuestions, match=r"more\.npy"):
        plan(tmp_path)


def test_copies_are_dealt_together(tmp_path):
    save(tmp_path, "a.npy", STACK)
    save(tmp_path, "b.npy", STACK[::-1].astype(np.float32))
    save(tmp_path, "c.npy", STACK[:, ::-1])
    made = plan(tmp_path, validation_fraction=0.1, test_fraction=0.25, independent=True)
    assert made.split_rows == {"train": 39, "validation": 6, "test": 15}
    peaks = [{row["sound_speed"].max() for row in rows(made, split)} for split in made.split_rows]
    assert list(map(len, peaks)) == [13, 2, 5]
    with pytest.raises(InputError, match=r"train|test"):
        plan(save(tmp_path, "one.npy", MAP), test_fraction=0.1)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"b_attenuation.npy": MAP}, "b_attenuation.npy"),
        ({"a_attenuation.npy": MAP / 1500, "b.npy": MAP}, "a.npy and b.npy"),
        ({"a_attenuation.npy": STACK}, r"a_attenuation.npy.*\(20, 44, 44\)"),
        ({"a_attenuation.npy": -MAP}, "a.npy.*attenuation.* 0 "),
        (
            {"a_attenuation.npy": MAP, "a.attenuation.npy": MAP},
            r"a\.attenuation.npy and a_attenuation.npy",
        ),
    ],
)
def test_attenuation_must_match(tmp_path, files, message):
    for name, array in {"a.npy": MAP, **files}.items():
        save(tmp_path, name, array)
    with pytest.raises(InputError, match=message):
        plan(tmp_path)


def test_a_map_that_changes_after_its_check_is_named(tmp_path):
    before = plan(save(tmp_path, "a.npy", STACK))
    assert plan(save(tmp_path, "a.npy", STACK + 1)).inputs_digest != before.inputs_digest
    with pytest.raises(InputError, match=r"a\.npy#0"):
        rows(before, "train")


def test_rows_hold_the_signals_of_their_maps_on_any_ranks(tmp_path):
    speeds = np.array([MAP, np.where(SMALL_RING.ring_mask(), MAP, 1500)], dtype=np.float32)
    losses = np.abs(speeds - 1500) / 50
    save(tmp_path, "in/sound_speed.npy", speeds)
    save(tmp_path, "in/attenuation.npy", losses)
    one, two = tmp_path / "one", tmp_path / "two"
    generate(MapsRecipe(acquisition=SMALL_RING, rows_per_shard=1), [tmp_path / "in"], one)
    for row, speed, loss in zip(rows_by_split(one)["train"], speeds, losses, strict=True):
        np.testing.assert_array_equal(row["attenuation"], loss)
        signals = row["signal_real"] + 1j * row["signal_imag"]
        np.testing.assert_allclose(
            signals, simulate(speed, SMALL_RING, attenuation=loss), atol=1e-6
        )
        assert np.abs(signals - simulate(speed, SMALL_RING)).max() > 1e-4
    assert "1 of the maps are not water" in (one / "README.md").read_text()
    options = ("--out", two, "--recipe", one / "recipe.toml")
    done = sonoset("generate", "maps", tmp_path / "in", *options, ranks=2)
    assert done.returncode == 0, done.stderr
    assert checksums(one) == checksums(two)


def test_one_bad_map_stops_all_ranks_before_anything_is_written(tmp_path):
    save(tmp_path, "in/a.npy", MAP)
    save(tmp_path, "in/b.npy", MAP / 1000)
    (tmp_path / "recipe.toml").write_text(SMALL_RING_TOML)
    options = ("--out", "out", "--recipe", "recipe.toml")
    assert "b.npy" in only_error(sonoset("generate", "maps", "in", *options, ranks=2, cwd=tmp_path))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["a_rho.npy", "density/a.npy", "density_a.npy"])
def test_a_density_under_another_name_is_not_taken_for_a_sound_speed(tmp_path, name):
    save(tmp_path, "a.npy", MAP)
    save(tmp_path, name, MAP - 450)
    with pytest.raises(InputError, match=name):
        plan(tmp_path)


def test_a_slow_object_in_water_is_a_map(tmp_path):
    slow = np.where(SMALL_RING.region.mask(), 1100, 1500)
    save(tmp_path, "a.npy", slow)
    np.testing.assert_array_equal(rows(plan(tmp_path), "train")[0]["sound_speed"], slow)


def test_a_file_of_another_type_is_named(tmp_path):
    save(tmp_path, "a.npy", MAP)
    np.savetxt(tmp_path / "b.txt", MAP)
    progress = Mock(Progress)
    planned(MapsRecipe(acquisition=SMALL_RING), tmp_path, world=World(progress=progress))
    assert "b.txt" in str(progress.note.call_args_list)


@pytest.mark.parametrize("before", [STACK[:2], STACK[:2, :5, :5]], ids=["stack", "unreadable"])
def test_a_withdrawn_file_stays_out_with_the_maps_that_it_gains(tmp_path, before):
    recipe = MapsRecipe(acquisition=SMALL_RING)
    save(tmp_path, "a.npy", before)
    save(tmp_path, "b.npy", STACK[5])
    old = version(recipe, tmp_path, exclude=["a.npy"])
    save(tmp_path, "a.npy", STACK[:4])
    assert version(recipe, tmp_path, old).files("train") == ["b.npy"]


@pytest.mark.parametrize("removed", [STACK[1], MAP[::-1]], ids=["another", "a copy"])
def test_a_map_that_is_removed_from_its_stack_loses_its_row(tmp_path, removed):
    recipe = MapsRecipe(acquisition=SMALL_RING)
    save(tmp_path, "a.npy", changed(STACK[:3], 1, removed))
    old = version(recipe, tmp_path)
    save(tmp_path, "a.npy", STACK[[0, 2]])
    kept = version(recipe, tmp_path, old).rows["train"]
    assert [row["id"] for row in kept] == ["train-000000", "train-000002"]
    np.testing.assert_allclose([row["sound_speed"] for row in kept], STACK[[0, 2]], 1e-6)


def test_a_stack_keeps_its_rows_when_another_takes_its_name(tmp_path):
    recipe = MapsRecipe(acquisition=SMALL_RING)
    first, second = save(tmp_path, "1.npy", STACK[:3]), save(tmp_path, "2.npy", STACK[3:5])
    old = version(recipe, tmp_path)
    second.replace(first)
    assert version(recipe, tmp_path, old).sources("train") == old.sources("train")
