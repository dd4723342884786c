"""Checking one shard, a batch of rows at a time."""

from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ...generators.job.statistics import merge_statistics, statistics_of
from ...generators.plan import Row
from ...schemas.columns import Column, arrow_schema
from ...schemas.errors import InputError
from ...schemas.manifest import ShardRecord, Statistics
from ...solvers.memory import memory_offered
from ..dataset.shard_reader import Batch, read_batches
from ..dataset.stored import READ_ERRORS
from .cells import cell_problems
from .files import checksum_problem
from .physics import SIGNAL_TOLERANCE, physics_problems
from .report import place
from .resimulation import Resimulator
from .row_table import Digester, Digests

MAX_PROBLEMS_PER_SHARD = 3
BYTES_PER_DECODED_VALUE = 24


@dataclass
class ShardCheck:
    problems: list[str] = field(default_factory=list)
    is_readable: bool = False
    resimulated: int = 0
    largest_difference: float = 0.0
    statistics: dict[str, Statistics] = field(default_factory=dict)
    """Of a train shard."""
    digests: Digests = field(default_factory=dict)
    """Of every row. All are None in a shard that has problems."""


def check_shard(
    shard: ShardRecord,
    file: Path,
    columns: Sequence[Column],
    digester: Digester,
    resimulator: Resimulator | None = None,
    sampled: Container[int] = (),
) -> ShardCheck:
    """Check the file and its rows, and solve those rows again whose numbers are in `sampled`."""
    if problem := checksum_problem(shard, file):
        return ShardCheck([problem])
    check, summaries = ShardCheck(), []
    try:
        for numbers, batch in _batches(shard, file, columns):
            causes = defaultdict(list)
            for column in columns:
                for index, cause in cell_problems(batch[column.name], column):
                    causes[index].append(cause)
            for index, number in enumerate(numbers):
                if resimulator and not causes[index]:
                    row = {name: cells[index] for name, cells in batch.items()}
                    causes[index] += physics_problems(row, resimulator.acquisition)
                    if number in sampled:
                        causes[index] += _resimulate(row, resimulator, check)
                where = place(shard.path, number, batch["id"][index])
                check.problems += [f"{where}: {cause}." for cause in causes[index]]
                if len(check.problems) >= MAX_PROBLEMS_PER_SHARD:
                    return _without_digests(check, shard, digester)
            if not check.problems:
                digester.add(check.digests, batch)
                if shard.split == "train":
                    summaries.append(_summary(batch, columns))
    except _UnreadableShardError as error:
        return ShardCheck([*check.problems, str(error)])
    if check.problems:
        return _without_digests(check, shard, digester)
    check.is_readable, check.statistics = True, merge_statistics(summaries)
    return check


class _UnreadableShardError(Exception):
    pass


def _without_digests(check: ShardCheck, shard: ShardRecord, digester: Digester) -> ShardCheck:
    """The names of a faulty shard's rows can still be checked for leaks."""
    return ShardCheck(check.problems, is_readable=True, digests=digester.unknown(shard.rows))


def _batches(
    shard: ShardRecord, file: Path, columns: Sequence[Column]
) -> Iterator[tuple[range, Batch]]:
    rows_read = 0
    try:
        with pq.ParquetFile(file) as parquet:
            _check_layout(parquet, shard, arrow_schema(columns))
        for count, batch in read_batches(file, columns):
            yield range(rows_read, rows_read + count), batch
            rows_read += count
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
    # A damaged footer makes `group.column` abort the process. This scan raises an error instead.
    parquet.scan_contents()
    offered = memory_offered(1)
    for group in map(metadata.row_group, range(metadata.num_row_groups)):
        values = sum(group.column(index).num_values for index in range(group.num_columns))
        if (needed := group.total_byte_size + BYTES_PER_DECODED_VALUE * values) > offered:
            fail(f"one row group unpacks to {needed / 1e9:,.1f} GB, which memory cannot hold")


def _resimulate(row: Row, resimulator: Resimulator, check: ShardCheck) -> list[str]:
    try:
        differences = resimulator.differences(row)
    except InputError as error:
        return [f"its map cannot be solved: {str(error).rstrip('.')}"]
    check.resimulated += 1
    check.largest_difference = max(check.largest_difference, *differences.values())
    return [
        f"its {subject} are not those of its map: re-solved with {resimulator.engine}, they differ "
        f"by {gap:.2g} of the largest, and {SIGNAL_TOLERANCE:g} is allowed"
        for subject, gap in differences.items()
        if gap > SIGNAL_TOLERANCE
    ]


def _summary(batch: Batch, columns: Sequence[Column]) -> dict[str, Statistics]:
    summary = {}
    for column in (each for each in columns if each.is_numeric):
        cells = batch[column.name]
        known = cells if column.is_array else np.array([c for c in cells if c is not None])
        if known.size:
            summary[column.name] = statistics_of(known)
    return summary
