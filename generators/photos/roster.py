"""The photos that rows are made from, on every rank, in memory that does not grow with them."""

import functools
import itertools
import pickle
import tempfile
import weakref
import zlib
from collections.abc import Iterator

from ..world import World
from .catalogue import Photo

PHOTOS_PER_BLOCK = 256
BLOCKS_PER_MESSAGE = 64
BYTES_IN_MEMORY = 16 * 2**20


class PhotoRoster:
    """A list of photos in compressed blocks, which move to a temporary file if they are many."""

    def __init__(self, photos: Iterator[Photo], world: World) -> None:
        """Call on every rank. Only rank 0's `photos` are read."""
        self._file = tempfile.SpooledTemporaryFile(BYTES_IN_MEMORY)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets = [0]
        self._block = functools.lru_cache(maxsize=8)(self._read_block)
        blocks = iter(lambda: list(itertools.islice(photos, PHOTOS_PER_BLOCK)), [])
        packed = (zlib.compress(pickle.dumps(block), 1) for block in blocks)
        while message := world.on_root(lambda: list(itertools.islice(packed, BLOCKS_PER_MESSAGE))):
            world.gather(functools.partial(self._append, message))

    def __getitem__(self, index: int) -> Photo:
        return self._block(index // PHOTOS_PER_BLOCK)[index % PHOTOS_PER_BLOCK]

    def _append(self, blocks: list[bytes]) -> None:
        for block in blocks:
            self._offsets.append(self._offsets[-1] + self._file.write(block))

    def _read_block(self, number: int) -> list[Photo]:
        start, stop = self._offsets[number : number + 2]
        self._file.seek(start)
        return pickle.loads(zlib.decompress(self._file.read(stop - start)))
