import numpy as np
import pytest
from skimage.filters.rank import entropy as rank_entropy

from sonoset.generators.bmode import local_entropy
from sonoset.schemas import InputError


@pytest.mark.parametrize("window", [3, 9, 15, 25, 31, 101])
@pytest.mark.parametrize("shape", [(60, 83), (7, 40), (40, 3), (1, 1)])
def test_it_matches_scikit_image_borders_included(window, shape):
    image = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
    image[: shape[0] // 2, : shape[1] // 2] = 255
    expected = rank_entropy(image, np.ones((window, window), bool))
    np.testing.assert_allclose(local_entropy(image, window), expected, rtol=0, atol=1e-9)


def test_it_counts_bits():
    nine_levels = np.tile(np.arange(9, dtype=np.uint8).reshape(3, 3), (4, 4))
    np.testing.assert_allclose(local_entropy(nine_levels, 3)[1:-1, 1:-1], np.log2(9))
    assert not local_entropy(np.full((30, 3000), 9, np.uint8)).any()


@pytest.mark.parametrize(
    ("image", "window"),
    [(np.zeros((4, 4)), 3), (np.zeros((4, 4, 3), np.uint8), 3), (np.zeros((4, 4), np.uint8), 4)],
)
def test_what_has_no_histogram_or_centre_is_refused(image, window):
    with pytest.raises(InputError):
        local_entropy(image, window)
