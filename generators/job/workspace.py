"""One run's private folder: the dataset as far as it has grown, and a record of each shard."""

import contextlib
import pickle
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ...schemas import Column, SonosetError
from ...schemas.manifest import ShardRecord, Statistics
from ...schemas.value import Value
from ..full_disk import naming_full_disk
from ..plan import Row
from .atomic import flush, replacing
from .parquet import write_parquet
from .shards import Shard


class FinishedShard(Value):
    record: ShardRecord
    statistics: dict[str, Statistics]


class Workspace:
    """No method creates `path` itself, so a run whose folder was taken over cannot write again."""

    def __init__(self, path: Path) -> None:
        self.path, self.dataset = path, path / "dataset"

    def prepare(self, shards: Sequence[Shard]) -> list[Shard]:
        """Drop what a killed run left half written, and return the shards that have a record."""
        shutil.rmtree(self.path / "partial", ignore_errors=True)
        for name in ("partial", "records"):
            (self.path / name).mkdir(exist_ok=True)
        return [shard for shard in shards if self._record_path(shard).exists()]

    def checked_record(self, shard: Shard) -> FinishedShard | None:
        """The record, if the shard on disk still has the bytes that it records."""
        try:
            finished = FinishedShard.model_validate_json(self._record_path(shard).read_bytes())
            return finished if finished.record.matches(self.dataset) else None
        except (FileNotFoundError, ValueError):
            return None

    def write_shard(
        self, shard: Shard, columns: Sequence[Column], rows: Iterable[Row]
    ) -> FinishedShard:
        with self._atomically(shard.path) as partial:
            statistics = write_parquet(partial, columns, rows)
        record = ShardRecord.of(
            self.dataset, shard.path, split=shard.split, rows=len(shard.indices)
        )
        finished = FinishedShard(record=record, statistics=statistics)
        # Not flushed: a resume checks each record against its shard, and remakes one that fails.
        with naming_full_disk(path := self._record_path(shard)):
            path.write_text(finished.model_dump_json(), encoding="utf-8")
        return finished

    def leave_rows(self, piece: Shard, rows: Iterable[Row]) -> None:
        """Store a part of a shard's rows for the rank that joins that shard."""
        path = self._piece_path(piece)
        with naming_full_disk(path), path.open("wb") as file:
            for row in rows:
                pickle.dump(row, file, pickle.HIGHEST_PROTOCOL)

    def take_rows(self, piece: Shard) -> Iterator[Row]:
        """The rows that another rank of this same run has left."""
        path = self._piece_path(piece)
        with path.open("rb") as file:
            for _ in piece.indices:
                yield pickle.load(file)
        path.unlink()

    def write_file(self, relative_path: str, content: bytes) -> None:
        with self._atomically(relative_path) as partial:
            partial.write_bytes(content)

    @contextlib.contextmanager
    def explaining_loss(self) -> Iterator[None]:
        """Replace the errors that follow from losing the workspace by their cause."""
        try:
            yield
        except OSError as error:
            if self.path.exists():
                raise
            raise SonosetError(
                "Another job has taken over the output folder, or the folder was removed. "
                "This job has stopped; the other goes on from its finished shards."
            ) from error

    def _atomically(self, relative_path: str) -> contextlib.AbstractContextManager[Path]:
        for folder in reversed(Path(relative_path).parents):
            (self.dataset / folder).mkdir(exist_ok=True)
            flush((self.dataset / folder).parent)
        target = self.dataset / relative_path
        # The run's name keeps this file apart from one that a displaced run still has open.
        return replacing(target, self.path / "partial" / f"{self.path.name}-{target.name}.tmp")

    def _piece_path(self, piece: Shard) -> Path:
        return self.path / "partial" / f"{self.path.name}-{piece.split}-{piece.indices.start}"

    def _record_path(self, shard: Shard) -> Path:
        return self.path / "records" / f"{Path(shard.path).stem}.json"
