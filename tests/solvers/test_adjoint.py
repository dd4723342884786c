import numpy as np
import pytest
from scipy.optimize import minimize

from sonoset.schemas import InputError
from sonoset.solvers import Disc, misfit_and_gradient, simulate
from support.geometry import SMALL_RING
from support.solving import COMPACT_RING, ENGINES, installed, rough_attenuation, rough_map


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("acquisition", [SMALL_RING, COMPACT_RING])
@pytest.mark.parametrize(("attenuating", "outside"), [(False, None), (True, None), (False, 1490)])
def test_the_gradient_matches_finite_differences(engine, acquisition, attenuating, outside):
    random = np.random.default_rng(3)
    speed = rough_map(acquisition, outside=outside).astype(float)
    attenuation = rough_attenuation(acquisition) if attenuating else None
    # Noise breaks reciprocity, as in a measurement.
    noise = 0.003 * random.standard_normal(acquisition.signal_shape)
    observed = simulate(rough_map(acquisition, seed=9), acquisition) + noise

    def misfit_of(sound_speed):
        error = simulate(sound_speed, acquisition, attenuation=attenuation) - observed
        return np.sum(np.abs(error[:, ~np.eye(acquisition.element_count, dtype=bool)]) ** 2) / 2

    misfit, gradient = misfit_and_gradient(
        speed, observed, acquisition, installed(engine), attenuation=attenuation
    )
    assert misfit == pytest.approx(misfit_of(speed), rel=1e-9)
    assert not gradient[~acquisition.ring_mask()].any()
    step = 0.1 * random.standard_normal(speed.shape) * acquisition.ring_mask()
    change = (misfit_of(speed + step) - misfit_of(speed - step)) / 2
    assert np.sum(gradient * step) == pytest.approx(change, rel=1e-5)


def test_descending_the_gradient_recovers_a_disc():
    truth, _ = Disc(1.5e-3, 1560.0, centre_m=(0.7e-3, 0.0)).maps(SMALL_RING)
    observed = simulate(truth, SMALL_RING)

    def objective(contrast):
        speed = 1500 + contrast.reshape(truth.shape)
        misfit, gradient = misfit_and_gradient(speed, observed, SMALL_RING)
        return 1e7 * misfit, 1e7 * gradient.ravel()

    start = np.zeros(truth.size)
    found = minimize(objective, start, jac=True, method="L-BFGS-B", options={"maxiter": 30}).x
    contrast = truth.ravel() - 1500
    assert np.linalg.norm(found - contrast) < 0.4 * np.linalg.norm(contrast)


@pytest.mark.parametrize("observed", [np.zeros((16, 16)), np.full((1, 16, 16), np.nan)])
def test_unusable_observations_are_refused(observed):
    with pytest.raises(InputError, match="observed signals"):
        misfit_and_gradient(SMALL_RING.water_map(), observed, SMALL_RING)
