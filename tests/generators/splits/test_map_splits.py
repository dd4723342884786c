"""Neighbouring slices, people and copies stay in one split of a user's maps."""

import itertools
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sonoset.cards import generate, verify
from sonoset.schemas import InputError, MapsRecipe, load_recipe
from support.folders import rows_by_split
from support.geometry import SMALL_RING
from support.phantoms import save
from support.planned_versions import assert_keeps_rows, version

STORED = Path(__file__).parents[2] / "stored" / "format-1" / "maps"
UNRELATED = np.random.default_rng(0).uniform(1450, 1600, (60, *SMALL_RING.map_shape))


def body(number, length=40):
    """Slices that drift from one to the next. Each one's least value tells body and depth."""
    pattern = UNRELATED[number] - UNRELATED[number].min()
    return (
        1500 + number + np.arange(length)[:, None, None] * (1 / 128 + pattern / 400) + pattern / 9
    )


def place(row):
    return divmod(round((float(row["sound_speed"].min()) - 1500) * 128), 128)


def recipe(**fields):
    shares = {"validation_fraction": 0.15, "test_fraction": 0.15}
    return MapsRecipe(acquisition=SMALL_RING, **shares | fields)


def splits_of(versions, key):
    found = defaultdict(set)
    for each in versions:
        for split, rows in each.rows.items():
            for row in rows:
                found[key(row)].add(split)
    return found


def least_distance(*versions):
    """Between slices of one body that lie in different splits."""
    places = [(*at, split) for at, own in splits_of(versions, place).items() for split in own]
    pairs = itertools.combinations(places, 2)
    return min((abs(a[1] - b[1]) for a, b in pairs if a[0] == b[0] and a[2] != b[2]), default=None)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("form", ["stack", "slice_{}", "{:03}", "anna/z{}"])
def test_a_stack_is_split_in_blocks_with_a_gap(tmp_path, form, seed):
    slices = body(0, 100)
    for index, values in enumerate([slices] if form == "stack" else slices):
        save(tmp_path, f"{form.format(index)}.npy", values)
    made = version(recipe(seed=seed), tmp_path)
    counts = made.plan.split_rows
    assert (made.details.split_by, least_distance(made)) == ("block", 6)
    assert (counts["test"], counts["validation"] >= 12, counts["train"] >= 50) == (15, True, True)
    assert made.details.dropped_maps == 100 - sum(counts.values())
    dealt = version(recipe(seed=seed, independent=True), tmp_path)
    assert (list(dealt.plan.split_rows.values()), least_distance(dealt)) == ([70, 15, 15], 1)


@pytest.mark.parametrize(
    "name_of",
    [
        lambda at: f"{at}_256x256",
        lambda at: f"slice-{at}",
        lambda at: f"z{(at - 20) / 10:+.1f}mm",
        lambda at: f"{at / 4:g}mm_500kHz",
        lambda at: f"IM-0007-{at:04}-0001",
    ],
)
def test_single_files_are_stacked_by_the_number_that_counts_them(tmp_path, name_of):
    for index, values in enumerate(body(0)):
        save(tmp_path, f"{name_of(index)}.npy", values)
    made = version(recipe(subject_pattern="()"), tmp_path)
    assert (least_distance(made), made.plan.split_rows["test"]) == (3, 6)


@pytest.mark.parametrize("form", ["chunk_{}", "anna_part{}"])
def test_a_stack_that_was_saved_in_parts_is_one_stack(tmp_path, form):
    for index, part in enumerate(np.split(body(0, 96), 12)):
        save(tmp_path / "parts", f"{form.format(index)}.npy", part)
        save(tmp_path / "bodies", f"volume_{index}.npy", body(index, 8))
    made = version(recipe(), tmp_path / "parts")
    assert (made.details.split_by, made.details.subjects, least_distance(made)) == ("block", 1, 6)
    assert version(recipe(), tmp_path / "bodies").details.subjects == 12


@pytest.mark.parametrize("names", [("p01_a", "P1_b"), ("anna_left", "Anna_right")])
def test_named_splits_must_not_part_a_person(tmp_path, names):
    unsplit = MapsRecipe(acquisition=SMALL_RING)
    files = ["train/map_1", "test/map_1", "train/sim_part1", "test/sim_part1", f"train/{names[0]}"]
    for name, values in zip(files, UNRELATED, strict=False):
        save(tmp_path, f"{name}.npy", values)
    first = version(unsplit, tmp_path)
    save(tmp_path, f"test/{names[1]}.npy", UNRELATED[9])
    with pytest.raises(InputError, match=rf"{names[1]}.npy in test.*one person.*independent"):
        version(unsplit, tmp_path)
    second = version(unsplit, tmp_path, extend=first)
    assert (second.left_out, second.plan.split_rows["test"]) == ([f"test/{names[1]}.npy"], 2)
    stated = version(MapsRecipe(acquisition=SMALL_RING, independent=True), tmp_path)
    assert stated.plan.split_rows["test"] == 3


def test_numbered_files_that_are_unlike_their_neighbours_are_all_kept(tmp_path):
    for index, values in enumerate(UNRELATED[:20]):
        save(tmp_path, f"map_{index}.npy", values)
    made = version(recipe(), tmp_path)
    assert list(made.plan.split_rows.values()) == [14, 3, 3]
    assert made.details.numbered_files == "unrelated"


def test_people_are_split_whole_although_their_stacks_share_blank_maps(tmp_path):
    for number, visit in itertools.product(range(6), ("pre", "post")):
        slices = body(number + 6 * (visit == "pre"), 4)
        save(tmp_path, f"p{number}_{visit}.npy", [*slices, SMALL_RING.water_map() - 9])
    made = version(recipe(), tmp_path)
    assert (made.details.split_by, made.details.subjects) == ("subject", 6)
    for key in (lambda row: row["source"][1], lambda row: row["group"]):
        assert all(len(own) == 1 for own in splits_of([made], key).values())
    assert list(made.plan.split_rows.values()) == [32, 8, 10]


@pytest.mark.parametrize("person", range(6))
def test_an_excluded_person_returns_to_the_same_split(tmp_path, person):
    for number in range(6):
        save(tmp_path, f"p{number}_visit1.npy", body(number, 2))
    first = version(recipe(), tmp_path)
    gone = [f"p{number}_visit1.npy" for number in range(6) if number % 2 == person % 2]
    save(tmp_path, f"patient_{person}_visit2.npy", body(9, 2))
    second = version(recipe(), tmp_path, extend=first, exclude=gone)
    places = splits_of([first, second], lambda row: row["source"].split("_visit")[0][-1])
    assert all(len(own) == 1 for own in places.values())
    assert sum(second.plan.split_rows.values()) == 8


def test_a_copy_of_a_stack_brings_no_neighbour_into_another_split(tmp_path):
    save(tmp_path, "a.npy", body(0, 100))
    save(tmp_path, "b.npy", body(0, 100)[80:30:-1, ::-1])
    assert (
        least_distance(version(recipe(test_fraction=0.05, validation_fraction=0.05), tmp_path)) > 2
    )


@pytest.mark.parametrize("shares", [(0, 0.2), (0.2, 0), (0.5, 0.5)])
def test_a_split_without_a_share_gets_no_block(tmp_path, shares):
    fields = dict(zip(("validation_fraction", "test_fraction"), shares, strict=True))
    made = version(recipe(**fields), save(tmp_path, "a.npy", body(0)))
    wanted = zip(("train", "validation", "test"), (1 - sum(shares), *shares), strict=True)
    assert list(made.rows) == [split for split, share in wanted if share]


def test_too_short_a_stack_and_unclear_names_point_to_the_key(tmp_path):
    with pytest.raises(InputError, match=r"too few.*independent = true"):
        version(recipe(), save(tmp_path, "a.npy", body(0, 4)))
    for name, values in zip(["disc_1", "disc_2", "ring_1"], UNRELATED, strict=False):
        save(tmp_path / "unclear", f"{name}.npy", values)
    with pytest.raises(InputError, match=r"cannot tell.*independent = true"):
        version(recipe(), tmp_path / "unclear")


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pool")
    return [
        save(folder, f"p{number // 2}_visit{number}.npy", body(number, 24)) for number in range(14)
    ]


@settings(
    max_examples=15,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(
    order=st.permutations(range(14)),
    first=st.integers(1, 11),
    seed=st.integers(0, 5),
    independent=st.booleans(),
    part=st.sampled_from(["", "#0", "#11"]),
)
def test_nothing_leaks_and_no_row_moves(pool, order, first, seed, independent, part):
    own, files = recipe(seed=seed, independent=independent), [pool[each] for each in order]
    gone = files[0].name + part
    one = version(own, files[:first])
    two = version(own, files[: first + 1], one, exclude=[gone])
    three = version(own, files[::-1], two)
    versions = one, two, three

    assert version(own, files[:first][::-1]).previous.placements == one.previous.placements
    assert_keeps_rows(one, two, lambda source: gone in (source, source.split("#")[0]))
    assert_keeps_rows(two, three)
    assert sum(three.plan.split_rows.values()) > sum(two.plan.split_rows.values())
    assert all(len(each) == 1 for each in splits_of(versions, lambda row: row["group"]).values())
    if one.details.split_by == "subject":
        assert all(
            len(each) == 1 for each in splits_of(versions, lambda row: row["source"][1]).values()
        )
    elif not independent:
        assert least_distance(*versions) > 2


def test_a_stack_may_grow_but_not_change(tmp_path):
    old = version(recipe(), save(tmp_path, "a.npy", body(0, 40)))
    new = version(recipe(), save(tmp_path, "a.npy", body(0, 90)), old)
    assert_keeps_rows(old, new)
    assert least_distance(new) > 2
    assert sum(new.plan.split_rows.values()) > 60
    with pytest.raises(InputError, match="is not the map"):
        version(recipe(), save(tmp_path, "a.npy", body(1, 40)), old)
    with pytest.raises(InputError, match="not among the sources"):
        version(recipe(), save(tmp_path, "b.npy", body(1, 40)), old)


def test_named_splits_take_new_files_alone_and_leave_out_a_leaking_copy(tmp_path):
    named = recipe(validation_fraction=0, test_fraction=0)
    save(tmp_path, "old/train.npy", UNRELATED[:3])
    save(tmp_path, "old/test.npy", UNRELATED[3])
    old = version(named, tmp_path / "old")
    new = version(
        named, save(tmp_path, "more_train.npy", np.rot90(UNRELATED[3:5], axes=(1, 2))), old
    )
    assert (new.sources("train")[3:], new.left_out) == (["more_train.npy#1"], ["more_train.npy#0"])
    assert (new.details.files, new.details.distinct_maps) == (3, 5)
    with pytest.raises(InputError, match=r"more\.npy is not"):
        version(named, save(tmp_path, "more.npy", UNRELATED[9]), old)


def test_an_excluded_map_may_be_unusable_and_takes_its_copies_along(tmp_path):
    whole = recipe(validation_fraction=0, test_fraction=0)
    save(tmp_path, "a.npy", [UNRELATED[0], UNRELATED[1] * np.nan, UNRELATED[2], UNRELATED[2].T])
    (tmp_path / "b.mat").write_bytes(b"no array")
    made = version(whole, tmp_path, exclude=["a.npy#1", "a.npy#2", "b.mat"])
    assert (made.sources("train"), made.left_out) == (["a.npy#0"], ["a.npy#3"])
    with pytest.raises(InputError, match="no such map"):
        version(whole, tmp_path, exclude=["a.npy#1", "a.npy#4", "b.mat"])


def test_a_dataset_of_the_first_release_can_be_extended(tmp_path):
    old = rows_by_split(STORED)["train"]
    save(tmp_path, "new/more.npy", np.where(SMALL_RING.region.mask(), UNRELATED[0], 1500))
    stored_recipe, gone = load_recipe(STORED / "recipe.toml"), [old[0]["source"]]
    generate(stored_recipe, tmp_path / "new", tmp_path / "v2", extend=STORED, exclude=gone)
    verify(tmp_path / "v2", sample=0, against=STORED)
    new = rows_by_split(tmp_path / "v2")["train"]
    assert [row["id"] for row in new] == ["train-000001", "train-000002"]
    np.testing.assert_array_equal(new[0]["signal_real"], old[1]["signal_real"])
