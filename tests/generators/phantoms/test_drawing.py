import numpy as np
import pytest
from scipy import ndimage, optimize

from sonoset.generators.phantoms.drawing import SectionOnGrid
from sonoset.generators.phantoms.section import Section, enclosing_circle
from sonoset.schemas import Acquisition, PhantomsRecipe

RECIPE = PhantomsRecipe()
VALUES = np.array([0, 1, 5], dtype=np.float32)


def place(codes, pixel_size=(1, 1), recipe=RECIPE, **pose):
    return SectionOnGrid(Section(0, codes, pixel_size), recipe, **pose)


@pytest.mark.parametrize("seed", range(30))
def test_the_circle_is_the_smallest(seed):
    rng = np.random.default_rng(seed)
    mask = rng.random(rng.integers(1, 12, 2)) < rng.uniform(0, 1.2)
    mask[0, 0] = True
    size = (1, rng.choice([1, 0.7]))
    points = np.argwhere(mask) * size
    *centre, radius = enclosing_circle(mask, size)
    distances = np.linalg.norm(points - centre, axis=1)
    assert distances.max() == pytest.approx(radius)
    # A circle is smallest exactly when its centre is a convex mixture of the points on it.
    on_circle = np.vstack([(points - centre).T, np.ones(len(points))])[:, distances > radius - 1e-6]
    assert optimize.nnls(on_circle, [0, 0, 1])[1] < 1e-6


def test_it_is_bilinear_in_the_values():
    codes = np.random.default_rng(0).integers(1, 3, (50, 30), dtype=np.uint8)
    placed = place(codes, (1, 1.5))
    offsets = (np.arange(128) - 63.5) * placed.node_spacing
    at = np.meshgrid(24.5 + offsets, 14.5 + offsets / 1.5, indexing="ij")
    expected = ndimage.map_coordinates(VALUES[codes], at, order=1, mode="grid-constant")
    np.testing.assert_allclose(placed.draw(VALUES), expected, atol=1e-4)


def test_flips_and_turns_are_as_the_columns_say():
    codes = np.random.default_rng(0).integers(0, 3, (300, 250), dtype=np.uint8)
    posed = place(codes, flipped=True, turn_deg=90).draw(VALUES)
    np.testing.assert_allclose(posed, np.rot90(place(codes).draw(VALUES)[:, ::-1]), atol=1e-4)


@pytest.mark.parametrize("shape", [(40, 40), (100, 61), (333, 701)])
@pytest.mark.parametrize("rotation_deg", [0, 45, 200.5])
def test_even_a_rectangle_keeps_its_corners(shape, rotation_deg):
    placed = place(np.ones(shape, dtype=np.uint8), turn_deg=rotation_deg)
    drawn = placed.draw(VALUES)
    assert not drawn[~RECIPE.acquisition.ring_mask()].any()
    assert drawn.sum() * placed.node_spacing**2 == pytest.approx(np.prod(shape), rel=0.01)
    assert np.linalg.norm(np.argwhere(drawn) - 63.5, axis=1).max() > 0.95 * 10 / 0.1875


def test_thin_skin_does_not_fall_between_the_nodes():
    radius = np.hypot(*np.ogrid[-350:351, -350:351])
    drawn = place(((radius > 346) & (radius <= 350)).astype(np.uint8)).draw(VALUES)
    assert ndimage.binary_fill_holes(drawn > 0.1)[64, 64]


def test_a_clinical_ring_keeps_the_true_size():
    recipe = PhantomsRecipe(acquisition=Acquisition.preset("ring220"))
    drawn = place(np.ones((100, 40), dtype=np.uint8), (1, 2), recipe).draw(VALUES)
    assert drawn[:, 285].sum() * 0.4 == pytest.approx(100, abs=0.2)
    assert drawn[285].sum() * 0.4 == pytest.approx(80, abs=0.2)
