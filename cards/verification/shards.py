"""One shard, streamed a row group at a time."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...generators.job.statistics import merge_statistics, statistics_of
from ...generators.plan import Row
from ...schemas.columns import Column, features
from ...schemas.errors import InputError
from ...schemas.manifest import ShardRecord, Statistics
from ...solvers.memory import memory_offered
from ..dataset.shard_reader import read_shard
from ..dataset.signals import complex_signals
from ..dataset.stored import READ_ERRORS
from .cells import SIGNAL_TOLERANCE, cell_problems, difference, physics_problems
from .files import checksum_problem
from .report import place
from .resimulation import Resimulator

MAX_PROBLEMS_PER_SHARD = 3
BYTES_PER_DECODED_VALUE = 24


@dataclass
class ShardCheck:
    problems: list[str] = field(default_factory=list)
    is_readable: bool = False
    resolved: int = 0
    largest_difference: float = 0.0
    statistics: dict[str, Statistics] = field(default_factory=dict)
    """Of a train shard."""


def check_shard(
    shard: ShardRecord,
    file: Path,
    columns: Sequence[Column],
    resimulator: Resimulator | None,
    to_resolve: Container[int],
) -> ShardCheck:
    if problem := checksum_problem(shard, file):
        return ShardCheck([problem])
    check = ShardCheck()
    summaries = []
    try:
        for number, row in enumerate(_rows(shard, file, columns)):
            causes = list(cell_problems(row, columns))
            if resimulator and not causes:
                causes += physics_problems(complex_signals(row))
                if number in to_resolve:
                    causes += _resolve(row, resimulator, check)
            check.problems += [f"{place(shard.path, number, row['id'])}: {c}." for c in causes]
            if len(check.problems) >= MAX_PROBLEMS_PER_SHARD:
                break
            if shard.split == "train" and not causes:
                summaries.append(_summary(row, columns))
    except _UnreadableShardError as error:
        return ShardCheck([*check.problems, str(error)])
    check.is_readable = True
    check.statistics = merge_statistics(summaries)
    return check


class _UnreadableShardError(Exception):
    pass


def _rows(shard: ShardRecord, file: Path, columns: Sequence[Column]) -> Iterator[Row]:
    schema = features(columns).arrow_schema
    rows_read = 0
    try:
        with pq.ParquetFile(file) as parquet:
            _check_layout(parquet, shard, schema)
        for row in read_shard(file, columns):
            yield row
            rows_read += 1
    except READ_ERRORS as error:
        raise _UnreadableShardError(
            f"{shard.path} cannot be read from row {rows_read} on: {str(error).rstrip('. ')}."
        ) from error
    if rows_read != shard.rows:
        raise _UnreadableShardError(f"{shard.path} gives {rows_read:,} rows, not {shard.rows:,}.")


def _check_layout(parquet: pq.ParquetFile, shard: ShardRecord, schema: pa.Schema) -> None:
    def fail(cause: str) -> None:
        raise _UnreadableShardError(f"{shard.path}: {cause}.")

    stored, metadata = parquet.schema_arrow, parquet.metadata
    if stored.names != schema.names:
        odd = sorted(set(stored.names) ^ set(schema.names)) or ["their order"]
        fail(f"its columns differ from the manifest's in {', '.join(odd)}")
    for held, expected in zip(stored, schema, strict=True):
        if held.type != expected.type:
            fail(f"its column {held.name} has the type {held.type}, and not {expected.type}")
    if metadata.num_rows != shard.rows:
        fail(f"it holds {metadata.num_rows:,} rows, and the manifest says {shard.rows:,}")
    # On a damaged footer `group.column` aborts the process, where this raises. It keeps no values.
    parquet.scan_contents()
    offered = memory_offered(1)
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        values = sum(group.column(index).num_values for index in range(group.num_columns))
        if (needed := group.total_byte_size + BYTES_PER_DECODED_VALUE * values) > offered:
            fail(f"one row group unpacks to {needed / 1e9:,.1f} GB, which memory cannot hold")


def _resolve(row: Row, resimulator: Resimulator, check: ShardCheck) -> list[str]:
    try:
        gap = difference(complex_signals(row), resimulator.signals(row))
    except InputError as error:
        return [f"its map cannot be solved: {str(error).rstrip('.')}"]
    check.resolved += 1
    check.largest_difference = max(check.largest_difference, gap)
    if gap <= SIGNAL_TOLERANCE:
        return []
    return [
        f"its signals are not those of its map: re-solved with {resimulator.engine}, they differ "
        f"by {gap:.2g} of the largest, and {SIGNAL_TOLERANCE:g} is allowed"
    ]


def _summary(row: Row, columns: Sequence[Column]) -> dict[str, Statistics]:
    return {
        column.name: statistics_of(np.asarray(row[column.name]))
        for column in columns
        if column.is_numeric and row[column.name] is not None
    }
