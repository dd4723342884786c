"""A finished dataset, from a folder or from the Hub: what a user needs beside `load_dataset`."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from PIL.Image import DecompressionBombError
from pydantic import TypeAdapter, ValidationError

from ...generators.plan import Row
from ...schemas.acquisition import Acquisition
from ...schemas.errors import InputError
from ...schemas.manifest import MANIFEST_NAME, Manifest, RelativePath, ShardRecord, read_manifest
from ...schemas.recipe import Recipe
from ...schemas.recipe_file import RECIPE_NAME, load_recipe
from ...schemas.scattering import ScatteringRecipe
from .address import HubAddress, parse_address
from .shard_reader import read_shard
from .stores import FolderStore, HubStore

READ_ERRORS = (
    pa.ArrowException,
    OSError,
    ValueError,
    KeyError,
    SyntaxError,
    DecompressionBombError,
)
"""What a damaged shard raises. SyntaxError is Pillow's word for a broken PNG."""

_RELATIVE_PATH: TypeAdapter[str] = TypeAdapter(RelativePath)


@dataclass(frozen=True)
class StoredDataset:
    """Made by `open_dataset`. On the Hub it is one commit, whose files download when asked for."""

    store: FolderStore | HubStore
    manifest: Manifest = field(repr=False)
    recipe: Recipe = field(repr=False)

    @property
    def name(self) -> str:
        """The folder's own name, or `owner/name:config[@tag]`. It holds no local path."""
        return self.store.name

    @property
    def acquisition(self) -> Acquisition:
        if not isinstance(self.recipe, ScatteringRecipe):
            raise InputError(f"{self.name} holds B-mode images, so it has no ring and no signals.")
        return self.recipe.acquisition

    def element_positions_m(self) -> NDArray[np.float64]:
        """The (x, y) of each element, shape (M, 2)."""
        return self.acquisition.element_positions_m()

    def water_reference(self) -> NDArray[np.complex128]:
        """The signals of the empty ring on this grid, shape (F, M, M).

        A row's signals minus these are its scattered field.
        """
        from ...solvers import water_signals

        return water_signals(self.acquisition)

    def file(self, relative_path: str) -> Path:
        """One of the dataset's files on this machine, such as a `manifest.shards[i].path`."""
        try:
            _RELATIVE_PATH.validate_python(relative_path)
        except ValidationError as error:
            raise InputError(f"{relative_path!r} cannot name a file of a dataset.") from error
        return self.store.fetch(relative_path)

    def check_split(self, split: str) -> None:
        if split not in self.manifest.splits:
            splits = ", ".join(self.manifest.splits)
            raise InputError(f"{self.name} has no split '{split}'; its splits are {splits}.")

    def rows(
        self, split: str, names: Sequence[str] | None = None, limit: int | None = None
    ) -> Iterator[Row]:
        """A split's first `limit` rows, with these columns. Arrays and images are ndarrays."""
        self.check_split(split)
        if unknown := set(names or ()) - {column.name for column in self.manifest.columns}:
            raise InputError(f"{self.name} has no column '{min(unknown)}'.")
        if limit is not None and limit < 0:
            raise InputError(f"The limit on rows must not be negative, and is {limit}.")
        shards = (self._read(each, names) for each in self.manifest.shards if each.split == split)
        return itertools.islice(itertools.chain.from_iterable(shards), limit)

    def load(self, split: str | None = None, **options: Any) -> Any:
        """`datasets.load_dataset` on this folder, or on this repository, config and commit."""
        import datasets

        # load_dataset follows the card wherever it points, and a stranger may have written it.
        if overrides := self.store.header_overrides():
            raise InputError(f"{self.name} holds {overrides[0]}, which would override its card.")
        return datasets.load_dataset(**self.store.load_arguments() | options, split=split)

    def _read(self, shard: ShardRecord, names: Sequence[str] | None) -> Iterator[Row]:
        file = self.file(shard.path)
        try:
            yield from read_shard(file, self.manifest.columns, names)
        except READ_ERRORS as error:
            raise InputError(
                f"{shard.path} of {self.name} cannot be read; `sonoset verify` says why."
            ) from error


def open_dataset(address: str | Path) -> StoredDataset:
    """Open a folder, or `owner/name[:config][@tag]` on the Hub. No shard is read yet."""
    place = parse_address(address)
    store = HubStore.open(place) if isinstance(place, HubAddress) else FolderStore.open(place)
    manifest = read_manifest(store.fetch(MANIFEST_NAME))
    return StoredDataset(store, manifest, load_recipe(store.fetch(RECIPE_NAME), manifest.kind))
