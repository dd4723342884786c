"""A shard's rows as NumPy values, read with pyarrow alone and one row group at a time."""

import io
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray
from PIL import Image

from ...generators.plan import Row
from ...schemas.columns import Column
from ...schemas.errors import InputError

BATCH_ROWS = 8
"""Decoding nested lists takes many times their size, so a row group is decoded in parts."""


def read_shard(
    path: Path, columns: Sequence[Column], names: Collection[str] | None = None
) -> Iterator[Row]:
    """Yield the columns called `names` (by default all), with arrays and images as ndarrays."""
    wanted = [column for column in columns if names is None or column.name in names]
    with pq.ParquetFile(path, page_checksum_verification=True) as file:
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(BATCH_ROWS, [group], [c.name for c in wanted], False):
                values = {column.name: _values(batch[column.name], column) for column in wanted}
                for index in range(batch.num_rows):
                    yield {c.name: _cell(values[c.name][index], c) for c in wanted}


def _values(array: pa.Array, column: Column) -> Any:
    if not column.is_array:
        return array.to_pylist()
    rows = len(array)
    level = array.storage if isinstance(array, pa.ExtensionArray) else array
    for length in column.shape:
        # A bare reshape would accept any shape with the same number of values.
        if level.null_count or not pc.all(pc.equal(level.value_lengths(), length)).as_py():
            raise InputError(f"{column.name} does not have the shape {column.shape}")
        level = level.flatten()
    return level.to_numpy(zero_copy_only=False).reshape(rows, *column.shape)


def _cell(value: Any, column: Column) -> Any:
    if column.is_array:
        # A view would be read-only, and would keep its whole batch in memory.
        return value.copy()
    if column.dtype != "image" or value is None:
        return value
    return image_pixels(value, column)


def image_pixels(cell: dict[str, Any], column: Column) -> NDArray[Any]:
    """Only the embedded bytes are read: a cell's `path` could name any file."""
    with Image.open(io.BytesIO(cell["bytes"] or b""), formats=["PNG"]) as image:
        if column.shape and (image.height, image.width) != column.shape[:2]:
            raise InputError(f"{column.name} does not have the shape {column.shape}")
        return np.array(image)
