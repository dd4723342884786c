"""No solve leaves unchecked, and each check can fail."""

import numpy as np
import pytest
from scipy.sparse.linalg import eigsh

from sonoset.schemas import Acquisition, SolveError
from sonoset.solvers import Simulator, residual
from sonoset.solvers.discretisation import symmetric_matrix
from sonoset.solvers.frontal import elimination, kernels
from sonoset.solvers.medium import Medium
from sonoset.solvers.petsc.direct_solver import PetscSolver
from sonoset.solvers.subsystems import build_subsystem
from support.geometry import SMALL_RING
from support.solving import ENGINES, difference, installed, rough_map, whole_grid_signals

RING = Acquisition(ring_diameter_m=0.010, element_count=16, pml_nodes=8)


def filled(speed):
    return np.where(RING.ring_mask(), speed, RING.water_speed_m_s)


@pytest.fixture(scope="module")
def resonant_speed():
    """The speed at which a patch that is eliminated early rings on its own: a pivot of zero."""
    region, (frequency,) = build_subsystem(RING, "inside"), RING.frequencies_hz
    values = region.values(Medium.of(filled(np.inf), RING), frequency)
    laplacian = symmetric_matrix(region.rows, region.columns, values, region.size)
    ends = np.cumsum(region.group_sizes)[region.group_depths == 3]
    (lowest,), _ = eigsh(laplacian[: ends[0], : ends[0]].tocsc(), k=1, sigma=0)
    return 2 * np.pi * frequency * RING.spacing_m / np.sqrt(lowest)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_answer_stays_right_through_a_resonance(engine, resonant_speed):
    simulator = Simulator(RING, installed(engine))
    for detuning in (1e-4, 1e-7, 1e-8, 1e-9, 1e-11, 0):
        speed = filled(resonant_speed * (1 + detuning))
        assert difference(simulator.signals(speed), whole_grid_signals(speed, RING)) < 1e-6
    if engine == "frontal":
        assert 1 <= simulator.redone <= 5


def test_the_resonance_would_be_wrong_unchecked(resonant_speed, monkeypatch):
    monkeypatch.setattr(elimination, "check_residual", lambda residual: None)
    speed = filled(resonant_speed)
    unchecked = Simulator(RING, "frontal").signals(speed)
    assert not difference(unchecked, whole_grid_signals(speed, RING)) < 1e-6


@pytest.mark.parametrize("error", [1e-5, np.nan])
@pytest.mark.parametrize("place", ["signal", "factor"])
def test_one_wrong_number_in_a_front_is_caught(place, error, monkeypatch):
    simulator, eliminate = Simulator(SMALL_RING, "frontal"), kernels.eliminate

    def eliminate_badly(tree, layout, values, block, memory, scratch):
        eliminate(tree, layout, values, block, memory, scratch)
        front, row = (-1, tree.pivot_counts[-1]) if place == "signal" else (-2, 0)
        _, stride, planes, start = layout[front]
        memory[start + row * planes * stride + row + 3] += error

    monkeypatch.setattr(kernels, "eliminate", eliminate_badly)
    speed = rough_map(SMALL_RING)
    assert difference(simulator.signals(speed), whole_grid_signals(speed, SMALL_RING)) < 1e-9
    assert simulator.redone == 1


def test_one_wrong_number_from_petsc_is_caught(monkeypatch):
    simulator, solve = Simulator(SMALL_RING, installed("petsc")), PetscSolver.solve

    def solve_badly(self, sources):
        solved = solve(self, sources)
        solved[100, 3] += 1e-6
        return solved

    monkeypatch.setattr(PetscSolver, "solve", solve_badly)
    speed = rough_map(SMALL_RING)
    assert difference(simulator.signals(speed), whole_grid_signals(speed, SMALL_RING)) < 1e-9
    assert simulator.redone == 1


@pytest.mark.parametrize("engine", ENGINES)
def test_an_outside_that_fails_its_check_is_not_used(engine, monkeypatch):
    def spoil(eliminate):
        def spoiled(tree, layout, values, *rest):
            eliminate(tree, layout, values * 1.001, *rest)

        return spoiled

    with monkeypatch.context() as patch:
        patch.setattr(kernels, "eliminate", spoil(kernels.eliminate))
        simulator = Simulator(SMALL_RING, installed(engine))
    speed = rough_map(SMALL_RING)
    assert difference(simulator.signals(speed), whole_grid_signals(speed, SMALL_RING)) < 1e-9


@pytest.mark.parametrize("engine", ENGINES)
def test_a_solve_that_fails_twice_stops_the_run(engine, monkeypatch):
    simulator = Simulator(SMALL_RING, installed(engine))
    monkeypatch.setattr(residual, "MAX_RESIDUAL", 1e-30)
    with pytest.raises(SolveError, match=r"500 kHz.*residual"):
        simulator.signals(rough_map(SMALL_RING))
