"""Neighbouring slices, people and copies stay in one split of a user's maps."""

import functools
import itertools
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sonoset.schemas import InputError, MapsRecipe, OpenQuestions
from support import planned_versions
from support.geometry import SMALL_RING
from support.phantoms import save
from support.planned_versions import assert_keeps_rows

version = functools.partial(planned_versions.version, accept=True, keep_names=True)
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
    assert sum(made.details.left_out.values()) == 100 - sum(counts.values())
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


def test_the_parts_of_one_persons_stack_share_no_neighbours(tmp_path):
    for index, part in enumerate(np.split(body(0, 120), 3)):
        save(tmp_path, f"anna_part{index}.npy", part)
    made = version(recipe(), tmp_path)
    assert (made.details.split_by, made.details.subjects) == ("block", 1)
    assert least_distance(made) > 2


@pytest.mark.parametrize("names", [("p01_a", "p1_b"), ("anna_left", "Anna_right")])
def test_given_splits_must_not_part_a_person(tmp_path, names):
    unsplit = MapsRecipe(acquisition=SMALL_RING, subject_pattern="/(.*)_")
    for number, name in enumerate(["train/bea_1", "test/cora_1", f"train/{names[0]}"]):
        save(tmp_path, f"{name}.npy", UNRELATED[number])
    first = version(unsplit, tmp_path)
    save(tmp_path, f"test/{names[1]}.npy", UNRELATED[9])
    with pytest.raises(InputError, match="one person"):
        version(unsplit, tmp_path)
    with pytest.raises(OpenQuestions):
        version(MapsRecipe(acquisition=SMALL_RING), tmp_path, accept=False)
    assert version(unsplit, tmp_path, first).plan.split_rows == first.plan.split_rows
    stated = version(MapsRecipe(acquisition=SMALL_RING, independent=True), tmp_path)
    assert stated.plan.split_rows["test"] == 2


def test_numbered_files_are_asked_about_unless_they_are_stated_to_be_independent(tmp_path):
    for index, values in enumerate(UNRELATED[:20]):
        save(tmp_path, f"map_{index}.npy", values)
    with pytest.raises(OpenQuestions):
        version(recipe(), tmp_path, accept=False)
    made = version(recipe(independent=True), tmp_path, accept=False)
    assert list(made.plan.split_rows.values()) == [14, 3, 3]


def test_people_are_split_whole_although_their_stacks_share_blank_maps(tmp_path):
    for number, visit in itertools.product(range(6), ("pre", "post")):
        slices = body(number + 6 * (visit == "pre"), 4)
        save(tmp_path, f"p{number}_{visit}.npy", [*slices, SMALL_RING.water_map() - 9])
    made = version(recipe(), tmp_path)
    assert (made.details.split_by, made.details.subjects) == ("subject", 6)
    for key in (lambda row: row["source"][1], lambda row: row["group"]):
        assert all(len(own) == 1 for own in splits_of([made], key).values())
    assert list(made.plan.split_rows.values()) == [40, 10, 10]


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


def test_too_short_a_stack_is_refused(tmp_path):
    with pytest.raises(InputError, match="Nothing is left"):
        version(recipe(), save(tmp_path, "a.npy", body(0, 4)))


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
    own = recipe(seed=seed, independent=independent, subject_pattern=r"(p\d)")
    files = [pool[each] for each in order]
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


def test_a_stack_may_grow_and_its_maps_may_be_corrected(tmp_path):
    old = version(recipe(), save(tmp_path, "a.npy", body(0, 40)))
    new = version(recipe(), save(tmp_path, "a.npy", body(0, 90)), old)
    assert_keeps_rows(old, new)
    assert least_distance(new) > 2
    assert sum(new.plan.split_rows.values()) > 60
    changed = version(recipe(), save(tmp_path, "a.npy", body(1, 40)), old)
    assert_keeps_rows(old, changed)
    assert {place(row)[0] for rows in changed.rows.values() for row in rows} == {1}


@pytest.mark.parametrize("export", [lambda m: np.rint(m).astype(np.int16), lambda m: m + 1e-4])
def test_a_map_that_was_exported_again_stays_on_its_side(tmp_path, export):
    old = version(recipe(independent=True), save(tmp_path, "a.npy", UNRELATED[:20]))
    save(tmp_path, "b.npy", export(UNRELATED[:20]))
    new = version(recipe(independent=True), tmp_path, old)
    sides = splits_of([new], lambda row: row["source"].partition("#")[2])
    assert [len(own) for own in sides.values()] == [1] * 20


def test_given_splits_take_new_files_alone_and_leave_out_a_leaking_copy(tmp_path):
    named = recipe(validation_fraction=0, test_fraction=0, independent=True)
    save(tmp_path, "old/train.npy", UNRELATED[:3])
    save(tmp_path, "old/test.npy", UNRELATED[3])
    old = version(named, tmp_path / "old")
    save(tmp_path, "new/train/more.npy", np.rot90(UNRELATED[3:5], axes=(1, 2)))
    new = version(named, tmp_path / "new", old)
    assert new.sources("train")[3:] == ["train/more.npy#1"]
    assert new.details.left_out == {"linked to two splits": 1}


def test_an_excluded_map_may_be_unusable_and_takes_its_copies_along(tmp_path):
    whole = recipe(validation_fraction=0, test_fraction=0)
    save(tmp_path, "a.npy", [UNRELATED[0], UNRELATED[1] * np.nan, UNRELATED[2], UNRELATED[2].T])
    (tmp_path / "b.mat").write_bytes(b"no array")
    made = version(whole, tmp_path, exclude=["a.npy#1", "a.npy#2", "b.mat"])
    assert made.sources("train") == ["a.npy#0"]
    with pytest.raises(InputError, match=r"a\.npy#4"):
        version(whole, tmp_path, exclude=["a.npy#1", "a.npy#4", "b.mat"])


def test_a_file_that_is_given_another_split_stops_the_extension(tmp_path):
    for number, folder in enumerate(["train", "train", "test", "validation"]):
        save(tmp_path, f"{folder}/{number}.npy", UNRELATED[number])
    first = version(recipe(independent=True), tmp_path)
    (tmp_path / "train/1.npy").rename(tmp_path / "test/1.npy")
    with pytest.raises(InputError, match=r"test/1\.npy.*train.*test"):
        version(recipe(independent=True), tmp_path, first)
    second = version(recipe(independent=True), tmp_path, first, exclude=["test/1.npy"])
    assert (second.files("train"), second.files("test")) == (["train/0.npy"], ["test/2.npy"])


def test_a_new_file_with_a_split_gives_none_to_the_files_that_were_dealt(tmp_path):
    for number in range(10):
        save(tmp_path, f"{number}.npy", UNRELATED[number])
    first = version(recipe(independent=True), tmp_path)
    save(tmp_path, "test/new.npy", UNRELATED[10])
    second = version(recipe(independent=True), tmp_path, first, accept=False)
    assert_keeps_rows(first, second)
    assert second.files("test")[-1] == "test/new.npy"


@pytest.mark.parametrize(("before", "after"), [(1, slice(2, 5)), (slice(2, 5), 1)])
def test_a_map_and_a_stack_that_replace_each_other_leave_no_old_row(tmp_path, before, after):
    whole = recipe(validation_fraction=0, test_fraction=0)
    save(tmp_path, "a.npy", UNRELATED[0])
    save(tmp_path, "b.npy", UNRELATED[before])
    first = version(whole, tmp_path)
    save(tmp_path, "b.npy", UNRELATED[after])
    expected = np.vstack([UNRELATED[0], *np.atleast_3d(UNRELATED[after].T).T])
    for _ in range(2):
        first = version(whole, tmp_path, first)
        maps = np.vstack([row["sound_speed"] for row in first.rows["train"]])
        np.testing.assert_array_equal(maps, expected.astype(np.float32))


@pytest.mark.parametrize("change", ["moved", "no key", "a slice withdrawn"])
def test_a_map_replaces_a_stack_whatever_else_has_changed(tmp_path, change):
    whole, folder = recipe(validation_fraction=0, test_fraction=0), tmp_path / "maps"
    save(folder, "a.npy", UNRELATED[0])
    save(folder, "b.npy", UNRELATED[2:5])
    exclude = ["b.npy#1"] if change == "a slice withdrawn" else []
    first = version(whole, folder, exclude=exclude, keep_names=True)
    save(folder, "b.npy", UNRELATED[1])
    folder = folder.rename(tmp_path / "elsewhere") if change == "moved" else folder
    second = version(whole, folder, first.without_key() if change == "no key" else first)
    maps = [row["sound_speed"] for row in second.rows["train"]]
    np.testing.assert_array_equal(maps, UNRELATED[:2].astype(np.float32))


def test_a_map_of_another_collection_does_not_replace_a_stack_of_its_name(tmp_path):
    whole = recipe(validation_fraction=0, test_fraction=0)
    save(tmp_path, "old/b.npy", UNRELATED[2:5])
    save(tmp_path, "new/b.npy", UNRELATED[1])
    first = version(whole, tmp_path / "old")
    assert_keeps_rows(first, version(whole, tmp_path / "new", first))
