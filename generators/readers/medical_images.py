"""MetaImage, NIfTI and NRRD files, read through SimpleITK."""

import gzip
import math
import os
import re
from pathlib import Path

import numpy as np

from ...schemas.errors import InputError, check_limit, import_extra, unreadable_as
from .listing import SourceFile

# ITK's own choice of reader goes by lower-case suffixes alone.
_SUFFIXES = {
    "MetaImageIO": (".mha", ".mhd"),
    "NiftiImageIO": (".nii", ".nii.gz"),
    "NrrdImageIO": (".nrrd", ".nhdr"),
}
MEDICAL_SUFFIXES = sum(_SUFFIXES.values(), ())
MM_IN = {"m": 1e3, "cm": 10.0, "mm": 1.0, "um": 1e-3}
MAX_IMAGE_BYTES = 2 * 2**30
MAX_SHEAR_DEG = 2
MAX_HEADER_BYTES = 2**16
DAMAGED = "is damaged, cut short or not what its name says."


class MedicalImage:
    def __init__(self, file: SourceFile) -> None:
        sitk, path = import_extra("SimpleITK", "volumes"), file.path.lower()
        # Without this, ITK refuses a NIfTI file whose axes are a rounding error from square.
        os.environ.setdefault("ITK_NIFTI_SFORM_PERMISSIVE", "1")
        sitk.ProcessObject.SetGlobalWarningDisplay(False)
        reader = sitk.ImageFileReader()
        reader.SetFileName(file.path)
        reader.SetImageIO(next(io for io, ends in _SUFFIXES.items() if path.endswith(ends)))
        with open(file.path, "rb") as stream, unreadable_as(f"{file.name} {DAMAGED}"):
            header = os.fsdecode(stream.read(MAX_HEADER_BYTES))
            reader.ReadImageInformation()
            self.metadata = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
            dtype = sitk.GetArrayFromImage(sitk.Image([1, 1], reader.GetPixelID())).dtype
            shape = reader.GetSize()[::-1]
            size = math.prod(shape) * reader.GetNumberOfComponents() * dtype.itemsize
            check_limit(file.name, size, MAX_IMAGE_BYTES, "bytes of voxels")
            if reader.GetImageIO() == "NiftiImageIO":
                _check_nifti(file, shape, self.metadata)
            if gzipped := re.search(r"(?im)^ElementDataFile\s*=\s*(.+\.gz)\s*$", header):
                byte_order = ">" if re.search(r"(?i)ByteOrderMSB\s*=\s*True", header) else "<"
                self.values = _gunzip(file, gzipped[1], shape, dtype.newbyteorder(byte_order))
            else:
                self.values = sitk.GetArrayViewFromImage(reader.Execute())
                """Indexed `[z, y, x]` or `[y, x]`, and last by a voxel's several values."""
        spacing = tuple(each * _nrrd_unit_mm(file, header) for each in reader.GetSpacing()[::-1])
        has_no_unit = int(self.metadata.get("xyzt_units", 2)) % 8 == 0
        self.spacing_mm = None if has_no_unit and np.allclose(spacing, 1, 1e-3) else spacing
        """Along the spatial axes of `values`. None if the file only holds a writer's default."""
        self.direction = np.reshape(reader.GetDirection(), (len(shape), len(shape)))[:, ::-1]
        """Column j is the direction of axis j of `values`, along left, posterior and superior."""


def _nrrd_unit_mm(file: SourceFile, header: str) -> float:
    """ITK converts NIfTI's units to millimetres, and ignores NRRD's."""
    stated = " ".join(re.findall(r"(?im)^(?:space ?)?units: (.*)", header))
    # ImageJ writes "microns", and "pixel" for no unit.
    units = set(re.findall(r"\w+", re.sub("[µμ]m|microns?", "um", stated.lower()))) - {"pixel"}
    if len(units) > 1 or units - MM_IN.keys():
        raise InputError(
            f"{file.name} gives its lengths in {stated.strip()}. All axes need the same unit, "
            f"which is one of {', '.join(MM_IN)}."
        )
    return MM_IN[units.pop() if units else "mm"]


def _check_nifti(file: SourceFile, shape: tuple[int, ...], metadata: dict[str, str]) -> None:
    # ITK reads a file that is cut short without complaint.
    needed = float(metadata["vox_offset"]) + math.prod(shape) * int(metadata["bitpix"]) // 8
    with (gzip.open if file.path.lower().endswith(".gz") else open)(file.path, "rb") as stream:
        if stream.seek(0, os.SEEK_END) < needed:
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


def _gunzip(file: SourceFile, name: str, shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """The voxels of a MetaImage header that names a `.gz` file, as VICTRE's does.

    VICTRE says `CompressedData = False` all the same, and ITK would read the packed bytes.
    """
    packed = Path(file.path).parent / name
    if not packed.exists() and not packed.with_suffix("").exists():
        raise InputError(f"{file.name} keeps its voxels in {name}, which is not beside it.")
    with gzip.open(packed) if packed.exists() else packed.with_suffix("").open("rb") as stream:
        # One byte more, so that too many voxels fail to fit the shape, as too few do.
        voxels = stream.read(math.prod(shape) * dtype.itemsize + 1)
    return np.frombuffer(voxels, dtype).reshape(shape)
