"""A finished dataset, from a folder or from the Hub: what a user needs beside `load_dataset`."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL.Image import DecompressionBombError
from pyarrow import ArrowException
from pydantic import TypeAdapter, ValidationError

from ...generators.full_disk import naming_full_disk
from ...generators.plan import Row
from ...schemas import Acquisition, InputError, Recipe, ScannerFaults, ScatteringRecipe
from ...schemas.manifest import MANIFEST_NAME, Manifest, RelativePath, ShardRecord, read_manifest
from ...schemas.recipe_file import RECIPE_NAME, load_recipe
from ...solvers.measurements import check_snr
from .address import HubAddress, parse_address
from .noise import NOISE_INPUTS, Noise
from .shard_reader import batch_rows, read_shard
from .signals import SIGNAL_COLUMNS
from .stores import FolderStore, HubStore

READ_ERRORS = (ArrowException, OSError, ValueError, KeyError, SyntaxError, DecompressionBombError)
"""The exceptions that a damaged shard causes. Pillow raises SyntaxError for a broken PNG."""

_RELATIVE_PATH: TypeAdapter[str] = TypeAdapter(RelativePath)


@dataclass(frozen=True)
class StoredDataset:
    """Made by `open_dataset`. On the Hub it is one commit, whose files download when asked for."""

    store: FolderStore | HubStore
    manifest: Manifest = field(repr=False)
    """The splits, columns, statistics and sources."""
    recipe: Recipe = field(repr=False)
    """The settings that made the rows."""
    noise: Noise | None = field(default=None, repr=False)
    """What `rows` and `load` add to the signals. `with_noise` sets it."""

    @property
    def name(self) -> str:
        """The folder's own name, or the address on the Hub. It holds no local path."""
        return self.store.name

    @property
    def folder(self) -> Path | None:
        """Where the dataset lies on this machine, or None for one on the Hub."""
        return self.store.folder if isinstance(self.store, FolderStore) else None

    @property
    def acquisition(self) -> Acquisition:
        """The scanner, the frequencies and the grid. For B-mode images this is an error."""
        if not isinstance(self.recipe, ScatteringRecipe):
            raise InputError(f"{self.name} has B-mode images, with no scanner and no signals.")
        return self.recipe.acquisition

    def element_positions_m(self) -> NDArray[np.float64]:
        """Give the true position of each element.

        Returns:
            The (x, y) in metres from the centre of the grid, shape (M, 2).
        """
        return self.acquisition.element_positions_m()

    def water_reference(self) -> NDArray[np.complex128]:
        """Solve for plain water. A row's signals minus these are its scattered field.

        Returns:
            The complex signals `[frequency, source, receiver]`.
        """
        from ...solvers import water_signals

        return water_signals(self.acquisition)

    def with_noise(
        self, snr_db: float, seed: int = 0, faults: ScannerFaults | None = None
    ) -> "StoredDataset":
        """This dataset, with complex white noise added to its signals when rows are read.

        Args:
            snr_db: The ratio in dB of the signals' mean power, at each frequency of each row, to
                the noise's. Pairs of an element with itself do not count towards the mean.
            seed: With the row's id, this decides a row's noise.
            faults: Errors of the elements, drawn anew for each row, and added before the noise.

        Returns:
            A dataset whose `rows` and `load` give the same noisy signals. No file is changed.
        """
        check_snr(snr_db)
        return replace(self, noise=Noise(self.acquisition, snr_db, seed, faults))

    def file(self, relative_path: str) -> Path:
        """Find one of the dataset's files on this machine. From the Hub, it is downloaded first.

        Args:
            relative_path: The file's path within the dataset, such as `manifest.shards[0].path`.

        Returns:
            The local path.
        """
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
        """Read a split's rows in order, without the cache that `load` makes.

        Args:
            split: The split's name, such as "train".
            names: The columns to read. By default, all.
            limit: The most rows to read. By default, all.

        Returns:
            An iterator with a dict for each row, in which arrays and images are ndarrays.
        """
        self.check_split(split)
        if unknown := set(names or ()) - {column.name for column in self.manifest.columns}:
            raise InputError(f"{self.name} has no column '{min(unknown)}'.")
        if limit is not None and limit < 0:
            raise InputError(f"The limit on rows must not be negative, and is {limit}.")
        shards = (self._read(each, names) for each in self.manifest.shards if each.split == split)
        return itertools.islice(itertools.chain.from_iterable(shards), limit)

    def load(self, split: str | None = None, **options: Any) -> Any:
        """Call `datasets.load_dataset` on this folder, or this repository, config and commit.

        Args:
            split: The split to load. By default, all.
            **options: Further arguments of `load_dataset`, such as `streaming=True`.

        Returns:
            What `load_dataset` returns: the split, or a dict of all splits.
        """
        import datasets

        # load_dataset would obey such a file, which could point it at any path.
        if overrides := self.store.header_overrides():
            raise InputError(f"{self.name} holds {overrides[0]}, which would override its card.")
        with naming_full_disk(options.get("cache_dir") or datasets.config.HF_DATASETS_CACHE):
            loaded = datasets.load_dataset(**self.store.load_arguments() | options, split=split)
            return loaded if self.noise is None else self._with_noise_mapped(loaded, self.noise)

    def _with_noise_mapped(self, loaded: Any, noise: Noise) -> Any:
        """Uses `map`, which copies the rows, because `with_format` silently drops a transform."""
        if isinstance(loaded, dict):
            return type(loaded)({s: self._with_noise_mapped(loaded[s], noise) for s in loaded})

        def noisy_signals(*cells: Any) -> dict[str, Any]:
            batch = noise(dict(zip(NOISE_INPUTS, cells, strict=True)))
            return {name: batch[name] for name in SIGNAL_COLUMNS}

        noisy = loaded.with_format("numpy").map(
            noisy_signals,
            input_columns=list(NOISE_INPUTS),
            batched=True,
            batch_size=batch_rows(self.manifest.columns),
            features=loaded.features,
        )
        return noisy.with_format(None)

    def _read(self, shard: ShardRecord, names: Sequence[str] | None) -> Iterator[Row]:
        file = self.file(shard.path)
        try:
            if self.noise is None or (names and not set(names) & set(SIGNAL_COLUMNS)):
                yield from read_shard(file, self.manifest.columns, names)
                return
            rows = read_shard(file, self.manifest.columns, names and {*names, *NOISE_INPUTS})
            for row in map(self.noise, rows):
                yield {name: row[name] for name in names or row}
        except READ_ERRORS as error:
            raise InputError(
                f"{shard.path} of {self.name} cannot be read; `sonoset verify` says why."
            ) from error


def check_row_limit(limit: int | None) -> None:
    """Refuse a limit on the rows to show or measure that would leave none."""
    if limit is not None and limit < 1:
        raise InputError(f"The limit on rows must be at least 1, and is {limit}.")


def open_dataset(address: str | Path) -> StoredDataset:
    """Open a finished dataset. Only its manifest and its recipe are read.

    Args:
        address: A folder, or `owner/name[:config][@tag]` on the Hub.

    Returns:
        The dataset, which gives access to its rows, its files and its acquisition.
    """
    place = parse_address(address)
    store = HubStore.open(place) if isinstance(place, HubAddress) else FolderStore.open(place)
    manifest = read_manifest(store.fetch(MANIFEST_NAME))
    return StoredDataset(store, manifest, load_recipe(store.fetch(RECIPE_NAME), manifest.kind))
