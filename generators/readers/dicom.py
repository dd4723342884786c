"""DICOM images, decoded by pydicom to the picture that a viewer shows.

Of the tags that identify anyone, only those that say who the patient is are kept, for grouping.
No message quotes a tag's value.
"""

import contextlib
import io
import re
import warnings
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from .pictures import MAX_IMAGE_BYTES, MAX_PIXELS, UnreadableImage

if TYPE_CHECKING:
    from pydicom import Dataset

HEAD_BYTES = 512
"""How much of a file `is_dicom` needs."""
DICOM_SUFFIXES = (".dcm", ".dicom", ".dic", ".ima")

# Without a preamble, a file starts with a low element of group 0002 or 0008, in either byte order.
# Then comes a value representation, or a short length.
_BARE_START = re.compile(rb"(?s)(?:[\x02\x08]\0.\0|\0\x08\0.)(?:[A-Z]{2}|.\0\0\0)")
_DEFLATED = b"1.2.840.10008.1.2.1.99"
_PIXEL_GROUPS = (0x0028, 0x7FE0)
_TWO_DIMENSIONAL, _TISSUE = 1, 1
_DIMMEST_PEAK = 16
"""On 0 to 255: the most that 12-bit values reach in a file that declares 16 bits."""

Box = tuple[int, int, int, int]


class NoPixels(UnreadableImage):
    """A sound DICOM file that is not an image, such as a report or a DICOMDIR."""


@dataclass(frozen=True)
class Dicom:
    """A DICOM image whose header has been read. Text that the header lacks is ""."""

    frame_count: int
    modality: str
    region: Box | None
    """The (left, top, right, bottom) around the scanner's 2-D tissue regions, in pixels. Right and
    bottom are exclusive. None if the file declares no such region."""
    patient_id: str = field(repr=False)
    patient_name: str = field(repr=False)
    birth_date: str = field(repr=False)
    study_uid: str = field(repr=False)
    _pixels: "Dataset" = field(repr=False)

    def frame(self, index: int = 0) -> np.ndarray:
        """Decode one whole frame, to uint8 (height, width), or (height, width, 3) in RGB."""
        from pydicom.pixels import pixel_array

        dataset = self._pixels
        with _explained("DICOM with damaged pixel data"):
            # This turns YBR into RGB.
            stored = pixel_array(dataset, index=index, decoding_plugin=_decoding_plugin(dataset))
            if dataset.PhotometricInterpretation == "PALETTE COLOR":
                return _palette_colours(stored, dataset)
            if stored.ndim == 2:
                return _grey_levels(stored, dataset)
            return _to_bytes(stored, 0, 2**dataset.BitsStored - 1)


def is_dicom(head: bytes) -> bool:
    """Whether a file that starts with these bytes is DICOM, whatever it is called."""
    return head[128:132] == b"DICM" or bool(_BARE_START.match(head))


def read_dicom(data: bytes) -> Dicom:
    """Read a file's header. `UnreadableImage` gives the reason alone, without the file's name."""
    import pydicom

    if not is_dicom(data):
        raise UnreadableImage("not a DICOM file")
    with _explained("DICOM with a damaged header"):
        _check_inflated_size(data)
        dataset = pydicom.dcmread(io.BytesIO(data), force=True)
        _check_is_image(dataset)
        return Dicom(
            frame_count=max(int(dataset.get("NumberOfFrames") or 1), 1),
            modality=_text(dataset, "Modality"),
            region=_tissue_region(dataset),
            patient_id=_text(dataset, "PatientID"),
            patient_name=_text(dataset, "PatientName"),
            birth_date=_text(dataset, "PatientBirthDate"),
            study_uid=_text(dataset, "StudyInstanceUID"),
            _pixels=_pixel_elements(dataset),
        )


@contextlib.contextmanager
def _explained(reason: str) -> Iterator[None]:
    """pydicom's warnings and errors may quote a tag's value, so neither is shown."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (UnreadableImage, MemoryError):
        raise
    except Exception:
        raise UnreadableImage(reason) from None


def _check_inflated_size(data: bytes) -> None:
    """pydicom inflates a deflated file whole, however large that is."""
    if data[128:132] == b"DICM" and _DEFLATED in data[:HEAD_BYTES]:
        body = data[144 + int.from_bytes(data[140:144], "little") :]
        inflater = zlib.decompressobj(-zlib.MAX_WBITS)
        if len(inflater.decompress(body, MAX_IMAGE_BYTES + 1)) > MAX_IMAGE_BYTES:
            raise UnreadableImage(f"larger than {MAX_IMAGE_BYTES // 2**20} MiB when inflated")


def _check_is_image(dataset: "Dataset") -> None:
    if "PixelData" not in dataset:
        # The instance follows the class in the file, so the class has not been cut short.
        is_other = "SOPInstanceUID" in dataset and "Image" not in dataset.SOPClassUID.name
        if "Rows" not in dataset and (is_other or "DirectoryRecordSequence" in dataset):
            raise NoPixels("DICOM that holds no image")
        raise UnreadableImage("DICOM without its pixel data, as after an interrupted copy")
    if dataset.Rows * dataset.Columns > MAX_PIXELS:
        raise UnreadableImage(f"more than {MAX_PIXELS:,} pixels")


def _text(dataset: "Dataset", keyword: str) -> str:
    return str(dataset.get(keyword) or "").strip()


def _tissue_region(dataset: "Dataset") -> Box | None:
    regions = dataset.get("SequenceOfUltrasoundRegions") or ()
    planes = [each for each in regions if each.get("RegionSpatialFormat") == _TWO_DIMENSIONAL]
    tissue = [each for each in planes if each.get("RegionDataType") == _TISSUE] or planes
    if not tissue:
        return None
    left = min(each.RegionLocationMinX0 for each in tissue)
    top = min(each.RegionLocationMinY0 for each in tissue)
    right = min(max(each.RegionLocationMaxX1 for each in tissue) + 1, dataset.Columns)
    bottom = min(max(each.RegionLocationMaxY1 for each in tissue) + 1, dataset.Rows)
    return (left, top, right, bottom) if left + 1 < right and top + 1 < bottom else None


def _pixel_elements(dataset: "Dataset") -> "Dataset":
    """The dataset without the tags that decoding does not need."""
    from pydicom import Dataset, FileMetaDataset, uid

    is_little_endian = dataset.original_encoding[1]
    uncompressed = uid.ExplicitVRLittleEndian if is_little_endian else uid.ExplicitVRBigEndian
    syntax = dataset.file_meta.get("TransferSyntaxUID") or uncompressed
    kept = Dataset()
    kept.update({tag: dataset[tag] for tag in dataset.keys() if tag.group in _PIXEL_GROUPS})  # noqa: SIM118
    kept.file_meta = FileMetaDataset()
    kept.file_meta.TransferSyntaxUID = syntax
    return kept


def _decoding_plugin(dataset: "Dataset") -> str:
    from pydicom import uid
    from pydicom.pixels import get_decoder

    syntax = dataset.file_meta.TransferSyntaxUID
    try:
        decoder = get_decoder(syntax)
    except NotImplementedError:
        encoding = syntax.name if syntax.keyword else "a private encoding"
        raise UnreadableImage(
            f"DICOM in {encoding}, which cannot be decoded; export it uncompressed, or as images"
        ) from None
    is_deep_jpeg = syntax == uid.JPEGExtended12Bit and dataset.BitsStored > 8
    plugins = set(decoder.available_plugins) - ({"pillow"} if is_deep_jpeg else set())
    if syntax.is_compressed and not plugins:
        raise UnreadableImage(
            f"DICOM in {syntax.name}, which needs a decoder; in sonoset's checkout, run: "
            "pip install '.[dicom]'"
        )
    # Lossy decoders differ in the last bit, and the rows must not depend on which are installed.
    return "pillow" if "pillow" in plugins else ""


def _palette_colours(stored: np.ndarray, dataset: "Dataset") -> np.ndarray:
    from pydicom.pixels import apply_color_lut

    palette = apply_color_lut(np.arange(2**dataset.BitsStored, dtype=stored.dtype), dataset)[:, :3]
    # Entries are 8-bit or 16-bit, and some scanners put the first in a table declared the second.
    return (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)[stored]


def _grey_levels(stored: np.ndarray, dataset: "Dataset") -> np.ndarray:
    """Apply the file's rescaling, and then its first window or table, or else its full range."""
    from pydicom.pixels import apply_modality_lut, apply_voi, apply_windowing

    values = apply_modality_lut(stored, dataset)
    is_inverted = dataset.PhotometricInterpretation == "MONOCHROME1"
    if tables := dataset.get("VOILUTSequence"):
        shown = apply_voi(np.rint(values).astype(np.int32), dataset)
        grey = _to_bytes(shown, 0, 2 ** tables[0].LUTDescriptor[2] - 1)
    elif _has_window(dataset):
        ends = apply_windowing(np.array([-np.inf, np.inf]), dataset)
        grey = _to_bytes(apply_windowing(values, dataset), *ends)
    else:
        lowest = -(2 ** (dataset.BitsStored - 1)) if dataset.PixelRepresentation else 0
        stored_ends = np.array([lowest, lowest + 2**dataset.BitsStored - 1])
        grey = _to_bytes(values, *sorted(apply_modality_lut(stored_ends, dataset)))
        if dataset.BitsStored > 8 and np.ptp(stored) and np.ptp(grey) <= _DIMMEST_PEAK:
            # Stretching each image to its own brightest pixel would scale each differently.
            raise UnreadableImage("DICOM that uses few of its grey levels, and gives no window")
    return 255 - grey if is_inverted else grey


def _has_window(dataset: "Dataset") -> bool:
    centre, width = dataset.get("WindowCenter"), dataset.get("WindowWidth")
    return centre is not None and width is not None and np.ravel(width)[0] > 1


def _to_bytes(values: np.ndarray, black: float, white: float) -> np.ndarray:
    if values.dtype == np.uint8 and (black, white) == (0, 255):
        return values
    scaled = (values.astype(np.float64) - black) * (255 / (float(white) - float(black)))
    return np.rint(np.clip(scaled, 0, 255)).astype(np.uint8)
