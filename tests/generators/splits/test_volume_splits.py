"""People stay in one split, and rows stay put, through every version of a phantom dataset."""

import itertools
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sonoset.cards import generate, verify
from sonoset.generators.phantoms import write_synthetic_breasts
from sonoset.schemas import InputError, PhantomsRecipe, load_recipe
from support.folders import rows_by_split
from support.geometry import SMALL_RING
from support.phantoms import dome, save, slice_index
from support.planned_versions import assert_keeps_rows, version

STORED = Path(__file__).parents[2] / "stored" / "format-1" / "phantoms"
SHAPE = (36, 30, 30)
FILES = [f"{'pP'[visit - 1]}{person}_visit{visit}.npy" for person in range(8) for visit in (1, 2)]


def recipe(**fields):
    defaults = {"labels": "oa-breast", "tumor_diameters_wavelengths": [0.1, 0.2], "test_tumor": 0}
    return PhantomsRecipe(acquisition=SMALL_RING, **defaults | fields)


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    return {name: save(folder, name, dome(SHAPE, mark)) for mark, name in enumerate(FILES)}


def splits_of(versions, key):
    found = defaultdict(set)
    for each in versions:
        for split, rows in each.rows.items():
            for row in rows:
                found[key(row)].add(split.removesuffix("_tumor"))
    return found


def person(row):
    return row["source"][1]


@settings(
    max_examples=12,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    order=st.permutations(FILES),
    first=st.integers(1, 12),
    seed=st.integers(0, 5),
    counts=st.lists(st.integers(0, 12), min_size=6, max_size=6),
    data=st.data(),
)
def test_nobody_is_parted_and_no_row_moves(pool, order, first, seed, counts, data):
    def made(files, numbers, **options):
        numbers = dict(zip(("train", "validation", "test"), numbers, strict=True))
        return version(recipe(seed=seed, **numbers), [pool[name] for name in files], **options)

    small = [1 + counts[0], *counts[1:3]]
    large = np.add(small, counts[3:]).tolist()
    one = made(order[:first], small)
    other_counts = made(order[:first][::-1], large)
    two = made(order, large, extend=one)
    gone = data.draw(st.sampled_from(order))
    three = made(order[::-1], large, extend=two, exclude=[gone])

    assert_keeps_rows(one, other_counts)
    assert_keeps_rows(one, two)
    assert_keeps_rows(two, three, lambda source: source.startswith(gone))
    for versions in ((one, other_counts), (one, two, three)):
        assert all(len(own) == 1 for own in splits_of(versions, lambda row: row["group"]).values())
        if one.details.split_unit == "subject":
            assert all(len(own) == 1 for own in splits_of(versions, person).values())
            continue
        places = splits_of(versions, lambda row: (person(row), slice_index(row)))
        for (who, depth), own in places.items():
            assert own.union(*(places.get((who, depth + step), ()) for step in (1, 2))) == own
            assert len(own) == 1


@pytest.mark.parametrize(("count", "protocol"), [(2, "grouped"), (10, "grouped"), (2, "paper")])
def test_more_rows_of_the_same_volumes_are_those_of_a_larger_run(pool, count, protocol):
    files = [pool[name] for name in FILES[:count]]
    larger = recipe(train=70, validation=3, test=60, test_tumor=7, protocol=protocol)
    old = version(recipe(train=40, validation=1, test=2, test_tumor=3, protocol=protocol), files)
    np.testing.assert_equal(version(larger, files, old).rows, version(larger, files).rows)


def test_by_default_an_extension_adds_each_new_section_and_its_twins_once(pool):
    files = [pool[name] for name in FILES]
    old = version(recipe(test_tumor=None), files[:10:2])
    np.testing.assert_equal(version(recipe(test_tumor=None), files[:10:2], old).rows, old.rows)
    new = version(recipe(test_tumor=None), files, old)
    for split in ("train", "validation", "test"):
        assert len(set(new.sources(split))) == len(new.rows[split]) >= 2 * len(old.rows[split])
    tests = {row["id"]: row for row in new.rows["test"]}
    assert sorted(row["twin_id"] for row in new.rows["test_tumor"]) == sorted([*tests] * 2)
    for row in new.rows["test_tumor"]:
        changed = row["sound_speed"] != tests[row["twin_id"]]["sound_speed"]
        assert changed.any()
        assert not changed[row["tumor_mask"] == 0].any()


def test_copies_join_their_person_and_a_bridge_is_left_out(pool, tmp_path):
    files = [pool[name] for name in FILES[:10:2]]
    old = version(recipe(), files)
    held, seen = (old.sources(split)[0].split("#")[0] for split in ("test", "train"))
    mirrored = np.load(pool[held])[:, :, ::-1]
    new = version(recipe(), [*files, save(tmp_path, "p9_a.npy", mirrored)], old)
    assert splits_of([new], person)["9"] == {"test"}
    bridge = save(tmp_path, seen.replace("visit1", "visit3"), mirrored)
    new = version(recipe(), [*files, bridge], old)
    assert (new.left_out, new.plan.split_rows) == ([bridge.name], old.plan.split_rows)


def test_an_excluded_volume_takes_its_copies_along_and_keeps_its_person_in_place(pool, tmp_path):
    files = {name: pool[name] for name in FILES[:10:2]}
    old = version(recipe(test_tumor=None), list(files.values()))
    held = old.sources("test")[0].split("#")[0]
    del files[held]
    without = version(recipe(test_tumor=None), list(files.values()), old, exclude=[held])
    assert list(without.rows) == ["train", "validation"]
    copy = shutil.copy(pool[held], tmp_path / "p9.npy")
    later = [*files.values(), copy, pool[FILES[FILES.index(held) + 1]]]
    new = version(recipe(), later, without)
    assert (new.left_out, splits_of([new], person)[held[1]]) == (["p9.npy"], {"test"})
    replaced = version(recipe(), [*files.values(), pool[FILES[-1]]], without)
    assert splits_of([replaced], person)["7"] == {"test"}


def test_excluding_a_section_or_a_broken_file_moves_nothing(pool, tmp_path):
    files, broken = [pool[FILES[0]]], tmp_path / "p9.npy"
    broken.write_bytes(b"no array")
    whole = version(recipe(), files)
    gone = whole.sources("train")[0]
    less = version(recipe(), [*files, broken], exclude=[gone, "p9.npy"])
    for split in whole.rows:
        assert set(less.sources(split)) == set(whole.sources(split)) - {gone}
    with pytest.raises(InputError, match="no such section"):
        version(recipe(), files, exclude=[f"{FILES[0]}#slice999-breast1"])


def test_old_volumes_must_be_there_and_unchanged_but_may_gain_a_folder(pool, tmp_path):
    save(tmp_path, "old/p1.npy", dome(SHAPE))
    save(tmp_path, "new/p2.npy", dome(SHAPE, 1))
    old = version(recipe(), tmp_path / "old")
    new = version(recipe(), [tmp_path / "old", tmp_path / "new"], old)
    assert {each.split("#")[0] for each in new.sources("test")} == {"p1.npy", "new/p2.npy"}
    with pytest.raises(InputError, match=r"p1\.npy, which is not among the sources"):
        version(recipe(), tmp_path / "new", old)
    save(tmp_path, "old/p1.npy", dome(SHAPE)[:, ::-1])
    with pytest.raises(InputError, match="no longer give"):
        version(recipe(), tmp_path / "old", old)
    save(tmp_path, "old/p1.npy", dome(SHAPE, 2))
    with pytest.raises(InputError, match="is not the volume"):
        version(recipe(), tmp_path / "old", old)


def test_a_person_whom_an_earlier_version_parted_gets_no_new_rows(pool):
    files = [pool[name] for name in FILES[:12]]
    old = version(recipe(subject_pattern="(.*)", train=40, validation=5, test=5), files)
    parted = {who for who, own in splits_of([old], person).items() if len(own) > 1}
    new = version(recipe(), files, old)
    assert new.details.parted_subjects == 2 * len(parted) > 0
    added = itertools.chain(*(new.rows[split][len(rows) :] for split, rows in old.rows.items()))
    assert set(map(person, added)) == set("012345") - parted


def test_a_dataset_of_the_first_release_can_be_extended(tmp_path):
    write_synthetic_breasts(tmp_path / "volumes", subjects=6)
    larger = load_recipe(STORED / "recipe.toml", train=4, test=2, test_tumor=4)
    generate(larger, tmp_path / "volumes", tmp_path / "v2", extend=STORED)
    verify(tmp_path / "v2", sample=0, against=STORED)
    old, new = rows_by_split(STORED), rows_by_split(tmp_path / "v2")
    for split, rows in old.items():
        np.testing.assert_equal(
            *(
                [(row["id"], row["signal_real"]) for row in own[: len(rows)]]
                for own in (rows, new[split])
            )
        )
    assert [row["twin_id"][-1] for row in new["test_tumor"]] == list("0011")
    assert not any(cell is None for row in new["train"] for cell in row.values())
