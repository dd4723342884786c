"""The kernels on other CPUs, and where their cache is shared or cannot be written."""

import platform

from support.solving import run_script

AGREES = """
for acquisition in (SMALL_RING, COMPACT_RING):
    simulator, speed = Simulator(acquisition, "frontal"), rough_map(acquisition)
    assert difference(simulator.signals(speed), whole_grid_signals(speed, acquisition)) < 1e-9
    simulator.wavefields(speed, sources=[0, 1, 2, 3, 4])  # The substitution has its own check.
    assert simulator.redone == 0
from sonoset.solvers.frontal.kernels import eliminate
sys.stdout.write(f"hits {sum(eliminate.stats.cache_hits.values())}\\n")
"""


def test_ranks_fill_one_cache_at_once(tmp_path):
    assert "hits 0" in run_script(AGREES, ranks=2, NUMBA_CACHE_DIR=str(tmp_path))
    assert "hits 1" in run_script(AGREES, NUMBA_CACHE_DIR=str(tmp_path))


def test_an_old_cpu_with_nowhere_to_keep_the_cache():
    read_only = """
from numba.core import caching
def refuse(self):
    raise PermissionError("read-only")
caching._CacheLocator.ensure_cache_path = refuse
"""
    narrow_vectors = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""}
    cpu = narrow_vectors if platform.machine() == "x86_64" else {}
    assert "hits 0" in run_script(read_only + AGREES, **cpu)
