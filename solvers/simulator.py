"""Sound-speed map in, signals out."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import ThreadpoolController, threadpool_limits

from ..schemas import Acquisition, SolveError
from .checks import check_map, check_resolution, checked_sources
from .cost import estimate_cost
from .engines import choose_engine
from .medium import Medium
from .memory import check_memory
from .residual import UnreliableSolve
from .solution import Request, Share, Solution
from .stable import solve_stably


class Simulator:
    """Solves (∇² + k²) p = −δ(x − x_source) for many maps, with one set-up.

    The ranks of `comm`, an mpi4py communicator, share each PETSc solve: all must pass the same
    maps. `share(build)` may run `build` on one rank and broadcast its result; it is called once.
    With one rank to a solve, a result's bytes depend neither on that nor on earlier solves.
    """

    def __init__(
        self,
        acquisition: Acquisition,
        engine: str = "auto",
        *,
        comm: Any = None,
        share: Share | None = None,
    ) -> None:
        check_resolution(acquisition, acquisition.water_speed_m_s)
        ranks = comm.size if comm else 1
        self.acquisition = acquisition
        self.engine = choose_engine(engine, ranks_per_solve=ranks)
        self.redone = 0
        """How many solves failed their residual check, and were done again with pivoting."""
        self._comm = comm if ranks > 1 else None
        with threadpool_limits(1):
            self._engine = self._start_engine(share or (lambda build: build()))
        # Made last, so that it finds the BLAS that the engine has loaded.
        self._thread_pools = ThreadpoolController()
        self._lock = threading.RLock()

    def signals(
        self, sound_speed: ArrayLike, attenuation: ArrayLike | None = None
    ) -> NDArray[np.complex128]:
        """The total field, `[frequency, source, receiver]`. See `simulate`."""
        medium = self.medium(sound_speed, attenuation)
        count, sources = len(self.acquisition.frequencies_hz), self._elements
        return np.stack([self.solve(medium, Request(i, sources)).signals for i in range(count)])

    def wavefields(
        self,
        sound_speed: ArrayLike,
        attenuation: ArrayLike | None = None,
        sources: Sequence[int] | None = None,
    ) -> NDArray[np.complex128]:
        """The total field, `[frequency, source, y, x]`. See `simulate_wavefields`."""
        acquisition, medium = self.acquisition, self.medium(sound_speed, attenuation)
        chosen = self._elements if sources is None else checked_sources(sources, acquisition)
        shape = (len(acquisition.frequencies_hz), len(chosen), *acquisition.map_shape)
        # One frequency's fields are also held in the engine's order, and on their way out of it.
        needed = 16 * (shape[0] + 2) * len(chosen) * acquisition.grid_size**2
        check_memory(needed, "These wavefields", "Choose fewer with sources=")
        wavefields = np.empty(shape, np.complex128)
        on_map = np.pad(np.ones(acquisition.map_shape, bool), acquisition.pml_nodes).ravel()
        for index, wavefield in enumerate(wavefields):
            _, nodes, fields = self.solve(medium, Request(index, chosen, "whole"))
            wavefield.reshape(len(chosen), -1)[:] = fields[np.argsort(nodes)[on_map]].T
        return wavefields

    def medium(self, sound_speed: ArrayLike, attenuation: ArrayLike | None) -> Medium:
        check_map(sound_speed, self.acquisition, attenuation)
        return Medium.of(sound_speed, self.acquisition, attenuation)

    def solve(self, medium: Medium, request: Request) -> Solution:
        """One frequency, checked, and done again with pivoting if it fails the check."""
        with self.on_one_thread():
            try:
                return self._engine.solve(medium, request)
            except UnreliableSolve:
                self.redone += 1
            return self._redo(medium, request)

    @contextmanager
    def on_one_thread(self) -> Iterator[None]:
        """Threads would change BLAS's last digits, and the engines reuse their memory."""
        with self._lock, self._thread_pools.limit(limits=1):
            yield

    @property
    def _elements(self) -> NDArray[np.int64]:
        return np.arange(self.acquisition.element_count)

    def _start_engine(self, share: Share) -> Any:
        if self.engine == "petsc":
            from .petsc.engine import PetscEngine

            return PetscEngine(self.acquisition, share, self._comm)
        from .frontal.engine import FrontalEngine

        return FrontalEngine(self.acquisition, share)

    def _redo(self, medium: Medium, request: Request) -> Solution:
        """Of the ranks that share a solve, only the first spends the memory that this takes."""
        outcome: Any = None
        if not self._comm or self._comm.rank == 0:
            try:
                outcome = solve_stably(medium, request)
            except SolveError as error:
                outcome = error
        if self._comm:
            outcome = self._comm.bcast(outcome)
        if isinstance(outcome, SolveError):
            raise outcome
        return outcome


def simulator_for(acquisition: Acquisition, solver: str) -> Simulator:
    """A simulator that is kept for the next call with this geometry."""
    return _recent_simulator(acquisition, choose_engine(solver))


@lru_cache(maxsize=2)
def _recent_simulator(acquisition: Acquisition, engine: str) -> Simulator:
    needed = estimate_cost(acquisition, engine).bytes_per_rank
    check_memory(needed, "This grid's solves", "Use a coarser grid or fewer frequencies")
    return Simulator(acquisition, engine)


def simulate(
    sound_speed: ArrayLike,
    acquisition: Acquisition,
    solver: str = "auto",
    *,
    attenuation: ArrayLike | None = None,
) -> NDArray[np.complex128]:
    """Solve (∇² + k²) p = −δ(x − x_source), with k = ω/c + iα and the time factor e^(−iωt).

    `sound_speed` is (N, N) in m/s, indexed `[y, x]`. `attenuation` is (N, N) in dB/cm at 1 MHz,
    and is the water's everywhere if left out. The result is the total field at the elements,
    `[frequency, source, receiver]`. Its diagonal, a source seen at its own position, depends on
    the grid. `solver` is `auto`, `petsc` or `frontal`.
    """
    check_map(sound_speed, acquisition, attenuation)  # before the set-up, which can be slow
    return simulator_for(acquisition, solver).signals(sound_speed, attenuation)


def simulate_wavefields(
    sound_speed: ArrayLike,
    acquisition: Acquisition,
    solver: str = "auto",
    *,
    attenuation: ArrayLike | None = None,
    sources: Sequence[int] | None = None,
) -> NDArray[np.complex128]:
    """The field p of `simulate` at every node of the map, `[frequency, source, y, x]`.

    `sources` lists the elements that send, all by default. Within four nodes of its source, a
    field depends on the grid.
    """
    check_map(sound_speed, acquisition, attenuation)
    return simulator_for(acquisition, solver).wavefields(sound_speed, attenuation, sources)


def water_signals(acquisition: Acquisition) -> NDArray[np.complex128]:
    """The signals of the empty ring on this grid. Subtract them to get a scattered field."""
    return simulate(acquisition.water_map(), acquisition)
