"""DICOM images, decoded by pydicom to the picture that a viewer shows.

Of the tags that identify anyone, only those that say who the patient is are kept, for grouping.
No message quotes a tag's value.
"""

import io
import re
import zlib

import numpy as np
from pydicom import Dataset, dcmread, pixels, uid

from ...schemas.errors import UnreadableFile, unreadable_as
from .pictures import DIMMEST_DEEP_PEAK, check_size
from .zips import MAX_FILE_BYTES, check_bytes

HEAD_BYTES = 512
"""How much of a file `is_dicom` needs."""
DICOM_SUFFIXES = (".dcm", ".dicom", ".dic", ".ima")

# Without a preamble, a file starts with a low element of group 0002 or 0008, in either byte order.
# Then comes a value representation, or a short length.
_BARE_START = re.compile(rb"(?s)(?:[\x02\x08]\0.\0|\0\x08\0.)(?:[A-Z]{2}|.\0\0\0)")
_TWO_DIMENSIONAL, _TISSUE = 1, 1
_MOST_OVERHANG = 1.05
_MOST_SHARE_OF_FRAME = 0.95

Box = tuple[int, int, int, int]
"""The left, top, right and bottom in pixels. Right and bottom are exclusive."""


class NotAScan(UnreadableFile):
    """A sound DICOM file that shows no ultrasound, such as a report or a scanned letter."""


class Header:
    """What is kept of a file's tags. Text that they lack is ""."""

    def __init__(self, dataset: Dataset) -> None:
        width, height = dataset.Columns, dataset.Rows
        left, top, right, bottom = _tissue_region(dataset) or (0, 0, width, height)
        self.has_stray_region = max(right / width, bottom / height) > _MOST_OVERHANG
        """Whether the tags give a region that lies far outside the image, which is ignored."""
        if self.has_stray_region:
            left, top, right, bottom = 0, 0, width, height
        right, bottom = min(right, width), min(bottom, height)
        self.region: Box = left, top, right, bottom
        """Around the scanner's 2-D tissue regions, or else the whole frame."""
        self.cuts_frame = (right - left) * (bottom - top) < _MOST_SHARE_OF_FRAME * width * height
        """Whether that region leaves out enough of the frame for a banner."""
        self.has_burned_in_text = _text(dataset, "BurnedInAnnotation").upper() == "YES"
        self.patient = tuple(_text(dataset, f"Patient{tag}") for tag in ("ID", "Name", "BirthDate"))
        self.study_uid = _text(dataset, "StudyInstanceUID")


class Dicom:
    """An `UnreadableFile` gives the reason alone, without the file's name."""

    def __init__(self, data: bytes) -> None:
        with unreadable_as("DICOM with a damaged header"):
            _check_inflated_size(data)
            self._dataset = dataset = dcmread(io.BytesIO(data), force=True)
            _check_is_scan(dataset)
            self.header = Header(dataset)
            self.frame_count = max(int(dataset.get("NumberOfFrames") or 1), 1)
            if not dataset.file_meta.get("TransferSyntaxUID"):
                is_little_endian = dataset.original_encoding[1]
                plain = uid.ExplicitVRLittleEndian if is_little_endian else uid.ExplicitVRBigEndian
                dataset.file_meta.TransferSyntaxUID = plain

    def frame(self, index: int = 0) -> np.ndarray:
        """Decode one whole frame, to uint8 (height, width), or (height, width, 3) in RGB."""
        dataset = self._dataset
        with unreadable_as("DICOM with damaged pixel data"):
            # This turns YBR into RGB.
            stored = pixels.pixel_array(dataset, index=index, decoding_plugin=_plugin(dataset))
            if dataset.PhotometricInterpretation == "PALETTE COLOR":
                return _palette(dataset, stored.dtype)[stored]
            if stored.ndim == 2:
                return _grey_levels(stored, dataset)
            return _to_bytes(stored, 0, 2**dataset.BitsStored - 1)


def is_dicom(head: bytes) -> bool:
    """Whether a file that starts with these bytes is DICOM, whatever it is called."""
    return head[128:132] == b"DICM" or bool(_BARE_START.match(head))


def _check_inflated_size(data: bytes) -> None:
    """pydicom inflates a deflated file whole, however large that is."""
    is_deflated = uid.DeflatedExplicitVRLittleEndian.encode() in data[:HEAD_BYTES]
    if is_deflated and data[128:132] == b"DICM":
        # The body follows the file's meta group, whose length is its first element.
        body = data[144 + int.from_bytes(data[140:144], "little") :]
        check_bytes(len(zlib.decompressobj(-zlib.MAX_WBITS).decompress(body, MAX_FILE_BYTES + 1)))


def _check_is_scan(dataset: Dataset) -> None:
    """A secondary capture with no region may be a letter or a screen, under any modality."""
    if "PixelData" not in dataset:
        # SOPInstanceUID follows SOPClassUID in the file, so it shows that the class is whole.
        is_other = "SOPInstanceUID" in dataset and "Image" not in dataset.SOPClassUID.name
        if "Rows" not in dataset and (is_other or "DirectoryRecordSequence" in dataset):
            raise NotAScan("DICOM that holds no image")
        raise UnreadableFile("DICOM without its pixel data, as after an interrupted copy")
    check_size(dataset.Columns, dataset.Rows)
    modality = _text(dataset, "Modality")
    if modality not in ("US", "OT", "SC", ""):
        raise NotAScan("DICOM that is not ultrasound")
    is_capture = _text(dataset, "SOPClassUID").startswith(uid.SecondaryCaptureImageStorage)
    is_converted = modality in ("OT", "SC") or _text(dataset, "ConversionType")
    if (is_capture or is_converted) and not _tissue_region(dataset):
        raise NotAScan("a secondary capture that shows no ultrasound region")


def _text(dataset: Dataset, keyword: str) -> str:
    return str(dataset.get(keyword) or "").strip()


def _tissue_region(dataset: Dataset) -> Box | None:
    regions = dataset.get("SequenceOfUltrasoundRegions") or ()
    planes = [each for each in regions if each.get("RegionSpatialFormat") == _TWO_DIMENSIONAL]
    tissue = [each for each in planes if each.get("RegionDataType") == _TISSUE] or planes
    left = min((each.RegionLocationMinX0 for each in tissue), default=0)
    top = min((each.RegionLocationMinY0 for each in tissue), default=0)
    last_x = max((each.RegionLocationMaxX1 for each in tissue), default=0)
    last_y = max((each.RegionLocationMaxY1 for each in tissue), default=0)
    return (left, top, last_x + 1, last_y + 1) if left < last_x and top < last_y else None


def _plugin(dataset: Dataset) -> str:
    """Lossy decoders differ in the last bit, so Pillow's is taken whichever others there are."""
    syntax = dataset.file_meta.TransferSyntaxUID
    name = syntax.name if syntax.keyword else "a private encoding"
    with unreadable_as(f"DICOM in {name}, which cannot be decoded; export it uncompressed"):
        plugins = set(pixels.get_decoder(syntax).available_plugins)
    if syntax == uid.JPEGExtended12Bit and dataset.BitsStored > 8:
        plugins.discard("pillow")
    if syntax.is_compressed and not plugins:
        raise UnreadableFile(f"DICOM in {name}; in sonoset's checkout, run: pip install '.[dicom]'")
    return "pillow" if "pillow" in plugins else ""


def _palette(dataset: Dataset, dtype: np.dtype) -> np.ndarray:
    colors = pixels.apply_color_lut(np.arange(2**dataset.BitsStored, dtype=dtype), dataset)[:, :3]
    # Entries are 8-bit or 16-bit, and some scanners put the first in a table declared the second.
    return (colors >> 8 if colors.max() > 255 else colors).astype(np.uint8)


def _grey_levels(stored: np.ndarray, dataset: Dataset) -> np.ndarray:
    """Apply the file's rescaling, and then its first window or table, or else its full range."""
    values = pixels.apply_modality_lut(stored, dataset)
    centre, width = dataset.get("WindowCenter"), dataset.get("WindowWidth")
    if tables := dataset.get("VOILUTSequence"):
        shown = pixels.apply_voi(np.rint(values).astype(np.int32), dataset)
        grey = _to_bytes(shown, 0, 2 ** tables[0].LUTDescriptor[2] - 1)
    elif centre is not None and width is not None and np.ravel(width)[0] > 1:
        ends = pixels.apply_windowing(np.array([-np.inf, np.inf]), dataset)
        grey = _to_bytes(pixels.apply_windowing(values, dataset), *ends)
    else:
        lowest = -(2 ** (dataset.BitsStored - 1)) if dataset.PixelRepresentation else 0
        ends = np.array([lowest, lowest + 2**dataset.BitsStored - 1])
        grey = _to_bytes(values, *sorted(pixels.apply_modality_lut(ends, dataset)))
        if dataset.BitsStored > 8 and np.ptp(stored) and np.ptp(grey) <= DIMMEST_DEEP_PEAK:
            # Stretching each image to its own brightest pixel would scale each differently.
            raise UnreadableFile("DICOM that uses few of its grey levels, and gives no window")
    return 255 - grey if dataset.PhotometricInterpretation == "MONOCHROME1" else grey


def _to_bytes(values: np.ndarray, black: float, white: float) -> np.ndarray:
    if values.dtype == np.uint8 and (black, white) == (0, 255):
        return values
    scaled = (values.astype(np.float64) - black) * (255 / (float(white) - float(black)))
    return np.rint(np.clip(scaled, 0, 255)).astype(np.uint8)
