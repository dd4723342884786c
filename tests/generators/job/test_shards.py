from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sonoset.generators.job.parquet import write_parquet
from sonoset.generators.job.shards import Shard, equal_runs, plan_shards, rows_per_shard
from sonoset.schemas import Column, SonosetError

MAP = Column(name="map", dtype="float32", shape=(3, 5), description="", minimum=-9, maximum=9)


@settings(derandomize=True, database=None)
@given(st.integers(1, 3000), st.integers(1, 300), st.integers(1, 100))
def test_shards_hold_each_row_once_and_none_is_empty(train, test, most):
    shards = plan_shards({"train": train, "test": test}, most)
    rows = [(shard.split, index) for shard in shards for index in shard.indices]
    assert rows == [("train", i) for i in range(train)] + [("test", i) for i in range(test)]
    assert all(1 <= len(shard.indices) <= most for shard in shards)
    assert len({shard.path for shard in shards}) == len(shards)


def test_the_papers_rows_make_up_to_512_shards():
    splits = {"train": 80_000, "validation": 1000}
    assert 500 <= len(plan_shards(splits, rows_per_shard(splits, 10**5, 128**2))) <= 512


def test_slow_rows_make_shards_of_minutes_in_folders_that_the_hub_takes():
    assert rows_per_shard({"train": 80_000}, 5 * 10**6, 4 * 4096**2) == 2
    folders = Counter(shard.path.rsplit("/", 1)[0] for shard in plan_shards({"train": 80_000}, 2))
    assert max(folders.values()) < 10_000


def test_statistics_over_row_groups_match_the_whole(tmp_path):
    maps = np.random.default_rng(0).normal(np.arange(250)[:, None, None] / 99, size=(250, 3, 5))
    found = write_parquet(tmp_path / "a", [MAP], [{"map": each} for each in maps])["map"]
    expected = (maps.size, maps.min(), maps.max(), maps.mean(), maps.std())
    assert tuple(found.model_dump().values()) == pytest.approx(expected, rel=1e-6)
    stored = pq.read_metadata(tmp_path / "a")
    assert stored.num_row_groups == 3
    assert "BYTE_STREAM_SPLIT" in stored.row_group(0).column(0).encodings


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.zeros((5, 3)), "shape"),
        (np.full((3, 5), np.nan), "finite"),
        (np.ones((3, 5)) * 10, "range"),
    ],
)
def test_a_value_that_breaks_its_column_is_never_stored(tmp_path, values, cause):
    with pytest.raises(SonosetError, match=cause):
        write_parquet(tmp_path / "a", [MAP], [{"map": values}])


@settings(derandomize=True, database=None)
@given(st.lists(st.integers(0, 60), max_size=20), st.integers(1, 70))
def test_teams_get_equal_runs_that_hold_each_row_once(lengths, teams):
    parts = [Shard("train", range(5, 5 + n), str(number)) for number, n in enumerate(lengths)]
    dealt = list(equal_runs(parts, teams))
    rows = [(team, piece.path, index) for team, piece in dealt for index in piece.indices]
    assert [row[1:] for row in rows] == [(e.path, index) for e in parts for index in e.indices]
    assert [team for team, _ in dealt] == sorted(team for team, _ in dealt)
    loads = [sum(row[0] == team for row in rows) for team in range(teams)]
    assert sum(loads) == sum(lengths)
    assert max(loads) - min(loads) <= 1
