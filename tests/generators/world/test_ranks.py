import os
import subprocess
import sys
from pathlib import Path

from sonoset.generators.world import World
from support.launchers import open_mpi_environment
from support.needs import need, need_program

COLLECTIVES = Path(__file__).with_name("collectives.py")


def test_collectives_on_three_ranks():
    command = [need_program("mpiexec"), "-n", "3", sys.executable, "-P", COLLECTIVES]
    result = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert result.stdout.count("agrees") == 3, result.stderr


def test_collectives_on_one_process():
    world = World()
    assert world.on_each(lambda: 1) == [world.on_root(lambda: 1)] == [1]
    assert world.map_on_root(str.upper, "ab", "") == world.map(str.upper, "ab", "") == ["A", "B"]


def test_open_mpi_carries_more_than_two_gibibytes():
    # Untouched zeros take no memory on the sender.
    script = (
        "import numpy; from sonoset.generators.world import World;"
        "print(World.launched().on_root(lambda: numpy.zeros(2**31 + 8, 'u1')).size)"
    )
    command = [need_program("mpirun.openmpi"), "-n", "2", sys.executable, "-P", "-c", script]
    environment = os.environ | open_mpi_environment()
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert result.stdout.count(str(2**31 + 8)) == 2, result.stderr


def test_a_follower_that_fails_alone_ends_the_job():
    script = """
from sonoset.generators.world import World
from sonoset.generators.world.teams import Team

team = Team(World.launched(), 2)

def solver(rows):
    for row in rows:
        if not team.is_leader:
            raise MemoryError("planted")
        team.comm.Barrier()
        yield row

def work():
    with team.solving(solver) as solve:
        return solve and list(solve(iter([{"id": 1}])))

team.world.on_each(work)
"""
    command = [need_program("mpiexec"), "-n", "2", sys.executable, "-P", "-c", script]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode
    assert "planted" in result.stderr


def test_petsc_starts_where_mpi_is_imported_and_not_started():
    need("petsc4py")
    script = (
        "from sonoset.generators.mpi_library import import_mpi; import_mpi();"
        "from sonoset.solvers.petsc.direct_solver import load_petsc;"
        "print(load_petsc().COMM_WORLD.size)"
    )
    assert subprocess.check_output([sys.executable, "-P", "-c", script], text=True) == "1\n"
