"""MetaImage, NIfTI and NRRD files, read through SimpleITK."""

import gzip
import io
import math
import os
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...schemas.errors import InputError, import_extra
from .listing import SourceFile

# ITK's own choice of reader goes by lower-case suffixes alone.
READERS = {
    ".mha": "MetaImageIO",
    ".mhd": "MetaImageIO",
    ".nii": "NiftiImageIO",
    ".nii.gz": "NiftiImageIO",
    ".nrrd": "NrrdImageIO",
    ".nhdr": "NrrdImageIO",
}
MAX_IMAGE_BYTES = 2 * 2**30
MAX_SHEAR_DEG = 2
MAX_HEADER_BYTES = 2**16
GZIP_CHUNK_BYTES = 2**22


@dataclass(frozen=True)
class MedicalImage:
    values: NDArray[Any]
    """Indexed `[z, y, x]` or `[y, x]`, with a last axis for several values in a voxel."""
    spacing_mm: tuple[float, ...] | None
    """Along the spatial axes of `values`. None if the file only holds a writer's default."""
    direction: NDArray[np.float64]
    """Column j is the direction of axis j of `values`, along left, posterior and superior."""
    metadata: dict[str, str]


def read_medical_image(file: SourceFile) -> MedicalImage:
    sitk = import_extra("SimpleITK", "volumes")
    # Without this, ITK refuses a NIfTI file whose axes are a rounding error from square.
    os.environ.setdefault("ITK_NIFTI_SFORM_PERMISSIVE", "1")
    sitk.ProcessObject.SetGlobalWarningDisplay(False)
    reader = sitk.ImageFileReader()
    reader.SetFileName(file.path)
    reader.SetImageIO(next(io for end, io in READERS.items() if file.path.lower().endswith(end)))
    try:
        reader.ReadImageInformation()
        metadata = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
        dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
        shape = reader.GetSize()[::-1]
        if math.prod(shape) * reader.GetNumberOfComponents() * dtype.itemsize > MAX_IMAGE_BYTES:
            raise InputError(
                f"{file.name} has the shape {shape}, and the limit on an image is "
                f"{MAX_IMAGE_BYTES // 2**30} GiB."
            )
        if reader.GetImageIO() == "NiftiImageIO":
            _check_nifti(file, shape, metadata)
        values = _gzipped_voxels(file, shape, dtype)
        if values is None:
            values = np.asarray(_Voxels(reader.Execute(), sitk))
    except (RuntimeError, EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"{file.name} is damaged, cut short or not what its name says.") from error
    spacing = reader.GetSpacing()[::-1]
    has_no_unit = int(metadata.get("xyzt_units", 2)) % 8 == 0
    is_default = has_no_unit and all(math.isclose(each, 1, rel_tol=1e-3) for each in spacing)
    direction = np.reshape(reader.GetDirection(), (len(shape), len(shape)))[:, ::-1]
    return MedicalImage(values, None if is_default else spacing, direction, metadata)


class _Voxels:
    """Keeps an image alive for as long as an array shows its voxels, which saves a copy."""

    def __init__(self, image: Any, sitk: Any) -> None:
        self._image = image
        self.__array_interface__ = sitk.GetArrayViewFromImage(image).__array_interface__


def _check_nifti(file: SourceFile, shape: tuple[int, ...], metadata: dict[str, str]) -> None:
    # ITK reads a file that is cut short without complaint.
    needed = float(metadata["vox_offset"]) + math.prod(shape) * int(metadata["bitpix"]) // 8
    with (gzip.open if file.path.lower().endswith(".gz") else open)(file.path, "rb") as stream:
        if stream.seek(0, io.SEEK_END) < needed:
            raise EOFError
    if int(metadata["sform_code"]) and not int(metadata["qform_code"]):
        axes = np.array([metadata[f"srow_{axis}"].split()[:3] for axis in "xyz"], dtype=float)
        axes /= np.linalg.norm(axes, axis=0).clip(1e-30)
        shear_deg = math.degrees(math.asin(min(1, np.abs(np.triu(axes.T @ axes, 1)).max())))
        if shear_deg > MAX_SHEAR_DEG:
            raise InputError(
                f"The axes of {file.name} are {shear_deg:.2g}° from square. Resample it onto a "
                "rectangular grid."
            )


def _gzipped_voxels(
    file: SourceFile, shape: tuple[int, ...], dtype: np.dtype[Any]
) -> NDArray[Any] | None:
    """The voxels of a MetaImage header that names a `.gz` file, as VICTRE's does; else None.

    VICTRE says `CompressedData = False` all the same, and ITK would read the packed bytes.
    """
    if not file.path.lower().endswith(".mhd"):
        return None
    with open(file.path, "rb") as header:
        text = os.fsdecode(header.read(MAX_HEADER_BYTES))
    named = re.search(r"^ElementDataFile\s*=\s*(.+\.gz)\s*$", text, re.MULTILINE | re.IGNORECASE)
    if not named:
        return None
    packed = Path(file.path).parent / named[1]
    unpacked = packed.with_suffix("")
    if not packed.exists() and not unpacked.exists():
        raise InputError(f"{file.name} keeps its voxels in {named[1]}, which is not beside it.")
    is_big_endian = re.search(r"ByteOrderMSB\s*=\s*True", text, re.IGNORECASE)
    values = np.empty(shape, dtype.newbyteorder(">" if is_big_endian else "<"))
    buffer = values.reshape(-1).view(np.uint8)
    with gzip.open(packed) if packed.exists() else unpacked.open("rb") as stream:
        # gzip's readinto makes a copy of all that it is asked for.
        starts = range(0, len(buffer), GZIP_CHUNK_BYTES)
        filled = sum(stream.readinto(buffer[at : at + GZIP_CHUNK_BYTES].data) for at in starts)
        if filled < len(buffer) or stream.read(1):
            raise EOFError
    return values
