import numpy as np
import pytest
from scipy.optimize import minimize

from sonoset.schemas import InputError
from sonoset.schemas.medium import PROPERTIES
from sonoset.solvers import Disc, misfit_and_gradient, simulate
from sonoset.solvers.adjoint import loss_gradients
from sonoset.solvers.medium import Medium
from sonoset.solvers.simulator import simulator_for
from support.geometry import ARC, FACING_LINES, SMALL_RING
from support.solving import (
    COMPACT_RING,
    ENGINES,
    installed,
    rough_attenuation,
    rough_density,
    rough_map,
)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("acquisition", [SMALL_RING, COMPACT_RING, ARC, FACING_LINES])
@pytest.mark.parametrize(("more_maps", "outside"), [(False, None), (True, None), (False, 1490)])
def test_the_gradient_matches_finite_differences(engine, acquisition, more_maps, outside):
    random = np.random.default_rng(3)
    speed = rough_map(acquisition, outside=outside).astype(float)
    maps = {"attenuation": rough_attenuation(acquisition), "density": rough_density(acquisition)}
    maps = maps if more_maps else {}
    # Noise breaks reciprocity, as in a measurement.
    noise = 0.003 * random.standard_normal(acquisition.signal_shape)
    observed = simulate(rough_map(acquisition, seed=9), acquisition) + noise

    def misfit_of(sound_speed):
        error = simulate(sound_speed, acquisition, **maps) - observed
        return np.sum(np.abs(error[:, ~acquisition.self_pairs()]) ** 2) / 2

    misfit, gradient = misfit_and_gradient(speed, observed, acquisition, installed(engine), **maps)
    assert misfit == pytest.approx(misfit_of(speed), rel=1e-9)
    assert not gradient[~acquisition.ring_mask()].any()
    step = 0.01 * random.standard_normal(speed.shape) * acquisition.ring_mask()
    change = (misfit_of(speed + step) - misfit_of(speed - step)) / 2
    assert np.sum(gradient * step) == pytest.approx(change, rel=1e-5)


@pytest.mark.parametrize("acquisition", [SMALL_RING, COMPACT_RING])
@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("uniform_density", [False, True])
def test_every_property_has_its_exact_gradient(acquisition, whole, uniform_density):
    random, changed = np.random.default_rng(4), whole or acquisition.ring_mask()
    weights = random.standard_normal((*acquisition.signal_shape, 2)) @ [1, 1j]
    maps = {
        "sound_speed": rough_map(acquisition, outside=1470 if whole else None),
        "attenuation": rough_attenuation(acquisition) + 1.0 * changed,
        "density": rough_density(acquisition) + 30.0 * whole,
    }
    if uniform_density:
        maps["density"] = np.full(acquisition.map_shape, 1000.0)
    gradients = loss_gradients(
        simulator_for(acquisition, "auto"),
        Medium.of(acquisition=acquisition, **maps),
        range(len(weights)),
        lambda index, signals: weights[index],
        PROPERTIES.values(),
        whole=whole,
    )
    for name, quantity in PROPERTIES.items():
        step = 0.02 * random.standard_normal(acquisition.map_shape) * changed
        above, below = (
            simulate(acquisition=acquisition, **maps | {name: maps[name] + sign * step})
            for sign in (1, -1)
        )
        change = np.sum(weights * (above - below)).real / 2
        assert np.sum(gradients[quantity] * step) == pytest.approx(change, rel=1e-5), name


@pytest.mark.parametrize("marking", ["nan", "mask"])
def test_pairs_that_were_not_measured_count_for_nothing(marking):
    speed, observed = rough_map(COMPACT_RING), simulate(rough_map(COMPACT_RING, 9), COMPACT_RING)
    dead = np.zeros(observed.shape, bool)
    dead[0], dead[1, :, 3], dead[1, 5] = True, True, True
    # A pair that already fits pulls on nothing either.
    fitting = np.where(dead, simulate(speed, COMPACT_RING), observed)
    expected_misfit, expected = misfit_and_gradient(speed, fitting, COMPACT_RING)
    marked = np.ma.array(np.where(dead, 7, observed), mask=dead)
    marked = marked.filled(np.nan) if marking == "nan" else marked
    misfit, gradient = misfit_and_gradient(speed, marked, COMPACT_RING)
    assert misfit == pytest.approx(expected_misfit)
    np.testing.assert_allclose(gradient, expected, atol=1e-8 * np.abs(expected).max())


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


@pytest.mark.parametrize(
    "observed",
    [np.zeros((16, 16)), *np.full((1, 16, 16, 2), [np.nan, np.inf]).transpose(3, 0, 1, 2)],
)
def test_unusable_observations_are_refused(observed):
    with pytest.raises(InputError, match="observed signals"):
        misfit_and_gradient(SMALL_RING.water_map(), observed, SMALL_RING)
