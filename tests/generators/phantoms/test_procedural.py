import numpy as np
import pytest
from scipy import ndimage
from skimage import measure

from sonoset.generators.phantoms.procedural import Breast
from sonoset.generators.phantoms.section import enclosing_circle
from sonoset.schemas.synthetic import Synthetic
from sonoset.schemas.tissues import DRAWN_TISSUES, TISSUE_TABLES


def breast_of(seed, **settings):
    return Breast(np.random.default_rng(seed), Synthetic(**settings))


def volumes(breast, planes=10, pixel_mm=1.5):
    depths = (np.arange(planes) + 0.5) / planes * breast.dome.length_mm
    sections = [breast.section(depth, pixel_mm) for depth in depths]
    return {name: sum(each[name].sum() for each in sections) for name in sections[0]}


@pytest.mark.parametrize("seed", range(12))
def test_a_section_is_whole_centred_and_closed_by_skin(seed):
    breast = breast_of(seed)
    depth = breast.draw_depth_mm(np.random.default_rng(seed))
    diameter = breast.dome.diameter_mm(depth)
    pixel_mm = 0.4 if seed % 2 else diameter / 103
    shares = breast.section(depth, pixel_mm)
    tissue = sum(shares.values())
    assert all(each.dtype == np.float32 and each.min() >= 0 for each in shares.values())
    assert all(set(shares) <= {*TISSUE_TABLES[x], *DRAWN_TISSUES[x]} for x in TISSUE_TABLES)
    assert tissue.max() < 1 + 1e-5
    assert tissue[ndimage.binary_erosion(tissue > 0.5, iterations=3)].min() > 1 - 1e-5
    assert shares["skin"][(tissue > 0.3) & (tissue < 0.7)].min() > 0.2

    middle = (len(tissue) - 1) / 2
    assert np.hypot(*(np.argwhere(tissue) - middle).T).max() < diameter / 2 / pixel_mm + 2
    y, x, radius = enclosing_circle(tissue > 0.5, (pixel_mm, pixel_mm))
    assert radius == pytest.approx(diameter / 2, abs=1.5)
    assert np.hypot(y - middle * pixel_mm, x - middle * pixel_mm) < 0.06 * diameter


def test_the_seed_alone_decides_a_breast():
    first, again, other = (breast_of(seed) for seed in (3, 3, 4))
    again.section(10, 2)
    one, two, three = (each.section(np.float64(30), 1, size=170) for each in (first, again, other))
    assert all(np.array_equal(one[name], two[name]) for name in one)
    assert all(each.any() and not np.array_equal(each, three[name]) for name, each in one.items())


def test_neighbouring_planes_are_alike_and_distant_ones_are_not():
    breast = breast_of(1, class_shares={"heterogeneous": 1}, width_mm=(130, 130))
    here, near, far = (breast.section(depth, 0.8, size=170) for depth in (40, 40.2, 60))
    for name in here:
        change, unrelated = (np.abs(each[name] - here[name]).sum() for each in (near, far))
        assert change < 0.4 * unrelated, name


def test_a_coarse_pixel_holds_the_mean_of_the_fine_ones_in_it():
    breast = breast_of(2, class_shares={"scattered": 1}, width_mm=(110, 110))
    fine, coarse = breast.section(40, 0.25, size=480), breast.section(40, 1, size=120)
    for name in ("skin", "fat", "fibroglandular", "ligament"):
        means = measure.block_reduce(fine[name], 4, np.mean)
        assert coarse[name].sum() == pytest.approx(means.sum(), rel=0.05), name
        assert np.corrcoef(coarse[name].ravel(), means.ravel())[0, 1] > 0.9, name


@pytest.mark.parametrize(
    ("density_class", "fat_share"),
    {"fatty": 0.95, "scattered": 0.85, "heterogeneous": 0.66, "dense": 0.40}.items(),
)
def test_each_class_has_the_fat_of_victres_configuration(density_class, fat_share):
    breasts = [breast_of(seed, class_shares={density_class: 1}) for seed in range(12)]
    assert {each.density_class for each in breasts} == {density_class}
    shares = [own["fat"] / (sum(own.values()) - own["skin"]) for own in map(volumes, breasts)]
    assert np.mean(shares) == pytest.approx(fat_share, abs=0.035)


def test_the_skin_has_its_measured_thickness_and_outlines_are_not_circles():
    thicknesses, elongations = [], []
    for breast in map(breast_of, range(30)):
        shares = breast.section(breast.dome.length_mm, 0.8)
        (region,) = measure.regionprops(measure.label(sum(shares.values()) > 0.5))
        thicknesses.append(0.8 * shares["skin"].sum() / region.perimeter_crofton)
        elongations.append(region.axis_major_length / region.axis_minor_length)
    assert np.mean(thicknesses) == pytest.approx(1.44, abs=0.12)
    assert np.std(thicknesses) == pytest.approx(0.25, abs=0.08)
    assert 1.2 < np.median(elongations) < 1.6


def test_classes_and_widths_follow_the_settings():
    settings = {"class_shares": {"dense": 1, "fatty": 3}, "width_mm": (80, 90)}
    breasts = [breast_of(seed, **settings) for seed in range(200)]
    classes = [each.density_class for each in breasts]
    assert set(classes) == {"fatty", "dense"}
    assert classes.count("dense") == pytest.approx(50, abs=18)
    widths = [each.dome.width_mm for each in breasts]
    assert 80 <= min(widths) < 81
    assert 89 < max(widths) <= 90


@pytest.mark.parametrize("width_mm", [40, 250])
def test_planes_reach_from_the_tip_to_the_chest_and_no_further(width_mm):
    breast = breast_of(0, width_mm=(width_mm, width_mm))
    tip, chest = (breast.section(depth, 1.25) for depth in (0, breast.dome.length_mm))
    assert sum(tip.values()).sum() < 10
    assert sum(chest.values())[len(chest["fat"]) // 2].max() == pytest.approx(1)
    for depth in (-1, breast.dome.length_mm + 1):
        with pytest.raises(ValueError, match="depth"):
            breast.section(depth, 1.25)
