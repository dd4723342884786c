"""The ranks of a job, and their collective operations.

Every rank must call each operation, in the same order. An exception on any rank is raised on all
of them, so none is left waiting.
"""

import os
import socket
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from ...schemas.errors import SonosetError
from ...schemas.progress import Progress
from .failures import Failure
from .launcher import launched_rank, launched_size, launcher_name, leave_lone_step
from .mpi_library import MpiLibrary, import_mpi

if TYPE_CHECKING:
    from mpi4py import MPI

Item = TypeVar("Item")
Result = TypeVar("Result")

POLL_SECONDS = 0.002


@dataclass(frozen=True)
class World:
    """One process by default; `World.launched()` joins the ranks of `mpirun` or `srun`."""

    comm: "MPI.Intracomm | None" = None
    progress: Progress = field(default_factory=Progress)

    @classmethod
    def launched(cls, progress: Progress | None = None) -> Self:
        """All ranks of this job. MPI starts only under a launcher; only rank 0 reports."""
        progress = progress or Progress()
        leave_lone_step(os.environ)
        expected = launched_size(os.environ)
        imported = sys.modules.get("mpi4py.MPI")
        is_alone = expected == 1 and not launcher_name(os.environ)
        if is_alone and not (imported and imported.Is_initialized()):
            return cls(None, progress)
        comm = _start_mpi(expected)
        # A duplicate communicator keeps our messages apart from those of the calling program.
        own = comm.Dup() if comm.size > 1 else None
        return cls(own, progress if comm.rank == 0 else Progress())

    @property
    def rank(self) -> int:
        return self.comm.rank if self.comm else 0

    @property
    def size(self) -> int:
        return self.comm.size if self.comm else 1

    @property
    def is_root(self) -> bool:
        return self.rank == 0

    def ranks_on_machine(self) -> int:
        """How many ranks share this rank's machine, itself included. Call on every rank."""
        hosts = self.on_each(socket.gethostname)
        return hosts.count(hosts[self.rank])

    def on_root(self, work: Callable[[], Result]) -> Result:
        """Run `work` on rank 0 alone, and give every rank its result."""
        if not self.comm:
            return work()
        outcome = _attempt(work) if self.is_root else None
        self.wait_for_all()
        return _unwrap(self.broadcast(outcome))

    def on_each(self, work: Callable[[], Result]) -> list[Result]:
        """Run `work` on every rank, and give every rank all results, in the order of the ranks."""
        return self.broadcast(self.gather(work))

    def gather(self, work: Callable[[], Result]) -> list[Result]:
        """Run `work` on every rank. Rank 0 gets all results in order, and the others get `[]`."""
        if not self.comm:
            return [work()]
        own = _attempt(work)
        self.wait_for_all()
        received = _without_size_limit(self.comm).gather(None if self.is_root else own)
        outcomes = [own, *received[1:]] if received else []
        _unwrap(self.broadcast(next((o for o in outcomes if isinstance(o, Failure)), None)))
        return cast(list[Result], outcomes)

    def scatter(self, shares: Callable[[], Sequence[Result]]) -> Result:
        """Call `shares` on rank 0, which returns a value for each rank, and give each its own."""
        if not self.comm:
            return shares()[0]
        outcome = _attempt(shares) if self.is_root else None
        self.wait_for_all()
        each = [outcome] * self.size if isinstance(outcome, Failure) else outcome
        return _unwrap(_without_size_limit(self.comm).scatter(each))

    def broadcast(self, value: Result, sender: int = 0) -> Result:
        """Give every rank the `value` of the rank `sender`."""
        if not self.comm:
            return value
        received = _without_size_limit(self.comm).bcast(value, sender)
        return value if self.rank == sender else received

    def map(
        self, work: Callable[[Item], Result], items: Sequence[Item], description: str
    ) -> list[Result]:
        """`[work(item) for item in items]` on every rank, with the items dealt round-robin.

        Every rank must pass the same items.
        """
        indices = range(self.rank, len(items), self.size)
        share = (items[index] for index in indices)
        return self.broadcast(self._map_share(work, share, len(items), description))

    def map_on_root(
        self, work: Callable[[Item], Result], items: Sequence[Item], description: str
    ) -> list[Result]:
        """Like `map`, but only rank 0 holds the items and the results.

        The `items` of the other ranks are ignored, and those ranks get `[]`. So their memory grows
        with their share of the work, and not with all of it.
        """
        share = self.scatter(lambda: [items[rank :: self.size] for rank in range(self.size)])
        return self._map_share(work, share, len(items) if self.is_root else 0, description)

    def _map_share(
        self, work: Callable[[Item], Result], share: Iterable[Item], total: int, description: str
    ) -> list[Result]:
        def work_on_share() -> list[Result]:
            results = []
            for done, item in enumerate(share):
                results.append(work(item))
                # Rank 0's progress stands for the others', which saves a message for each item.
                if self.is_root:
                    self.progress.advance(min(self.size, total - done * self.size))
            return results

        if total:
            self.progress.start(description, total)
        shares = self.gather(work_on_share)
        indices = range(total if self.is_root else 0)
        return [shares[index % self.size][index // self.size] for index in indices]

    def wait_for_all(self) -> None:
        """A barrier that sleeps. MPI's own busy-waits, which slows ranks that share a core."""
        if self.comm:
            request = self.comm.Ibarrier()
            while not request.Test():
                time.sleep(POLL_SECONDS)


def _start_mpi(expected: int | None) -> "MPI.Intracomm":
    """MPI's world, after checking that it holds all the processes that the launcher started."""
    try:
        mpi, library = import_mpi(), MpiLibrary.of_mpi4py()
    except (ImportError, RuntimeError) as error:
        raise SonosetError(
            "mpi4py found no MPI library. Load your cluster's MPI module or, in sonoset's "
            "checkout, run: pip install '.[mpich]'"
        ) from error
    if not mpi.Is_initialized() and not library.mismatch(os.environ):
        mpi.Init_thread()
    least = expected or launched_rank(os.environ) + 1
    if not mpi.Is_initialized() or least > mpi.COMM_WORLD.size:
        raise SonosetError(
            f"The processes that {launcher_name(os.environ) or 'the launcher'} started cannot "
            f"reach each other: it and mpi4py ({library}) come from different MPIs, or srun lacks "
            f"the right plugin. {library.remedy()}"
        )
    return mpi.COMM_WORLD


def _without_size_limit(comm: "MPI.Intracomm") -> Any:
    """The same ranks, for messages of any size. Open MPI's own calls fail above 2 GiB."""
    from mpi4py.util import pkl5

    return pkl5.Intracomm(comm)


def _attempt(work: Callable[[], Result]) -> Result | Failure:
    try:
        return work()
    except Exception as error:
        return Failure.of(error)


def _unwrap(outcome: Any) -> Any:
    if isinstance(outcome, Failure):
        raise outcome.error
    return outcome
