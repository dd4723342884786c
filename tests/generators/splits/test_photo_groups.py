"""The rules of photos' splits, through the planner and the whole job."""

import shutil
from collections import defaultdict

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sonoset.cards import generate, open_dataset, verify
from sonoset.generators.photos import plan_photos
from sonoset.generators.splits import photo_groups
from sonoset.generators.splits.assignment import split_shares
from sonoset.generators.splits.photo_groups import PhotoDealer, stage_end
from sonoset.generators.world import World
from sonoset.schemas import InputError
from sonoset.schemas.recipe_file import load_recipe
from support.photos import cropped, picture, tiny_recipe, write_photos

NONE = np.empty(0, np.int64)
counts = st.fixed_dictionaries(
    {"train": st.integers(1, 30), "validation": st.integers(1, 6), "test": st.integers(1, 6)}
)


def examples(count):
    return settings(max_examples=count, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module", autouse=True)
def _short_stages():
    """So that 40 files behave as a large folder does."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(photo_groups, "FIRST_STAGE", 8)
        yield


@pytest.fixture(scope="module")
def album(tmp_path_factory):
    """30 photos, and copies of 10. The last two digits of a name tell the picture."""
    folder = write_photos(tmp_path_factory.mktemp("album"), 30)
    for seed in range(5):
        cropped(picture(seed), 0.87, 0, 1).save(folder / f"crop{seed:02d}.png")
        shutil.copy(folder / f"photo{seed + 5:02d}.jpg", folder / f"same{seed + 5:02d}.jpg")
    return folder


def planned_sources(sources, **changes):
    plan = plan_photos(tiny_recipe(**changes), sources, World())
    return {
        s: [row["source"] for row in plan.rows(s, range(n))] for s, n in plan.split_rows.items()
    }


def stored(folder):
    """Each row's split, source and map, by its id."""
    dataset = open_dataset(folder)
    return {
        row["id"]: (split, row["source"], row["sound_speed"].tobytes())
        for split in dataset.manifest.splits
        for row in dataset.rows(split)
    }


def sources_of(folder):
    found = defaultdict(set)
    for split, source, _ in stored(folder).values():
        found[split].add(source)
    return found


def assert_no_picture_in_two_splits(*datasets):
    pairs = {(name[-6:-4], s) for each in datasets for s, names in each.items() for name in names}
    assert len(pairs) == len(dict(pairs))


@examples(12)
@given(counts, counts, st.integers(0, 99))
def test_no_picture_changes_its_split_with_the_counts(album, first, second, seed):
    assert_no_picture_in_two_splits(
        *(planned_sources([album], seed=seed, **each) for each in (first, second))
    )


@examples(4)
@given(st.randoms(use_true_random=True))
def test_the_order_of_the_files_changes_nothing(album, random):
    files = sorted(album.iterdir())
    assert planned_sources(random.sample(files, len(files))) == planned_sources([album])


@examples(40)
@given(
    st.lists(st.tuples(st.integers(0, 59), st.integers(0, 59)), max_size=30),
    st.integers(1, 60),
    st.integers(0, 99),
)
def test_examining_more_files_moves_none_and_parts_no_group(pairs, fewer, seed):
    names, links = np.arange(60, dtype=np.uint64), np.array(pairs, np.int64).reshape(-1, 2)

    def dealt(*stops):
        dealer = PhotoDealer(split_shares(0.2, 0.2), seed, {})
        for stop in stops:
            dealer.deal(names[:stop], np.ones(stop, bool), links[links.max(axis=1) < stop], NONE)
        splits = {group: split for split, own in dealer.pools(NONE).items() for group in own}
        assert sorted(splits) == sorted(set(dealer.groups))
        return splits

    stop = min(60, stage_end(fewer))
    early, late = dealt(stop), dealt(60)
    assert dealt(stop, 60) == late
    assert all(early[group] == late[group] for group in early.keys() & late.keys())


@examples(4)
@given(st.data())
def test_extending_moves_no_row_and_parts_no_picture(album, tmp_path_factory, data):
    files, folder = (
        data.draw(st.permutations(sorted(album.iterdir()))),
        tmp_path_factory.mktemp("v"),
    )
    versions, gone = [], set()
    for number in range(3):
        old = stored(versions[-1]) if versions else {}
        names = sorted({source for _, source, _ in old.values()})
        excluded = data.draw(st.lists(st.sampled_from(names), max_size=2)) if old else []
        gone |= {name[-6:-4] for name in excluded}
        recipe = tiny_recipe(train=6 + 6 * number, validation=2 + number, test=2 + number)
        options = {"extend": versions[-1], "exclude": excluded} if old else {}
        versions.append(folder / str(number))
        generate(recipe, files[: 12 + 14 * number], versions[-1], world=World(), **options)
        new = stored(versions[-1])
        assert new.items() >= {k: row for k, row in old.items() if row[1] not in excluded}.items()
        assert not gone & {source[-6:-4] for _, source, _ in new.values()}
        assert len({row[2] for row in new.values()}) == len(new)
    assert_no_picture_in_two_splits(*map(sources_of, versions))


def test_the_papers_recipe_gives_each_of_81000_photos_a_row(monkeypatch, pytestconfig):
    monkeypatch.setattr(photo_groups, "FIRST_STAGE", 1000)
    recipe = load_recipe(pytestconfig.rootpath / "recipes/paper-photos.toml")
    dealer = PhotoDealer(split_shares(recipe.validation_fraction, recipe.test_fraction), 0, {})
    dealer.deal(np.arange(81_000, dtype=np.uint64), np.ones(81_000, bool), NONE.reshape(0, 2), NONE)
    sizes = [len(pool) for pool in dealer.pools(NONE).values()]
    assert sizes == [recipe.train, recipe.validation, recipe.test] == [80_000, 500, 500]


def test_an_empty_split_lends_its_photos_only_when_the_others_run_out(album):
    test = set(planned_sources([album], test=3)["test"])
    assert not test & set(planned_sources([album], train=24, validation=0, test=0)["train"])
    plan = plan_photos(tiny_recipe(train=None, validation=0, test=0), [album], World())
    assert (plan.split_rows["train"], plan.provenance.details.lent_photos) == (30, 6)


def test_held_out_splits_without_counts_borrow_no_training_photo(album):
    defaults = {"validation": None, "test": None}
    whole, held_out = (planned_sources([album], train=n, **defaults) for n in (None, 0))
    assert held_out == {split: whole[split] for split in defaults}


@pytest.mark.parametrize("empty", ["train", "validation", "test"])
def test_two_photos_fill_any_two_splits(tmp_path, empty):
    found = planned_sources([write_photos(tmp_path, 2)], **{empty: 0})
    assert [len(set(names)) for names in found.values()] == [1, 1]
    assert_no_picture_in_two_splits(found)


def test_lent_photos_stay_where_they_are_when_the_split_gets_rows(tmp_path):
    old, first, second = write_photos(tmp_path / "old", 6), tmp_path / "v1", tmp_path / "v2"
    generate(tiny_recipe(train=6, validation=0, test=0), old, first)
    recipe = tiny_recipe(train=6, validation=0, test=2)
    with pytest.raises(InputError, match="No photo is left for test"):
        generate(recipe, old, second, extend=first)
    new = write_photos(tmp_path / "new", 2, first_seed=6)
    with pytest.raises(InputError, match=r"photo00\.jpg.* and 3 more.*as a source too"):
        generate(recipe, new, second, extend=first)
    generate(recipe, [old, new], second, extend=first)
    assert sources_of(second)["test"] in ({"new/photo06.jpg"}, {"new/photo07.jpg"})


def test_an_excluded_photo_takes_its_copies_along_and_moves_no_other(album, tmp_path, monkeypatch):
    monkeypatch.setattr(photo_groups, "FIRST_STAGE", 1000)
    recipe = tiny_recipe(train=None, validation=None, test=None)
    generate(recipe, album, tmp_path / "all")
    generate(recipe, album, tmp_path / "less", exclude=["crop01.png", "photo06.jpg"])
    expected = {row for row in stored(tmp_path / "all").values() if row[1][-6:-4] not in "01 06"}
    assert set(stored(tmp_path / "less").values()) == expected


@pytest.mark.parametrize("excluded_from", ["v1", "v2"])
@pytest.mark.parametrize("fate", ["deleted", "renamed"])
def test_an_excluded_picture_stays_out_whatever_becomes_of_its_file(tmp_path, excluded_from, fate):
    source = write_photos(tmp_path / "in", 8)
    recipe, earlier = tiny_recipe(train=None, validation=None, test=None), None
    cropped(picture(3), 0.87).save(source / "crop03.png")
    for version in ("v1", "v2"):
        exclude = ["photo03.jpg"] if version == excluded_from else None
        generate(recipe, source, tmp_path / version, extend=earlier, exclude=exclude)
        earlier = tmp_path / version
        if exclude:
            folder = source if fate == "renamed" else tmp_path
            (source / "photo03.jpg").rename(folder / "other03.jpg")
    write_photos(source, 12, first_seed=8)
    left_out = generate(recipe, source, tmp_path / "v3", extend=earlier).provenance.left_out
    pictures = sorted(int(name[-6:-4]) for _, name, _ in stored(tmp_path / "v3").values())
    assert pictures == [0, 1, 2, *range(4, 20)]
    assert "crop03.png" in {each.source for each in left_out}


def test_a_known_copy_cannot_replace_a_photo_that_is_deleted_and_excluded(tmp_path):
    source, recipe = write_photos(tmp_path / "in", 4), tiny_recipe(train=None, validation=0, test=0)
    cropped(picture(3), 0.87).save(source / "crop03.png")
    generate(recipe, source, tmp_path / "v1")
    (source / "photo03.jpg").unlink()
    generate(recipe, source, tmp_path / "v2", extend=tmp_path / "v1", exclude=["photo03.jpg"])
    assert sources_of(tmp_path / "v2") == {"train": {f"photo0{n}.jpg" for n in range(3)}}


def test_a_photo_that_would_join_two_splits_is_left_out(tmp_path):
    source, whole = write_photos(tmp_path / "in", 0), picture(0, (240, 180))
    for name, corner in (("a", 0), ("b", 1)):
        cropped(whole, 0.8, corner, corner).save(source / f"{name}.png")
    recipe = tiny_recipe(train=2, validation=0, test=2)
    generate(recipe, source, tmp_path / "v1")
    whole.save(source / "whole.png")
    manifest = generate(recipe, source, tmp_path / "v2", extend=tmp_path / "v1")
    (left_out,) = manifest.provenance.left_out
    assert left_out.source == "whole.png"
    assert all(words in left_out.reason for words in ("a.png in t", "b.png in t"))
    assert manifest.provenance.details.inherited_leaks == (("a.png", "b.png"),)
    assert "copies of one photo in different splits" in (tmp_path / "v2/README.md").read_text()


def test_a_dataset_of_format_1_is_extended(pytestconfig, tmp_path):
    old, new = pytestconfig.rootpath / "tests/stored/format-1/photos", tmp_path / "v2"
    # It was made from the first twelve of these, and has no record of their fingerprints.
    source = write_photos(tmp_path / "photos", 16)
    cropped(picture(9), 0.85).convert("L").save(source / "crop09.png")
    recipe = open_dataset(old).recipe.model_copy(update={"train": 14})
    manifest = generate(recipe, source, new, extend=old, exclude=["photo03.jpg"])
    assert stored(new).items() > {k: v for k, v in stored(old).items() if "03" not in v[1]}.items()
    assert [each.source for each in manifest.provenance.left_out] == ["crop09.png"]
    assert verify(new, against=old).rows == 18
