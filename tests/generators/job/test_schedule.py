from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sonoset.generators.job.schedule import WRITING_COST, schedule
from sonoset.generators.job.shards import plan_shards, rows_per_shard

shards_with_old_rows = st.integers(1, 60).flatmap(
    lambda n: st.tuples(st.just(n), st.integers(0, n))
)


@settings(derandomize=True, database=None)
@given(st.lists(shards_with_old_rows, min_size=1, max_size=20), st.integers(1, 70))
def test_each_row_is_made_once_and_each_shard_has_one_writer(shards, teams):
    lengths, copied = zip(*shards, strict=True)
    portions = schedule(lengths, copied, teams)
    rows = [(each.shard, offset) for each in portions for offset in each.offsets]
    assert rows == [(shard, row) for shard, length in enumerate(lengths) for row in range(length)]
    writers = [each for each in portions if each.is_writer]
    assert [each.shard for each in writers] == list(range(len(lengths)))
    assert all(
        each.offsets.start == 0 and each.offsets.stop >= copied[each.shard] for each in writers
    )
    assert all(0 <= each.team < teams for each in portions)
    # One message tells a writer of one team's rows, so no team has two portions for one writer.
    routes = [(each.team, writers[each.shard].team) for each in portions if not each.is_writer]
    assert len(set(routes)) == len(routes)
    assert all(sender != writer for sender, writer in routes)


@pytest.mark.parametrize("teams", [2, 7, 255, 300, 500, 512])
def test_the_papers_rows_load_all_ranks_evenly(teams):
    splits = {"train": 80_000, "validation": 500, "test": 500}
    lengths = [len(each.indices) for each in plan_shards(splits, rows_per_shard(splits, 10**5, 1))]
    loads = Counter()
    for each in schedule(lengths, [0] * len(lengths), teams):
        loads[each.team] += len(each.offsets) + each.is_writer * WRITING_COST * lengths[each.shard]
    assert loads.total() / teams / max(loads.values()) > 0.95
