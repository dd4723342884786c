import io
import pickle
import warnings
from pathlib import Path

import numpy as np
import pydicom
import pytest
from PIL import Image
from pydicom import uid

from sonoset.generators.readers import zips
from sonoset.generators.readers.dicom import Dicom, NotAScan, is_dicom
from sonoset.schemas.errors import UnreadableFile
from support.dicom import dicom_bytes, dicom_dataset, file_bytes, jpeg_dicom_bytes
from support.needs import need

GREY = np.arange(256, dtype=np.uint8).repeat(3).reshape(24, 32)
COLOUR = np.dstack([GREY, 255 - GREY, np.full_like(GREY, 90)])
DEEP = GREY.astype(np.uint16)
PYDICOM_FILES = Path(pydicom.__file__).parent / "data" / "test_files"


def shown(data, index=0):
    frame = Dicom(data).frame(index)
    assert frame.dtype == np.uint8
    return frame.astype(int)


@pytest.mark.parametrize(
    ("stored", "options"),
    [
        (GREY, {}),
        (GREY, {"WindowCenter": 128, "WindowWidth": 256}),
        (GREY, {"WindowCenter": 0, "WindowWidth": 0}),
        (255 - GREY, {"photometric": "MONOCHROME1"}),
        (DEEP * 257, {}),
        (np.rint(GREY * (4095 / 255)).astype(np.uint16), {"bits": 12}),
        (DEEP + 1000, {"WindowCenter": [1128, 5], "WindowWidth": [256, 10]}),
        (1255 - DEEP, {"photometric": "MONOCHROME1", "WindowCenter": 1128, "WindowWidth": 256}),
        (
            DEEP.astype(np.int16) * 2 - 300,
            {"RescaleSlope": 0.5, "RescaleIntercept": 150, "WindowCenter": 128, "WindowWidth": 256},
        ),
    ],
)
def test_grey_is_shown_as_its_header_says(stored, options):
    np.testing.assert_array_equal(shown(dicom_bytes(stored, **options)), GREY)


def test_a_table_of_grey_levels_is_applied():
    table = pydicom.Dataset()
    table.add_new("LUTDescriptor", "US", [256, 1000, 16])
    table.add_new("LUTData", "US", [257 * level for level in range(256)])
    np.testing.assert_array_equal(shown(dicom_bytes(DEEP + 1000, VOILUTSequence=[table])), GREY)


@pytest.mark.parametrize("step", [257, 256, 1], ids=["full", "high byte", "low byte"])
def test_a_palette_gives_its_colours(step):
    tags, levels = {}, np.arange(256)
    for name, values in {"Red": levels, "Green": 255 - levels, "Blue": np.full(256, 90)}.items():
        tags[f"{name}PaletteColorLookupTableDescriptor"] = [256, 0, 16]
        tags[f"{name}PaletteColorLookupTableData"] = (values * step).astype("<u2").tobytes()
    np.testing.assert_array_equal(shown(dicom_bytes(GREY, "PALETTE COLOR", **tags)), COLOUR)


def test_colour_comes_back_as_rgb():
    np.testing.assert_array_equal(shown(dicom_bytes(COLOUR, "RGB")), COLOUR)
    np.testing.assert_array_equal(shown(dicom_bytes(COLOUR * np.uint16(257), "RGB")), COLOUR)
    ybr = np.asarray(Image.fromarray(COLOUR).convert("YCbCr"))
    np.testing.assert_allclose(shown(dicom_bytes(ybr, "YBR_FULL")), COLOUR, atol=3)


def test_each_frame_of_a_clip_is_its_own():
    plain, compressed = dicom_bytes(np.stack([GREY, ~GREY])), jpeg_dicom_bytes([COLOUR, ~COLOUR])
    assert Dicom(plain).frame_count == Dicom(compressed).frame_count == 2
    np.testing.assert_array_equal(shown(plain, 1), ~GREY)
    np.testing.assert_allclose(shown(compressed, 0), COLOUR, atol=5)
    np.testing.assert_allclose(shown(compressed, 1), ~COLOUR, atol=5)


@pytest.mark.parametrize(
    "name", ["implicit", "bigendian", "RLE", "jp2klossless", "jpeg_ls_lossless"]
)
def test_lossless_encodings_from_other_programs_agree(name):
    need("libjpeg")
    files = [(PYDICOM_FILES / f"MR_small{each}.dcm").read_bytes() for each in ("", f"_{name}")]
    # These are of the modality MR, which is left out. The value follows its length.
    plain, other = (
        data.replace(b"\0MR", b"\0US", 1).replace(b"\2MR", b"\2US", 1) for data in files
    )
    np.testing.assert_array_equal(shown(other), shown(plain))


@pytest.mark.parametrize("implicit_vr", [False, True])
def test_a_file_without_a_preamble_is_read(implicit_vr):
    dataset, file = dicom_dataset(GREY), io.BytesIO()
    del dataset.file_meta
    dataset.save_as(file, implicit_vr=implicit_vr)
    np.testing.assert_array_equal(shown(file.getvalue()), GREY)


def test_other_files_are_not_taken_for_dicom():
    others = [b"", bytes(512), b"\x89PNG\r\n\x1a\n", b"II*\0\x08\0\0\0", b"\0\0\0\x01Bud1"]
    assert not any(map(is_dicom, others))


@pytest.mark.parametrize(
    ("regions", "box"),
    [
        ([], (0, 0, 32, 24)),
        ([(2, 3, 20, 15), (5, 5, 30, 9, 2), (0, 16, 31, 23, 3)], (2, 3, 21, 16)),
        ([(2, 3, 14, 15), (16, 4, 32, 24)], (2, 3, 32, 24)),
        ([(0, 0, 0, 0)], (0, 0, 32, 24)),
        ([(40, 30, 90, 80)], (0, 0, 32, 24)),
    ],
)
def test_the_region_is_the_tissue_alone(regions, box):
    assert Dicom(dicom_bytes(GREY, regions=regions)).header.region == box


def test_only_the_patient_is_kept_and_is_never_shown():
    tags = {"PatientID": "Z11 ", "PatientName": "Roe^Jane", "InstitutionName": "Hilltop"}
    image = Dicom(dicom_bytes(GREY, **tags)).header
    assert image.patient == ("Z11", "Roe^Jane", "")
    assert "Z11" not in repr(image)
    assert "Roe" not in repr(image)
    assert b"Hilltop" not in pickle.dumps(image)


def test_a_report_is_no_image_and_a_cut_image_is_no_report():
    for name in ("test-SR.dcm", "dicomdirtests/DICOMDIR"):
        with pytest.raises(NotAScan):
            Dicom((PYDICOM_FILES / name).read_bytes())
    for data in (dicom_bytes(GREY), jpeg_dicom_bytes([COLOUR])):
        for length in range(132, len(data) - 40, 11):
            with warnings.catch_warnings(action="error"), pytest.raises(UnreadableFile) as caught:
                shown(data[:length])
            assert not isinstance(caught.value, NotAScan), length


def test_what_cannot_be_decoded_says_why(monkeypatch):
    with pytest.raises(UnreadableFile, match=r"MPEG-4.*export it uncompressed"):
        shown(jpeg_dicom_bytes([COLOUR], uid.MPEG4HP41))
    monkeypatch.setattr(pydicom.pixels.get_decoder(uid.JPEGLosslessSV1), "_available", {})
    with pytest.raises(UnreadableFile, match=r"JPEG Lossless.*pip install"):
        shown(jpeg_dicom_bytes([COLOUR], uid.JPEGLosslessSV1))
    with pytest.raises(UnreadableFile, match="gives no window"):
        shown(dicom_bytes(DEEP))


def test_sizes_past_the_limits_are_refused(monkeypatch):
    with pytest.raises(UnreadableFile, match="pixels"):
        Dicom(dicom_bytes(GREY, Rows=60_000, Columns=60_000))
    deflated = dicom_dataset(GREY)
    deflated.file_meta.TransferSyntaxUID = uid.DeflatedExplicitVRLittleEndian
    np.testing.assert_array_equal(shown(file_bytes(deflated)), GREY)
    monkeypatch.setattr(zips, "MAX_FILE_BYTES", GREY.size)
    with pytest.raises(UnreadableFile, match="larger than"):
        Dicom(file_bytes(deflated))
