import io

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from sonoset.generators.readers.pictures import (
    IMAGE_SUFFIXES,
    decode_picture,
    exif_orientation,
    picture_size,
)
from sonoset.schemas.errors import UnreadableFile
from support.photos import picture

SEEN = picture(1)
GREY = np.asarray(SEEN.convert("L"))
# How a camera stores an upright scene under each EXIF orientation.
STORED = {
    1: lambda a: a,
    2: np.fliplr,
    3: lambda a: np.rot90(a, 2),
    4: np.flipud,
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, 1),
    7: lambda a: np.rot90(a, 2).swapaxes(0, 1),
    8: lambda a: np.rot90(a, -1),
}


def encoded(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def difference(image, expected):
    return np.abs(np.asarray(image, float) - np.asarray(expected, float)).mean()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_orientation_is_honoured(kind, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    data = encoded(Image.fromarray(STORED[orientation](np.asarray(SEEN))), kind, exif=exif)
    assert picture_size(data) == SEEN.size
    assert difference(decode_picture(data), SEEN) < 7


@pytest.mark.parametrize("form", ["eXIf", "raw profile", "xmp"])
def test_a_pngs_orientation_may_follow_its_pixels(form):
    exif, chunk = Image.Exif(), io.BytesIO()
    exif[274] = 6
    name, content = {
        "eXIf": (b"eXIf", exif.tobytes()[6:]),
        "raw profile": (b"tEXt", b"Raw profile type exif\0\n\n\n" + exif.tobytes().hex().encode()),
        "xmp": (b"iTXt", b'XML:com.adobe.xmp\0\0\0\0\0tiff:Orientation="6"'),
    }[form]
    PngImagePlugin.putchunk(chunk, name, content)
    plain = encoded(Image.fromarray(STORED[6](np.asarray(SEEN))), "PNG")
    data = plain[:-12] + chunk.getvalue() + plain[-12:]
    assert (exif_orientation(plain), exif_orientation(data)) == (1, 6)
    assert picture_size(data) == decode_picture(data).size == SEEN.size


@pytest.mark.parametrize(
    ("image", "kind", "expected"),
    [
        (SEEN.convert("CMYK"), "JPEG", SEEN),
        (SEEN.convert("CMYK"), "TIFF", SEEN),
        (SEEN.quantize(), "PNG", SEEN.quantize().convert("RGB")),
        (Image.fromarray(GREY.astype(np.uint16) * 257), "PNG", GREY),
        (Image.fromarray(GREY.astype(">u2") * 257), "TIFF", GREY),
        (Image.fromarray(GREY / np.float32(255)), "TIFF", GREY),
        (Image.fromarray(GREY > 128), "PNG", (GREY > 128) * 255),
    ],
)
def test_other_encodings_give_the_picture_that_is_seen(image, kind, expected):
    assert difference(decode_picture(encoded(image, kind)), expected) < 4


def test_what_is_transparent_is_white_whatever_lies_under_it():
    hidden = SEEN.copy()
    hidden.putalpha(Image.fromarray((GREY > 128).astype(np.uint8) * 255))
    expected = np.where((GREY > 128)[..., None], np.asarray(SEEN), 255)
    assert difference(decode_picture(encoded(hidden, "PNG")), expected) == 0


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_a_truncated_file_is_refused(kind):
    data = encoded(SEEN, kind)
    with pytest.raises(UnreadableFile):
        decode_picture(data[: len(data) // 2])


@pytest.mark.parametrize("side", [9000, 20000])
def test_a_decompression_bomb_is_refused_from_its_header(side):
    with pytest.raises(UnreadableFile, match="pixels"):
        decode_picture(f"P5 {side} {side} 255\n".encode())


def test_every_real_encoding_decodes(real_data):
    files = [p for p in (real_data / "image-formats").rglob("*") if p.suffix in IMAGE_SUFFIXES]
    others = [p.name for p in (real_data / "image-formats").rglob("*.*") if p not in files]
    assert not others
    for path in files:
        assert decode_picture(path.read_bytes()).size == picture_size(path.read_bytes()), path


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("pillow/hopper.Lab.tif", "pillow/hopper.png"),
        ("pillow/hopper_16bit.pgm", "pillow/hopper_gray.jpg"),
        ("pillow/pil123p.png", "pillow/pil123rgba.png"),
        *(
            (f"exif-orientation/Landscape_{n}.jpg", "exif-orientation/Landscape_1.jpg")
            for n in (5, 7)
        ),
    ],
)
def test_real_encodings_agree_with_a_plain_one(real_data, name, reference):
    first, second = (
        decode_picture((real_data / "image-formats" / each).read_bytes())
        for each in (name, reference)
    )
    assert difference(first, second) < 8
