"""A model's answers for rows of one dataset, as one Parquet file.

The columns are `id`; any of `sound_speed`, `mask`, `label` and `probabilities` (a struct, by
class); and `scores` (a struct, by name). The file's metadata holds the format version and the
dataset's content digest.
"""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from ..generators.job.atomic import replacing
from ..schemas.errors import InputError, check_format_version

PREDICTIONS_VERSION = 1
ROWS_PER_GROUP = 64

_ARRAY_TYPES = {"sound_speed": np.float32, "mask": np.uint8}
_VERSION_KEY = b"sonoset.predictions_version"
_DIGEST_KEY = b"sonoset.content_digest"


@dataclass(frozen=True)
class Prediction:
    """The answer for one row: a sound-speed map, or a label, a mask or both."""

    id: str
    sound_speed: NDArray[np.floating] | None = None
    """In m/s, indexed [y, x]."""
    label: str | None = None
    """The class's name, not its index."""
    probabilities: Mapping[str, float] = field(default_factory=dict)
    """By class name."""
    scores: Mapping[str, float] = field(default_factory=dict)
    """Any numbers to sort and filter by, such as `mae`. NaN where a row has none."""
    mask: NDArray[np.bool_] | None = None
    """True inside the predicted lesions, indexed [y, x] at the size of the stored images."""

    def __post_init__(self) -> None:
        if (self.sound_speed is None) == (self.label is None and self.mask is None):
            raise InputError(
                f"The prediction for {self.id} needs either a map, or a label or mask."
            )


def write_predictions(path: Path, predictions: Iterable[Prediction], content_digest: str) -> None:
    """Stream predictions to `path`, which appears only when whole. All need the same fields."""
    remaining = iter(predictions)
    first = next(remaining, None)
    if first is None:
        raise InputError(f"There are no predictions to write to {path}.")
    remaining = itertools.chain([first], remaining)
    schema = _schema(first).with_metadata(
        {_VERSION_KEY: str(PREDICTIONS_VERSION), _DIGEST_KEY: content_digest}
    )
    with replacing(path) as partial, pq.ParquetWriter(partial, schema, compression="zstd") as file:
        while batch := list(itertools.islice(remaining, ROWS_PER_GROUP)):
            file.write_table(_table(batch, schema))


def read_predictions(
    path: Path, content_digest: str, ids: Collection[str] | None = None
) -> Iterator[Prediction]:
    """Stream the predictions, or those for `ids`. A file for other data is refused at once."""
    return _rows(path, _open(path, content_digest), None if ids is None else set(ids))


def predicted_ids(path: Path, content_digest: str) -> list[str]:
    """The rows that the file answers, without reading any map."""
    return _open(path, content_digest).read(["id"])["id"].to_pylist()


def _schema(prediction: Prediction) -> pa.Schema:
    fields = {"id": pa.string()}
    for name, dtype in _ARRAY_TYPES.items():
        if (array := getattr(prediction, name)) is not None:
            fields[name] = pa.fixed_shape_tensor(pa.from_numpy_dtype(dtype), array.shape)
    if prediction.label is not None:
        fields["label"] = pa.string()
    for name in ("probabilities", "scores"):
        if keys := sorted(getattr(prediction, name)):
            fields[name] = pa.struct(dict.fromkeys(keys, pa.float64()))
    return pa.schema(fields)


def _table(batch: list[Prediction], schema: pa.Schema) -> pa.Table:
    for prediction in batch:
        if not _schema(prediction).equals(schema):
            raise InputError(f"The prediction for {prediction.id} has other fields than the first.")

    def column(name: str) -> pa.Array:
        values = [getattr(prediction, name) for prediction in batch]
        kind = schema.field(name).type
        if name in _ARRAY_TYPES:
            maps = np.array(values, dtype=_ARRAY_TYPES[name], order="C")
            storage = pa.FixedSizeListArray.from_arrays(maps.ravel(), maps[0].size)
            return pa.ExtensionArray.from_storage(kind, storage)
        if pa.types.is_struct(kind):
            values = [{key: float(number) for key, number in each.items()} for each in values]
        return pa.array(values, kind)

    return pa.table([column(name) for name in schema.names], schema=schema)


def _open(path: Path, content_digest: str) -> pq.ParquetFile:
    if not path.is_file():
        raise InputError(f"There is no file of predictions at {path}.")
    try:
        file = pq.ParquetFile(path, pre_buffer=False)
        metadata = file.schema_arrow.metadata or {}
        version, digest = int(metadata[_VERSION_KEY]), metadata[_DIGEST_KEY]
    except (pa.ArrowException, KeyError, ValueError) as error:
        raise InputError(f"{path} is not a file of sonoset's predictions.") from error
    check_format_version(path, version, PREDICTIONS_VERSION)
    if digest != content_digest.encode():
        raise InputError(f"The predictions in {path} were made for another dataset or version.")
    return file


def _rows(path: Path, file: pq.ParquetFile, ids: set[str] | None) -> Iterator[Prediction]:
    try:
        for group in range(file.num_row_groups):
            names = file.read_row_group(group, ["id"])["id"].to_pylist()
            wanted = [index for index, name in enumerate(names) if ids is None or name in ids]
            if not wanted:
                continue
            table = file.read_row_group(group).take(wanted)
            arrays = [name for name in _ARRAY_TYPES if name in table.column_names]
            rows = table.drop_columns(arrays).to_pylist()
            for name in arrays:
                values = table[name].combine_chunks().to_numpy_ndarray()
                for row, each in zip(rows, values > 0 if name == "mask" else values, strict=True):
                    row[name] = each
            yield from (Prediction(**row) for row in rows)
    except (pa.ArrowException, OSError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged: {error}") from error
