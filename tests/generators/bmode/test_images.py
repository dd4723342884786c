import io

import numpy as np
import pytest
from PIL import Image

from sonoset.generators.bmode.images import decode_mask

LESION = np.hypot(*np.mgrid[-20:20, -24:24]) < 11


def painted(inside, outside, dtype=np.uint8):
    return np.array([outside, inside], dtype)[LESION.astype(int)]


@pytest.mark.parametrize(
    ("pixels", "file_format"),
    [
        (LESION, "PNG"),
        (painted(1, 0), "PNG"),
        (painted(1, 0, np.uint16), "TIFF"),
        (painted(255, 0), "JPEG"),
        (painted((128, 0, 0), (0, 0, 0)), "JPEG"),
        (painted((0, 0, 1), (0, 0, 0)), "BMP"),
        (painted((255, 255, 255, 255), (0, 0, 0, 255)), "PNG"),
        (painted((255, 0, 0, 128), (255, 255, 255, 0)), "PNG"),
        (painted((0, 0, 0, 255), (0, 0, 0, 0)), "PNG"),
    ],
)
def test_a_mask_is_the_same_in_any_encoding(pixels, file_format):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, file_format, quality=95, subsampling=0)
    np.testing.assert_array_equal(decode_mask(buffer.getvalue()), LESION)
