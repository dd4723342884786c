"""What no single row shows: repeated ids, and groups or sources on both sides of a split."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...schemas.manifest import ShardRecord
from ...schemas.recipe import TUMOR_SPLIT, Recipe
from .report import place

MAX_EXAMPLES = 3

PARTS_OF_SPLITS = {TUMOR_SPLIT: "test"}
"""Splits that hold another's sources again, and so count as part of it."""


def leak_findings(
    shards: Sequence[ShardRecord], files: Mapping[str, Path], recipe: Recipe
) -> tuple[list[str], list[str]]:
    """Problems, and notes. The paper's protocol allows overlap, which is then only reported."""
    sides = ["split", "fold"] if recipe.kind == "bmode" else ["split"]
    table = _identities(shards, files, ["id", "group", "source", *sides[1:]])

    def where(row: Mapping[str, object]) -> str:
        return place(str(row["shard"]), int(str(row["row"])), row["id"])

    problems = [
        f"{where(second)}: its id is not unique, since {where(first)} has it too."
        for first, second in _examples(table, "id", "position")
    ]
    if recipe.protocol != "paper":
        leaks = [
            f"{where(second)}: its {key} {second[key]!r:.80} leaks from {side} {first[side]} "
            f"into {second[side]}; it is also in {where(first)}."
            for side in sides
            for key in ("group", "source")
            for first, second in _examples(table, key, side)
        ]
        return problems + leaks, []
    notes = [_overlap(table, "group", side) for side in sides]
    if recipe.kind == "phantoms":
        # There a group is one section, and the overlap is between its neighbours in the volume.
        volumes = pc.replace_substring_regex(table["source"], "#slice[^#]*$", "")
        notes.append(_overlap(table.append_column("volume", volumes), "volume", "split"))
    return problems, notes


def _identities(
    shards: Sequence[ShardRecord], files: Mapping[str, Path], names: list[str]
) -> pa.Table:
    """A few short columns of the whole dataset: some 200 bytes a row."""
    parts = []
    for shard in shards:
        with pq.ParquetFile(files[shard.path]) as file:
            part = file.read(names, use_threads=False)
        added = {
            "split": pa.repeat(PARTS_OF_SPLITS.get(shard.split, shard.split), shard.rows),
            "shard": pa.repeat(shard.path, shard.rows).dictionary_encode(),
            "row": pa.arange(0, shard.rows),
        }
        parts.append(pa.table({name: part[name] for name in names} | added))
    table = pa.concat_tables(parts)
    return table.append_column("position", pa.arange(0, len(table)))


def _straddling(table: pa.Table, key: str, side: str) -> pa.ChunkedArray:
    """The values of `key` that occur with more than one value of `side`, as they first occur."""
    counts = table.group_by(key, use_threads=False).aggregate([(side, "count_distinct")])
    return counts.filter(pc.field(f"{side}_count_distinct") > 1)[key].drop_null()


def _examples(table: pa.Table, key: str, side: str) -> Iterator[tuple[dict, dict]]:
    for value in _straddling(table, key, side)[:MAX_EXAMPLES]:
        rows = table.filter((pc.field(key) == value) & pc.field(side).is_valid())
        others = rows.filter(pc.field(side) != rows[side][0])
        yield rows.slice(0, 1).to_pylist()[0], others.slice(0, 1).to_pylist()[0]


def _overlap(table: pa.Table, key: str, side: str) -> str:
    shared = _straddling(table, key, side).combine_chunks()
    rows = pc.sum(pc.is_in(table[key], shared)).as_py()
    distinct = pc.count_distinct(table[key]).as_py()
    return (
        f"Overlap under the paper's protocol: {len(shared):,} of {distinct:,} {key}s lie in more "
        f"than one {side}, with {rows:,} of {len(table):,} rows."
    )
