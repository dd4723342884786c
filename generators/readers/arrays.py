"""The arrays in users' NumPy, MATLAB, HDF5 and medical image files. Nothing is ever unpickled."""

import contextlib
import functools
import itertools
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from ...schemas.errors import InputError, SonosetError, import_extra
from .listing import SourceFile
from .medical_images import READERS, read_medical_image

HDF5_SUFFIXES = (".h5", ".hdf5")
ARRAY_SUFFIXES = (".npy", ".npz", ".mat", *HDF5_SUFFIXES, *READERS)
MAX_PACKED_BYTES = 2**30
"""An `.npz` file, or a `.mat` file older than version 7.3, can only be read whole."""
CACHED_FILES = 3
MIN_GRID_PIXELS = 8
MAX_LISTED_ARRAYS = 12
IMAGE_NAME = "image"
IMAGE_SPACING_NAME = "spacing_mm"

Storage = Literal["npy", "hdf5", "matlab-hdf5", "whole"]


@dataclass(frozen=True)
class StoredArray:
    """An array of real numbers in a file, with its axes in the order that its author saw."""

    file: SourceFile
    name: str
    shape: tuple[int, ...]
    storage: Storage

    def read(self, selection: tuple[slice | int, ...] = ()) -> NDArray[Any]:
        """The values, or those that one index or slice for each leading axis selects."""
        if self.storage == "npy":
            return np.array(open_array(self.file)[selection])
        if self.storage == "whole":
            return _whole_arrays(self.file)[self.name][selection]
        with open_hdf5(self.file) as store:
            if self.storage == "hdf5":
                return np.asarray(store[self.name][selection])
            # MATLAB writes in Fortran order, so HDF5 shows every array transposed.
            rest = (slice(None),) * (len(self.shape) - len(selection))
            return np.asarray(store[self.name][(*selection, *rest)[::-1]]).T

    def attributes(self, is_wanted: Callable[[str], object]) -> dict[str, NDArray[Any]]:
        """The numeric HDF5 attributes of the array and of the groups above it. The nearest wins."""
        if self.storage != "hdf5":
            return {}
        found: dict[str, Any] = {}
        with open_hdf5(self.file) as store:
            for path in itertools.accumulate(["", *self.name.split("/")], "{}/{}".format):
                own = store[path or "/"].attrs
                found |= {name: own[name] for name in own if is_wanted(name)}
        return dict(_real_arrays(found))

    @property
    def is_grid(self) -> bool:
        """Whether it has the shape of a map, a stack of maps or a volume."""
        long_axes = sorted(length for length in self.shape if length != 1)
        return len(long_axes) in (2, 3) and long_axes[-2] >= MIN_GRID_PIXELS


def list_arrays(file: SourceFile) -> dict[str, StoredArray]:
    """The file's arrays and scalars of real numbers, by name.

    The one array of an `.npy` file is called "". A field of a MATLAB struct or an HDF5 group is
    called `outer/inner`. A medical image is called `image`, and its voxel size `spacing_mm`.
    """
    path = file.path.lower()
    storage: Storage
    if path.endswith(".npy"):
        storage, shapes = "npy", {"": open_array(file).shape}
    elif (is_matlab := _is_matlab_hdf5(file)) or path.endswith(HDF5_SUFFIXES):
        storage = "matlab-hdf5" if is_matlab else "hdf5"
        shapes = {
            name: each[:: -1 if is_matlab else 1] for name, each in _hdf5_shapes(file).items()
        }
    else:
        storage, shapes = "whole", {name: each.shape for name, each in _whole_arrays(file).items()}
    return {name: StoredArray(file, name, shape, storage) for name, shape in shapes.items()}


def names_and_shapes(arrays: Iterable[StoredArray]) -> str:
    """The first few, for a message."""
    listed = itertools.islice(arrays, MAX_LISTED_ARRAYS)
    return ", ".join(f"{each.name} {each.shape}" for each in listed) or "none"


@contextlib.contextmanager
def open_hdf5(file: SourceFile) -> Iterator[Any]:
    h5py = import_extra("h5py", "volumes")
    try:
        # The cache holds a layer of chunks, which would otherwise be unpacked for each plane.
        with h5py.File(file.path, "r", locking=False, rdcc_nbytes=32 * 2**20) as store:
            yield store
    except OSError as error:
        raise InputError(f"{file.name} cannot be read as HDF5 ({error}).") from error


def open_array(file: SourceFile) -> NDArray[Any]:
    """Map the file. Pages that were read count as this process's memory until it is dropped."""
    try:
        array = np.lib.format.open_memmap(file.path, mode="r")
    except OSError:
        raise
    except Exception as error:
        # NumPy parses the header as Python, and passes on whatever its parser raises.
        raise InputError(
            f"{file.name} is not a whole array of numbers as numpy.save writes it: it is cut "
            f"short, pickled or another kind of file ({error})."
        ) from error
    if array.dtype.kind not in "iuf":
        raise InputError(f"{file.name} holds {array.dtype} values, not real numbers.")
    return array


def _is_matlab_hdf5(file: SourceFile) -> bool:
    with open(file.path, "rb") as stream:
        return stream.read(10) == b"MATLAB 7.3"


def _hdf5_shapes(file: SourceFile) -> dict[str, tuple[int, ...]]:
    shapes = {}

    def add(name: str, item: Any) -> None:
        is_numeric = getattr(item, "shape", None) is not None and item.dtype.kind in "iuf"
        # MATLAB stores text as integers, and the contents of cells under `#refs#`.
        if is_numeric and item.attrs.get("MATLAB_class") != b"char" and not name.startswith("#"):
            shapes[name] = item.shape

    with open_hdf5(file) as store:
        store.visititems(add)
    return shapes


def _whole_arrays(file: SourceFile) -> Mapping[str, NDArray[Any]]:
    status = os.stat(file.path)
    return _load(file, status.st_mtime_ns, status.st_size)


@functools.lru_cache(CACHED_FILES)
def _load(file: SourceFile, *_version: int) -> dict[str, NDArray[Any]]:
    """Cached, since each row of a stack would otherwise unpack the whole file again."""
    path = file.path.lower()
    try:
        if path.endswith(".npz"):
            values = _npz_values(file)
        elif path.endswith(".mat"):
            values = _matlab_values(file)
        else:
            values = _image_values(file)
    except (SonosetError, MemoryError, PermissionError):
        raise
    except Exception as error:
        # Each library passes on whatever its parser or decompressor raises.
        raise InputError(
            f"{file.name} is damaged, cut short or not what its name says ({error})."
        ) from error
    return dict(_real_arrays(values))


def _npz_values(file: SourceFile) -> dict[str, Any]:
    with zipfile.ZipFile(file.path) as archive:
        _check_packed_size(file, sum(each.file_size for each in archive.infolist()))
    values = {}
    with np.load(file.path) as store:
        for name in store:
            # NumPy refuses a pickled member, such as a dictionary of settings, in this way.
            with contextlib.suppress(ValueError):
                values[name] = store[name]
    return values


def _matlab_values(file: SourceFile) -> dict[str, Any]:
    from scipy.io import loadmat

    _check_packed_size(file, os.path.getsize(file.path))
    return loadmat(file.path, simplify_cells=True)


def _image_values(file: SourceFile) -> dict[str, Any]:
    image = read_medical_image(file)
    return {IMAGE_NAME: image.values, IMAGE_SPACING_NAME: np.array(image.spacing_mm)}


def _check_packed_size(file: SourceFile, size: int) -> None:
    if size > MAX_PACKED_BYTES:
        raise InputError(
            f"{file.name} can only be read whole, and the limit on that is "
            f"{MAX_PACKED_BYTES / 2**30:g} GiB. Save it as .npy, HDF5 or MATLAB version 7.3."
        )


def _real_arrays(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, NDArray[Any]]]:
    for name, value in values.items():
        if isinstance(value, dict):
            yield from _real_arrays(value, f"{prefix}{name}/")
        elif isinstance(value, np.ndarray | np.number | int | float) and not name.startswith("__"):
            array = np.asarray(value)
            if array.dtype.kind in "iuf":
                yield prefix + name, array
