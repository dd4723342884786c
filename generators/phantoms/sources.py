"""Finding label volumes, and opening them."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...schemas.errors import InputError
from ..readers.arrays import open_array
from ..readers.listing import SourceFile, find_files
from . import oa_breast, synthetic
from .medical_images import READERS, read_medical_image
from .volume import Volume, check_volume_size

SYNTHETIC_SOURCE = "synthetic"
HDF5_SUFFIXES = (".h5", ".hdf5")
SUFFIXES = (*READERS, *HDF5_SUFFIXES, ".npy", ".dat")

_SYNTHETIC_SUBJECTS = {
    synthetic.synthetic_name(subject): subject for subject in range(synthetic.DEFAULT_SUBJECT_COUNT)
}


def find_volumes(sources: Sequence[Path]) -> list[SourceFile]:
    """The volumes, sorted by name. The built-in ones, of the source `synthetic`, have no path."""
    on_disk = [source for source in sources if str(source) != SYNTHETIC_SOURCE or source.exists()]
    files = [SourceFile(name, "") for name in _SYNTHETIC_SUBJECTS if len(on_disk) < len(sources)]
    for file in find_files(on_disk, SUFFIXES):
        name = os.path.basename(file.path).lower()
        case = oa_breast.named_case(file)
        if not name.endswith(".dat") or (case and name == f"{case.lower()}.dat"):
            files.append(file)
        elif name == oa_breast.LABELS_FILE_NAME:
            # The MRI scans beside it have the same suffix.
            files.append(file._replace(name=f"{case}/MergedPhantom.DAT") if case else file)
    if not files:
        raise InputError(
            f"There is no label volume in {', '.join(map(str, sources))}: no MergedPhantom.DAT, "
            f"and no file that ends in {' '.join(SUFFIXES[:-1])}. Archives must be unpacked."
        )
    return sorted(files)


@contextlib.contextmanager
def open_volume(file: SourceFile) -> Iterator[Volume]:
    path = file.path.lower()
    if not path:
        labels = synthetic.synthetic_breast(_SYNTHETIC_SUBJECTS[file.name])
        yield Volume(file.name, labels.shape, labels.__getitem__)
    elif path.endswith(HDF5_SUFFIXES):
        with oa_breast.open_hdf5(file) as volume:
            yield volume
    elif path.endswith(".dat"):
        yield oa_breast.read_dat(file)
    else:
        yield _read_npy(file) if path.endswith(".npy") else read_medical_image(file)


def stem_of(name: str) -> str:
    """The part of a volume's name that can identify a person: no suffix, or its OA-Breast case."""
    stem = next((name[: -len(end)] for end in SUFFIXES if name.lower().endswith(end)), name)
    return next((case for case in oa_breast.CASE_SHAPES if case.lower() in stem.lower()), stem)


def _read_npy(file: SourceFile) -> Volume:
    array = open_array(file)
    check_volume_size(file.name, array.shape, array.itemsize)
    axes = (0, 1, 2) if array.flags.c_contiguous else (2, 1, 0)
    return Volume(
        file.name,
        array.transpose(axes).shape,
        lambda index: np.array(open_array(file).transpose(axes)[index]),
        numpy_axes=axes,
    )
