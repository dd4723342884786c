from collections import Counter

import numpy as np
import pytest
from skimage import measure

from sonoset.generators.phantoms.lesions import draw_lesion
from sonoset.schemas.synthetic import Lesions
from sonoset.schemas.tissues import DRAWN_TISSUES, TISSUE_TABLES

DISC = np.hypot(*(np.mgrid[:120, :120] - 59.5)) < 58


def lesions(count, allowed=DISC, pixel_mm=0.5, gland=0, **settings):
    own = Lesions(**settings)
    return [
        draw_lesion(np.random.default_rng(n), own, allowed, pixel_mm, gland) for n in range(count)
    ]


def region(lesion):
    return measure.regionprops(np.uint8(lesion.share >= 0.5))[0]


def test_the_shares_are_followed():
    drawn = lesions(200, DISC[::3, ::3], 1.5, type_shares={"cyst": 1, "irregular": 3})
    counts = Counter(each and each.type for each in drawn)
    assert dict(counts) == pytest.approx({"cyst": 50, "irregular": 150}, abs=20)


@pytest.mark.parametrize(
    ("lesion_type", "least", "most"),
    [("cyst", 0.95, 1), ("smooth", 0.94, 1), ("irregular", 0.82, 0.93), ("spiculated", 0.3, 0.7)],
)
def test_each_type_has_its_margin_and_a_known_tissue(lesion_type, least, most):
    drawn = lesions(20, type_shares={lesion_type: 1}, diameter_mm=(20, 20))
    assert least < np.median([region(each).solidity for each in drawn]) < most
    assert all(drawn[0].tissue in TISSUE_TABLES[x] | DRAWN_TISSUES[x] for x in TISSUE_TABLES)


@pytest.mark.parametrize("pixel_mm", [0.3, 1.2])
def test_the_size_is_true_and_the_edge_is_mixed(pixel_mm):
    for each in lesions(10, pixel_mm=pixel_mm, type_shares={"cyst": 1}, diameter_mm=(18, 18)):
        assert region(each).axis_major_length * pixel_mm == pytest.approx(18, rel=0.07)
        assert (each.share.dtype, each.share.max()) == (np.float32, 1)
        assert len(np.unique(each.share)) > 8


def test_a_lesion_stays_where_it_is_allowed_and_shrinks_to_fit():
    strip = np.zeros((21, 90), bool)
    strip[:, 30:] = True
    for each in lesions(30, strip, diameter_mm=(8, 60)):
        assert not each.share[~strip].any()
    for each in lesions(30, strip, diameter_mm=(8, 60), type_shares={"cyst": 1}):
        assert 7.4 < region(each).axis_major_length * 0.5 < 10.6


def test_there_is_none_where_none_fits_or_none_would_show():
    assert lesions(5, np.ones((9, 90), bool)) == [None] * 5
    assert lesions(5, np.zeros_like(DISC)) == [None] * 5
    assert lesions(5, pixel_mm=3, diameter_mm=(1, 1)) == [None] * 5


def test_lesions_favour_the_gland():
    gland = np.zeros(DISC.shape, np.float32)
    gland[:, :50] = 1
    columns = np.array([region(each).centroid[1] for each in lesions(60, gland=gland)])
    assert (columns < 53).mean() > 0.85
