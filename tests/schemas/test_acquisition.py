import numpy as np
import pytest

from sonoset.schemas import Acquisition


def test_ring20_is_the_papers():
    ring = Acquisition.preset("ring20")
    assert (ring.map_shape, ring.signal_shape) == ((128, 128), (1, 64, 64))
    assert ring.wavelength_m == pytest.approx(16 * ring.spacing_m)
    assert ring == Acquisition()


def test_ring220_is_clinical():
    ring = Acquisition.preset("ring220")
    assert ring.signal_shape == (8, 256, 256)
    assert ring.frequencies_hz[::7] == (300e3, 650e3)


def test_elements_turn_from_x_towards_y():
    positions = Acquisition().element_positions_m()
    np.testing.assert_allclose(
        positions[[0, 16, 32]], [[0.01, 0], [0, 0.01], [-0.01, 0]], atol=1e-15
    )


@pytest.mark.parametrize("grid_size", [127, 128])
def test_the_ring_is_centred_on_the_grid(grid_size):
    ring = Acquisition(grid_size=grid_size)
    mask, nodes = ring.ring_mask(), ring.node_coordinates_m()
    np.testing.assert_array_equal(nodes, -nodes[::-1])
    np.testing.assert_array_equal(mask, np.rot90(mask))
    assert mask.sum() * ring.spacing_m**2 == pytest.approx(np.pi * 0.01**2, rel=0.005)


def test_the_grid_grows_with_the_ring():
    assert Acquisition.preset("ring20", ring_diameter_m=0.03).grid_size == 180


def test_it_survives_json():
    ring = Acquisition.preset("ring220", frequencies_hz=4e5, water_speed_m_s=1480.3)
    assert Acquisition.model_validate_json(ring.model_dump_json()) == ring


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"preset": "ring21"}, "ring20, ring220"),
        ({"ring_diameter_m": 20}, "in metres"),
        ({"spacing_m": 0}, "above zero"),
        ({"spacing_m": float("nan")}, "above zero"),
        ({"spacing_m": 1e-320, "grid_size": 128}, "cannot hold the ring"),
        ({"grid_size": 110}, "at least 116"),
        ({"grid_size": 10**6}, "4096"),
        ({"element_count": 1}, "element_count"),
        ({"frequencies_hz": ()}, "frequencies_hz"),
        ({"frequencies_hz": (5e5, float("inf"))}, "finite"),
        ({"water_attenuation_db_cm_mhz": -1}, "water_attenuation"),
        ({"frequency": 5e5}, "frequency"),
    ],
)
def test_an_impossible_geometry_is_refused(fields, cause):
    with pytest.raises(ValueError, match=cause):
        Acquisition(**fields)
