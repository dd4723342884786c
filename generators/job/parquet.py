"""Rows to Parquet, in repeatable bytes that `load_dataset` reads at full speed."""

import io
import itertools
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image

from ...schemas.columns import Column, arrow_schema
from ...schemas.errors import SonosetError
from ...schemas.manifest import Statistics
from ..plan import Row
from .shards import row_bytes
from .statistics import merge_statistics, statistics_of

ROW_GROUP_ROWS = 100
ROW_GROUP_BYTES = 16 * 2**20


def write_parquet(
    path: Path, columns: Sequence[Column], rows: Iterable[Row]
) -> dict[str, Statistics]:
    """Write the rows, one row group in memory at a time, and summarise the numeric columns."""
    schema = arrow_schema(columns)
    group_rows = max(1, min(ROW_GROUP_ROWS, ROW_GROUP_BYTES // max(row_bytes(columns), 1)))
    summaries = []
    remaining = iter(rows)
    with pq.ParquetWriter(path, schema, **_encodings(columns)) as writer:
        while group := list(itertools.islice(remaining, group_rows)):
            summaries.append(_write_group(writer, columns, group))
            # Otherwise two groups are held at once, and Arrow keeps its encoders' buffers too.
            group.clear()
            pa.default_memory_pool().release_unused()
    return merge_statistics(summaries)


def _write_group(
    writer: pq.ParquetWriter, columns: Sequence[Column], rows: Sequence[Row]
) -> dict[str, Statistics]:
    arrays, summary = [], {}
    for column in columns:
        cells = [row[column.name] for row in rows]
        if column.is_numeric and (known := [cell for cell in cells if cell is not None]):
            numbers = np.asarray(known, dtype=column.dtype)
            summary[column.name] = _checked_statistics(numbers, column)
        if column.dtype == "image":
            cells = [None if cell is None else {"bytes": _png(cell)} for cell in cells]
        arrays.append(_nested(numbers) if column.is_array else cells)
    # The schema gives each list of cells its type, and casts the arrays to theirs.
    writer.write_table(pa.Table.from_arrays(arrays, schema=writer.schema))
    return summary


def _encodings(columns: Sequence[Column]) -> dict[str, Any]:
    def leaf(column: Column) -> str:
        # Parquet silently ignores an encoding that names the column and not its leaf.
        return column.name + ".list.element" * len(column.shape)

    arrays = [column for column in columns if column.is_array]
    smooth = [leaf(c) for c in arrays if c.dtype.startswith("float") and not c.few_values]
    return {
        "compression": "zstd",
        "use_dictionary": [leaf(column) for column in arrays if leaf(column) not in smooth],
        "use_byte_stream_split": smooth,
        "write_statistics": [column.name for column in columns if not column.shape],
        "write_page_index": True,
        "write_page_checksum": True,
        "use_content_defined_chunking": True,
    }


def _checked_statistics(numbers: np.ndarray, column: Column) -> Statistics:
    """Summarise the numbers, and refuse any that `verify` would refuse."""
    if numbers.shape[1:] != column.shape:
        raise SonosetError(f"{column.name} has the shape {numbers.shape[1:]}, not {column.shape}.")
    if problem := column.range_problem(numbers):
        raise SonosetError(f"{problem}.")
    return statistics_of(numbers)


def _nested(numbers: np.ndarray) -> pa.Array:
    array = pa.array(numbers.reshape(-1))
    for length in reversed(numbers.shape[1:]):
        array = pa.FixedSizeListArray.from_arrays(array, length)
    return array


def _png(pixels: np.ndarray | dict[str, bytes]) -> bytes:
    if isinstance(pixels, dict):  # A cell that is copied from an earlier version.
        return pixels["bytes"]
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()
