"""MetaImage, NIfTI and NRRD volumes, through SimpleITK."""

import gzip
import io
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

from ...schemas.errors import InputError, import_extra
from ..readers.listing import SourceFile
from .volume import Orientation, Volume, check_volume_size

# ITK's own choice of reader goes by lower-case suffixes alone.
READERS = {
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
    ".nii": "NiftiImageIO",
    ".nii.gz": "NiftiImageIO",
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
}


def read_medical_image(file: SourceFile) -> Volume:
    sitk = import_extra("SimpleITK", "volumes")
    reader = sitk.ImageFileReader()
    reader.SetFileName(file.path)
    reader.SetImageIO(next(io for end, io in READERS.items() if file.path.lower().endswith(end)))
    try:
        reader.ReadImageInformation()
        voxel = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID()))
        if reader.GetNumberOfComponents() != 1:
            raise InputError(f"{file.name} has several values in a voxel, not one label.")
        shape = reader.GetSize()[::-1]
        check_volume_size(file.name, shape, voxel.itemsize)
        if reader.GetImageIO() == "NiftiImageIO":
            _check_nifti_is_whole(file, reader)
        image = reader.Execute()
    except (RuntimeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{file.name} is damaged, cut short or not what its name says.") from error
    return Volume(
        file.name,
        shape,
        # A view does not keep its image alive, so none outlives this call.
        lambda index: sitk.GetArrayViewFromImage(image)[index].copy(),
        image.GetSpacing()[::-1],
        _orientation_of(image.GetDirection()),
    )


def _check_nifti_is_whole(file: SourceFile, reader: Any) -> None:
    """ITK reads a NIfTI file that is cut short without complaint."""
    voxel_bytes = int(reader.GetMetaData("bitpix")) // 8
    needed = float(reader.GetMetaData("vox_offset")) + np.prod(reader.GetSize()) * voxel_bytes
    with (gzip.open if file.path.lower().endswith(".gz") else open)(file.path, "rb") as stream:
        if stream.seek(0, io.SEEK_END) < needed:
            raise EOFError


def _orientation_of(direction: Sequence[float]) -> Orientation:
    """The stored axes nearest to ITK's posterior, inferior and left: a view from the front."""
    left, posterior, superior = np.reshape(direction, (3, 3))[:, ::-1]
    cosines = np.array([posterior, -superior, left])
    wanted, axes = linear_sum_assignment(np.abs(cosines), maximize=True)
    return Orientation(tuple(axes.tolist()), tuple((cosines[wanted, axes] < 0).tolist()))
