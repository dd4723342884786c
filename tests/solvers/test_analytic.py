"""The engines against exact solutions: in complex value, and with no fitted scale."""

import numpy as np
import pytest

from sonoset.schemas import Acquisition, InputError
from sonoset.solvers import (
    Disc,
    Simulator,
    hankel_field,
    relative_error,
    simulate,
    simulate_wavefields,
)
from support.geometry import ARC, FACING_LINES, LONG_LINE
from support.solving import difference, rough_attenuation, rough_density, rough_map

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


@pytest.mark.parametrize("stencil", ["fourth-order", "compact"])
def test_a_dense_disc_scatters_as_its_series(stencil, engine):
    ring = Acquisition(element_count=16, stencil=stencil, water_density_kg_m3=994)
    disc = Disc(3.7e-3, 1560.0, (2e-3, -1.3e-3), density_kg_m3=1120.0)
    maps, water = disc.named_maps(ring), simulate(ring.water_map(), ring, engine)
    field = simulate(acquisition=ring, solver=engine, **maps) - water
    assert relative_error(field, disc.scattered_field(ring)) < 0.01
    uniform = simulate(maps["sound_speed"], ring, engine) - water
    assert relative_error(uniform, disc.scattered_field(ring)) > 0.1


def test_a_small_dense_disc_is_a_monopole_and_a_dipole():
    """Rayleigh's limit, which shares no code with the series or the grid."""
    ring = Acquisition(ring_diameter_m=0.3, spacing_m=1e-3, element_count=8)
    k, radius, ratio = 2 * np.pi * 5e5 / 1500, 5e-6, 1.3
    turn = 2 * np.pi * np.arange(8) / 8
    strength = 1 / ratio - 1 - 2 * (ratio - 1) / (ratio + 1) * np.cos(turn)
    to_centre = hankel_field(ring, np.zeros((1, 2)))[0, 0, 0]
    series = Disc(radius, 1500.0, density_kg_m3=1300.0).scattered_field(ring)[0, 0]
    assert difference(series, to_centre**2 * np.pi * (k * radius) ** 2 * strength) < 0.01


@pytest.mark.parametrize("scanner", [ARC, FACING_LINES])
def test_any_scanner_sees_the_exact_field(scanner, engine):
    disc = Disc(1.5e-3, 1560.0, centre_m=(0.5e-3, -0.3e-3))
    signals = simulate(acquisition=scanner, solver=engine, **disc.named_maps(scanner))
    exact = hankel_field(scanner) + disc.scattered_field(scanner)
    assert relative_error(signals, exact, scanner) < 0.005


@pytest.mark.parametrize("scanner", [ARC, FACING_LINES])
def test_reciprocity_holds_with_density(scanner, engine):
    maps = {"attenuation": rough_attenuation(scanner), "density": rough_density(scanner)}
    signals = simulate(rough_map(scanner), scanner, engine, **maps)
    among_sources = signals[:, :, scanner.source_elements()]
    assert difference(among_sources, among_sources.transpose(0, 2, 1)) < 1e-10


def test_waves_that_graze_the_edge_of_the_grid_are_absorbed(monkeypatch):
    def error():
        signals = Simulator(LONG_LINE).signals(LONG_LINE.water_map())
        return relative_error(signals, hankel_field(LONG_LINE))

    assert error() < 0.003
    monkeypatch.setattr(Acquisition, "pml_damping", 16)
    assert error() > 0.008


def test_a_wide_element_has_the_directivity_of_a_sinc():
    angles = np.radians([0, 20, 40, 60])
    receivers = 0.025 * np.column_stack([np.cos(angles), np.sin(angles)])
    fields = {
        "positions_m": np.vstack([(0, 0), receivers]) - 0.012,
        "transmitters": (0,),
        "facing_deg": (0, *np.degrees(angles)),
        "frequencies_hz": 5e5,
    }
    scanners = (Acquisition.preset("ring220", element_width_m=w, **fields) for w in (2e-3, 0))
    wide, point = (simulate(each.water_map(), each)[0, 0, 1:] for each in scanners)
    np.testing.assert_allclose(np.abs(wide / point), np.sinc(2 / 3 * np.sin(angles)), atol=0.01)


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
