import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import j0

from sonoset.cards.spectrum import RadialSpectrum
from sonoset.schemas import Acquisition

RING = Acquisition.preset("ring20")


def sample(function, acquisition=RING):
    nodes = acquisition.node_coordinates_m()
    return 1500 + function(nodes[None, :], nodes[:, None])


def ripple(wavelength_m, angle=0.4):
    return lambda x, y: (
        20 * np.cos(2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / wavelength_m)
    )


def sums(function, acquisition=RING):
    spectrum = RadialSpectrum(acquisition)
    return spectrum.coarse_and_fine(spectrum(sample(function, acquisition)))


def test_a_round_bump_matches_the_hankel_transform():
    def bump(r):
        return 80 * np.exp(-((r / 0.0005) ** 2))

    def transform(profile, frequency):
        def integrand(r):
            return np.cos(np.pi * r / 0.02) ** 2 * profile(r) * j0(2 * np.pi * frequency * r) * r

        return quad(integrand, 0, 0.01, limit=200, epsabs=1e-13)[0]

    area = transform(lambda r: 1, 0)
    mean = transform(bump, 0) / area
    spectrum = RadialSpectrum(RING)
    frequencies = spectrum.frequencies_per_m[2:20]
    expected = [abs(transform(lambda r: bump(r) - mean, each)) / area for each in frequencies]

    found = spectrum(sample(lambda x, y: bump(np.hypot(x, y))))

    np.testing.assert_allclose(found[2:20], expected, rtol=0.03)


def test_ripples_fall_on_their_side_of_half_a_wavelength():
    coarse, fine = sums(ripple(0.002))
    assert coarse > 20 * fine
    coarse, fine = sums(ripple(0.0012))
    assert fine > 20 * coarse
    coarse, fine = sums(ripple(0.002), Acquisition.preset("ring20", frequencies_hz=250e3))
    assert fine > 20 * coarse


def test_neither_a_constant_nor_the_outside_of_the_ring_counts():
    assert sums(lambda x, y: np.where(np.hypot(x, y) < 0.01, 200, 0)) == pytest.approx(
        (0, 0), abs=1e-9
    )


@pytest.mark.parametrize("changes", [{"grid_size": 200}, {"spacing_m": 125e-6}])
def test_the_grid_hardly_matters(changes):
    def bumps(x, y):
        return 80 * np.exp(-((x - 0.002) ** 2 + 2 * y**2) / 0.0006**2)

    assert sums(bumps, Acquisition.preset("ring20", **changes)) == pytest.approx(
        sums(bumps), rel=0.03
    )
