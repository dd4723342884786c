"""The arrays in users' NumPy, MATLAB, HDF5 and medical image files. Nothing is ever unpickled."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy

from ...schemas.errors import InputError, check_limit, unreadable_as
from ...schemas.phrases import first_few
from .listing import SourceFile
from .medical_images import DAMAGED, MAX_IMAGE_BYTES, MEDICAL_SUFFIXES, MedicalImage

HDF5_SUFFIXES = (".h5", ".hdf5")
ARRAY_SUFFIXES = (".npy", ".npz", ".mat", *HDF5_SUFFIXES, *MEDICAL_SUFFIXES)
MAX_PACKED_BYTES = 2**30
"""An `.npz` file, or a `.mat` file older than version 7.3, can only be read whole."""
CACHED_FILES = 3
MIN_GRID_PIXELS = 8
MOST_LISTED = 12


@dataclass(frozen=True)
class StoredArray:
    """An array of real numbers in a file, with its axes in the order that its author saw."""

    file: SourceFile
    name: str
    shape: tuple[int, ...]
    is_hdf5: bool = False
    step: int = 1
    """-1 if the HDF5 file holds the axes in reverse, as MATLAB writes them."""

    def read(self, selection: tuple[slice | int, ...] = ()) -> np.ndarray:
        """The values, or those that one index or slice for each leading axis selects.

        They may be a view of a mapped or a cached file, so copy any that are to be kept.
        """
        if not self.is_hdf5:
            return np.asarray(_arrays(self.file)[self.name][selection])
        with _open_hdf5(self.file) as store:
            stored, tags = store[self.name], store[self.name].attrs
            is_scaled = "scale_factor" in tags or "add_offset" in tags
            if not selection:
                size = 8 * stored.size if is_scaled else stored.nbytes
                check_limit(self.file.name, size, MAX_IMAGE_BYTES, "bytes in one array")
            values = np.asarray(stored[(*selection, ...)[:: self.step]])
            # By the CF conventions, which NetCDF files follow. A missing value becomes NaN.
            if is_scaled:
                with unreadable_as(f"{self.file.name}: scale_factor and add_offset need numbers."):
                    values = np.where(values == tags.get("_FillValue", np.nan), np.nan, values)
                    values = values * tags.get("scale_factor", 1) + tags.get("add_offset", 0)
        return values if self.step == 1 else values.T

    def attributes(self, is_wanted: Callable[[str], object]) -> dict[str, np.ndarray]:
        """The numeric HDF5 attributes of the array and of the groups above it. The nearest wins."""
        found: dict[str, Any] = {}
        if self.is_hdf5:
            with _open_hdf5(self.file) as store:
                for path in itertools.accumulate(["/", *self.name.split("/")], "{}/{}".format):
                    own = store[path].attrs
                    found |= {name: own[name] for name in own if is_wanted(name)}
        return dict(_real_arrays(found))

    @property
    def is_grid(self) -> bool:
        """Whether it has the shape of a map, a stack or a volume, or is an `.npy` file's array."""
        long_axes = sorted(length for length in self.shape if length != 1)
        return not self.name or (len(long_axes) in (2, 3) and long_axes[-2] >= MIN_GRID_PIXELS)


Arrays = dict[str, StoredArray]


def list_arrays(file: SourceFile) -> Arrays:
    """The file's arrays and scalars of real numbers, by name.

    The one array of an `.npy` file is called "". A field of a MATLAB struct or an HDF5 group is
    called `outer/inner`. A medical image is called `image`, and its voxel size `spacing_mm`.
    """
    with open(file.path, "rb") as stream:
        step = -1 if stream.read(10) == b"MATLAB 7.3" else 1
    if step == 1 and not file.path.lower().endswith(HDF5_SUFFIXES):
        return {name: StoredArray(file, name, each.shape) for name, each in _arrays(file).items()}
    arrays = {}

    def add(name: str, item: Any) -> None:
        is_numeric = getattr(item, "shape", None) is not None and item.dtype.kind in "iuf"
        # MATLAB stores text as integers, and the contents of cells under `#refs#`.
        if is_numeric and item.attrs.get("MATLAB_class") != b"char" and not name.startswith("#"):
            arrays[name] = StoredArray(file, name, item.shape[::step], is_hdf5=True, step=step)

    with _open_hdf5(file) as store:
        store.visititems(add)
    return arrays


def the_only(found: list[StoredArray], arrays: Arrays, request: str) -> StoredArray:
    """The one array that was found. With none or several, make the request and list the choices."""
    if len(found) != 1:
        names = [f"{each.name} {each.shape}".strip() for each in found or arrays.values()]
        raise InputError(f"{request} Its arrays are: {first_few(names, MOST_LISTED) or 'none'}.")
    return found[0]


@contextlib.contextmanager
def _open_hdf5(file: SourceFile) -> Iterator[Any]:
    import h5py  # Slow to import, and most sources do not need it.

    with unreadable_as(f"{file.name} {DAMAGED}"), h5py.File(file.path, locking=False) as store:
        yield store


def open_array(file: SourceFile) -> np.ndarray:
    """Map the file. Pages that were read count as this process's memory until it is dropped."""
    problem = f"{file.name} is not a whole array of numbers: it is cut short or pickled."
    with open(file.path, "rb"), unreadable_as(problem):
        array = np.lib.format.open_memmap(file.path, mode="r")
    if array.dtype.kind not in "iuf":
        raise InputError(f"{file.name} holds {array.dtype} values, not real numbers.")
    return array


def _arrays(file: SourceFile) -> Mapping[str, np.ndarray]:
    """Of any format but HDF5."""
    if file.path.lower().endswith(".npy"):
        return {"": open_array(file)}
    status = os.stat(file.path)
    return _read_whole(file, status.st_size, status.st_mtime_ns)


@functools.lru_cache(CACHED_FILES)
def _read_whole(file: SourceFile, size: int, _version: int) -> dict[str, np.ndarray]:
    """Cached, since each row of a stack would otherwise unpack the whole file again."""
    if file.path.lower().endswith(MEDICAL_SUFFIXES):
        image = MedicalImage(file)
        return dict(_real_arrays({"image": image.values, "spacing_mm": np.array(image.spacing_mm)}))
    remedy, values = "It is read whole, so save it as .npy, HDF5 or MATLAB version 7.3.", {}
    with unreadable_as(f"{file.name} {DAMAGED}"):
        if file.path.lower().endswith(".mat"):
            check_limit(file.name, size, MAX_PACKED_BYTES, "bytes", remedy)
            return dict(_real_arrays(scipy.io.loadmat(file.path, simplify_cells=True)))
        with np.load(file.path) as store:
            size = sum(each.file_size for each in store.zip.infolist())
            check_limit(file.name, size, MAX_PACKED_BYTES, "bytes", remedy)
            for name in store:
                # NumPy refuses a pickled member, such as a dictionary of settings, in this way.
                with contextlib.suppress(ValueError):
                    values[name] = store[name]
    return dict(_real_arrays(values))


def _real_arrays(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _real_arrays(value, f"{prefix}{name}/")
        elif isinstance(value, np.ndarray | np.number | int | float) and not name.startswith("__"):
            array = np.asarray(value)
            if array.dtype.kind in "iuf":
                yield prefix + name, array
