"""The engines against exact solutions: in complex value, and with no fitted scale."""

import numpy as np
import pytest

from sonoset.schemas import Acquisition, InputError
from sonoset.solvers import Disc, hankel_field, relative_error, simulate, simulate_wavefields
from support.solving import difference

RING20 = Acquisition.preset("ring20")
ODD_RING = Acquisition(
    ring_diameter_m=0.013,
    element_count=50,
    frequencies_hz=(250e3, 430e3),
    spacing_m=0.2e-3,
    grid_size=81,
    water_speed_m_s=1480.3,
)
LOSSY_RING = Acquisition(
    ring_diameter_m=0.012,
    element_count=20,
    frequencies_hz=(300e3, 500e3),
    water_attenuation_db_cm_mhz=4.1,
    attenuation_power=1.5,
)
CLINICAL_GRID = Acquisition.preset(
    "ring220", ring_diameter_m=0.06, element_count=32, frequencies_hz=(650e3,)
)
OFF_CENTRE = Disc(2.5e-3, 1600.0, centre_m=(2e-3, -1e-3))


def scattered(maps, acquisition, engine):
    speed, attenuation = maps
    total = simulate(speed, acquisition, engine, attenuation=attenuation)
    return total - simulate(acquisition.water_map(), acquisition, engine)


def worst_error(signals, exact):
    return max(map(relative_error, signals, exact))


@pytest.mark.parametrize("acquisition", [RING20, ODD_RING, LOSSY_RING, CLINICAL_GRID])
def test_water_gives_the_hankel_function(acquisition, engine):
    signals = simulate(acquisition.water_map(), acquisition, engine)
    assert signals.shape == acquisition.signal_shape
    assert signals.dtype == np.complex128
    assert worst_error(signals, hankel_field(acquisition)) < 0.005


@pytest.mark.parametrize(
    ("acquisition", "disc"),
    [
        (RING20, Disc(4e-3, 1600.0)),
        (RING20, Disc(4e-3, 1420.0, centre_m=(-3e-3, 1.5e-3))),
        (ODD_RING, OFF_CENTRE),
        (ODD_RING, Disc(3e-3, 1480.3, centre_m=(1e-3, 2e-3), attenuation_db_cm_mhz=5.0)),
        (LOSSY_RING, Disc(3e-3, 1560.0, centre_m=(1e-3, 0.0), attenuation_db_cm_mhz=12.0)),
    ],
)
def test_a_disc_scatters_as_its_series(acquisition, disc, engine):
    field = scattered(disc.maps(acquisition), acquisition, engine)
    assert worst_error(field, disc.scattered_field(acquisition)) < 0.005


@pytest.mark.parametrize("mistake", [np.transpose, np.flipud, np.fliplr])
def test_a_mistaken_axis_would_fail(mistake):
    field = scattered(map(mistake, OFF_CENTRE.maps(ODD_RING)), ODD_RING, "frontal")
    assert relative_error(field, OFF_CENTRE.scattered_field(ODD_RING)) > 0.3


@pytest.mark.parametrize("attenuation", [0.0, 0.75])
def test_the_compact_stencil_follows_a_large_disc(attenuation, engine):
    disc = Disc(0.02, 1420.0, centre_m=(4e-3, -2e-3), attenuation_db_cm_mhz=attenuation)
    speed, losses = disc.maps(CLINICAL_GRID)
    exact = hankel_field(CLINICAL_GRID) + disc.scattered_field(CLINICAL_GRID)
    assert relative_error(simulate(speed, CLINICAL_GRID, engine, attenuation=losses), exact) < 0.005


def test_attenuation_follows_its_power_law_in_decibels(engine):
    lossless = LOSSY_RING.model_copy(update={"water_attenuation_db_cm_mhz": 0.0})
    lossy, clear = (simulate(each.water_map(), each, engine) for each in (LOSSY_RING, lossless))
    lost_db = -20 * np.log10(np.abs(lossy[:, 0, 10] / clear[:, 0, 10]))
    assert lost_db == pytest.approx(4.1 * np.array([0.3, 0.5]) ** 1.5 * 1.2, rel=0.01)


def test_the_error_falls_with_the_fourth_power_of_the_spacing(engine):
    spacings, errors = np.array([300e-6, 250e-6, 200e-6]), []
    for spacing in spacings:
        acquisition = Acquisition(spacing_m=spacing, element_count=16)
        signals = simulate(acquisition.water_map(), acquisition, engine)
        errors.append(relative_error(signals, hankel_field(acquisition)))
    order = np.polyfit(np.log(spacings), np.log(errors), 1)[0]
    assert order == pytest.approx(4, abs=0.5)


@pytest.mark.parametrize("acquisition", [ODD_RING, LOSSY_RING, CLINICAL_GRID])
def test_wavefields_are_the_exact_field_at_the_nodes(acquisition, engine):
    speed, attenuation = OFF_CENTRE.maps(acquisition)
    sources = [7, 2]
    fields = simulate_wavefields(
        speed, acquisition, engine, attenuation=attenuation, sources=sources
    )
    assert fields.shape == (len(acquisition.frequencies_hz), 2, *acquisition.map_shape)

    nodes, spacing = acquisition.node_coordinates_m(), acquisition.spacing_m
    points = np.stack(np.meshgrid(nodes[::3], nodes[::3]), axis=-1)
    clear = np.linalg.norm(points - OFF_CENTRE.centre_m, axis=-1) > OFF_CENTRE.radius_m + spacing
    for position in acquisition.element_positions_m()[sources]:
        clear &= np.abs(points - position).max(axis=-1) > 4 * spacing
    exact = hankel_field(acquisition, points[clear])
    exact += OFF_CENTRE.scattered_field(acquisition, points[clear])
    assert difference(fields[:, :, ::3, ::3][:, :, clear], exact[:, sources]) < 0.005


def test_the_series_refuses_a_disc_that_covers_an_element():
    with pytest.raises(InputError, match="outside the disc"):
        Disc(0.011, 1600.0).scattered_field(RING20)
