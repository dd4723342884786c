import numpy as np

from sonoset.solvers.checks import MAX_LOSS_NEPERS_PER_NODE, MIN_NODES_PER_WAVELENGTH
from sonoset.solvers.compact_stencil import exact_weights, weights


def test_the_series_holds_for_every_wave_that_the_checks_accept():
    real = np.linspace(0.1, 2 * np.pi / MIN_NODES_PER_WAVELENGTH, 30)
    kdx = real + 1j * np.linspace(0, MAX_LOSS_NEPERS_PER_NODE, 10)[:, None]
    np.testing.assert_allclose(weights(kdx), exact_weights(kdx), rtol=1e-11)
