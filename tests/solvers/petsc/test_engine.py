"""PETSc as clusters have it. Each build and each set of options needs a process of its own."""

import os
import re

import pytest

from support.needs import missing, need
from support.solving import run_script

AGREES = """
for stencil, outside in [("fourth-order", None), ("compact", 1510)]:
    acquisition = SMALL_RING.model_copy(update={"stencil": stencil, "pml_nodes": 8})
    simulator = Simulator(acquisition, "petsc", comm=comm)
    speed = rough_map(acquisition, outside=outside)
    for attenuation in (None, rough_attenuation(acquisition)):
        exact = whole_grid_signals(speed, acquisition, attenuation)
        assert difference(simulator.signals(speed, attenuation), exact) < 1e-7
    assert simulator.redone == 0
"""
ALONE = "comm = None\n"
SHARED = "from mpi4py import MPI\ncomm = MPI.COMM_WORLD\n"
NO_MUMPS = """
from types import SimpleNamespace
from sonoset.solvers.petsc import direct_solver
bare = SimpleNamespace(**vars(direct_solver.load_petsc()))
bare.Sys = SimpleNamespace(hasExternalPackage=lambda name: False)
direct_solver.load_petsc = lambda: bare
"""
ONE_SOLVE = """
simulator, speed = Simulator(SMALL_RING, "petsc"), rough_map(SMALL_RING)
assert difference(simulator.signals(speed), whole_grid_signals(speed, SMALL_RING)) < 1e-7
print("redone", simulator.redone)
"""


@pytest.fixture(autouse=True)
def _petsc():
    need("petsc4py")


@pytest.mark.parametrize("build", ["", NO_MUMPS], ids=["mumps", "bare"])
def test_a_real_valued_build(build):
    python = os.environ.get("SONOSET_REAL_PETSC_PYTHON") or missing("a real-valued PETSc")
    is_real = "from petsc4py import PETSc\nassert PETSc.ScalarType is np.float64\n"
    run_script(ALONE + build + AGREES + is_real, python=python)


@pytest.mark.parametrize("ranks", [None, 2])
def test_a_build_without_mumps(ranks):
    script = (SHARED if ranks else ALONE) + NO_MUMPS + AGREES
    view = run_script(script, ranks=ranks, PETSC_OPTIONS="-ksp_view")
    assert "type: lu" in view
    assert "mumps" not in view.lower()


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ("-ksp_view", "type: mumps"),
        ("-mat_mumps_icntl_4 2 -mat_mumps_icntl_3 6 -mat_mumps_icntl_14 77", "= +77\n"),
        ("-pc_type lu -log_view", "MatLUFactorNum"),
        ("-ksp_type gmres -pc_factor_mat_solver_type petsc -ksp_view", "type: gmres"),
    ],
)
def test_users_options_are_honoured(options, shown):
    output = run_script(ONE_SOLVE, PETSC_OPTIONS=options)
    assert re.search(shown, output)
    assert "redone 0" in output


def test_options_that_spoil_the_solve_do_not_spoil_the_answer():
    options = "-ksp_type gmres -pc_type jacobi -ksp_max_it 3"
    assert "redone 1" in run_script(ONE_SOLVE, PETSC_OPTIONS=options)


def test_a_mistyped_option_is_named():
    script = """
try:
    simulate(SMALL_RING.water_map(), SMALL_RING, "petsc")
except SonosetError as error:
    print(error)
"""
    (message,) = run_script(script, PETSC_OPTIONS="-pc_type choleski").splitlines()
    assert "PETSC_OPTIONS" in message
    assert "choleski" in message


def test_ranks_share_a_solve_and_its_failures():
    script = """
from sonoset.solvers.petsc import direct_solver
from sonoset.solvers import residual, simulate_wavefields
simulator, speed = Simulator(SMALL_RING, "petsc", comm=comm), rough_map(SMALL_RING)
fields = simulator.wavefields(speed, sources=[3])
assert difference(fields, simulate_wavefields(speed, SMALL_RING, sources=[3])) < 1e-9

solve = direct_solver.PetscSolver.solve
direct_solver.PetscSolver.solve = lambda *given: 1.001 * solve(*given)
assert difference(simulator.signals(speed), whole_grid_signals(speed, SMALL_RING)) < 1e-9
assert difference(simulator.wavefields(speed, sources=[3]), fields) < 1e-9
assert simulator.redone == 2

residual.MAX_RESIDUAL = 1e-30
try:
    simulator.signals(speed)
except SolveError:
    sys.stdout.write("stopped\\n")
"""
    output = run_script(SHARED + AGREES + script, ranks=2, PETSC_OPTIONS="-ksp_view")
    assert "KSP Object: 2 MPI processes" in output
    assert output.count("stopped") == 2


def test_one_rank_solves_while_another_never_starts_petsc():
    script = """
if comm.rank == 1:
    simulate(SMALL_RING.water_map(), SMALL_RING, "petsc")
assert comm.allreduce("petsc4py.PETSc" in sys.modules) == 1
"""
    run_script(SHARED + script, ranks=2)
