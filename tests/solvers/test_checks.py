import numpy as np
import pytest

from sonoset.schemas import Acquisition, InputError
from sonoset.solvers import (
    check_resolution,
    simulate,
    simulate_wavefields,
)
from support.geometry import SMALL_RING


def with_one_node(value, elsewhere=1500.0):
    values = np.full(SMALL_RING.map_shape, elsewhere)
    values[20, 7] = value
    return values


@pytest.mark.parametrize(
    ("sound_speed", "cause"),
    [
        (with_one_node(np.nan), r"NaN or infinity, first at \[20, 7\]"),
        (with_one_node(np.inf), "NaN or infinity"),
        (with_one_node(0), "above zero"),
        (with_one_node(-1500), "above zero"),
        (with_one_node(1.5), "too coarse.*m/s"),
        (np.full((44, 45), 1500), r"shape \(44, 45\)"),
        (np.full((1, 44, 44), 1500), "shape"),
        (np.full((44, 44), 1500 + 1j), "real numbers"),
        (None, "real numbers"),
    ],
)
def test_a_bad_map_is_refused(sound_speed, cause):
    with pytest.raises(InputError, match=cause):
        simulate(sound_speed, SMALL_RING)


@pytest.mark.parametrize(
    ("attenuation", "cause"),
    [
        (with_one_node(np.nan, 0.0), "attenuation map holds NaN"),
        (with_one_node(-0.1, 0.0), "zero or more"),
        (with_one_node(1500, 0.0), "too coarse for an attenuation"),
        (0.5, "attenuation map has shape"),
    ],
)
def test_bad_attenuation_is_refused(attenuation, cause):
    with pytest.raises(InputError, match=cause):
        simulate(SMALL_RING.water_map(), SMALL_RING, attenuation=attenuation)


@pytest.mark.parametrize(
    ("maps", "cause"),
    [
        ({"density": with_one_node(1.12, 1.0)}, "100 to 20000, in kg/m³"),
        ({"density": with_one_node(np.nan, 1e3)}, "density map holds NaN"),
        ({"rho": with_one_node(1e3, 1e3)}, "unknown property 'rho'"),
    ],
)
def test_bad_density_is_refused(maps, cause):
    with pytest.raises(InputError, match=cause):
        simulate(SMALL_RING.water_map(), SMALL_RING, **maps)


def test_a_maps_type_and_layout_do_not_matter():
    speed = with_one_node(1600)
    expected = simulate(speed, SMALL_RING)
    for same in (speed.astype(np.int16), speed.astype(">f4"), speed.tolist(), speed.copy("F")):
        np.testing.assert_array_equal(simulate(same, SMALL_RING), expected)


@pytest.mark.parametrize(
    ("preset", "changes", "cause"),
    [
        ("ring20", {"frequencies_hz": (500e3, 1e6)}, "drift"),
        ("ring20", {"frequencies_hz": (500,)}, "in hertz"),
        ("ring220", {"stencil": "fourth-order"}, 'drift by 4.7 rad.*"compact"'),
        ("ring220", {"frequencies_hz": (1e6,)}, "wavelength spans"),
    ],
)
def test_a_grid_that_does_not_suit_the_frequency_is_refused(preset, changes, cause):
    check_resolution(Acquisition.preset(preset), 1382)
    with pytest.raises(InputError, match=cause):
        check_resolution(Acquisition.preset(preset, **changes), 1500)


@pytest.mark.parametrize("sources", [[], [16], [-1], [0.5], 3])
def test_sources_must_be_elements(sources):
    with pytest.raises(InputError, match="from 0 to 15"):
        simulate_wavefields(SMALL_RING.water_map(), SMALL_RING, sources=sources)
