"""The ranks of a job, and the few things that they do together.

Every collective step here hands a failure on any rank to all ranks, so none is left waiting.
"""

import os
import socket
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self, TypeVar

from ...schemas.errors import SonosetError
from ...schemas.progress import Progress
from .failures import Failure
from .launcher import launched_size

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
        """All ranks of this job. MPI starts only under a launcher; only the root reports."""
        progress = progress or Progress()
        expected = launched_size(os.environ)
        if expected == 1 and "mpi4py.MPI" not in sys.modules:
            return cls(None, progress)
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError) as error:
            raise SonosetError(
                "mpi4py found no MPI library. Load your cluster's MPI module or, in sonoset's "
                "checkout, run: pip install '.[mpich]'"
            ) from error
        comm = MPI.COMM_WORLD
        if expected is not None and expected > comm.size:
            library = " ".join(MPI.Get_library_version().splitlines()[0].split())
            raise SonosetError(
                f"The launcher started {expected} processes, but each believes that it is alone: "
                f"the launcher and mpi4py ({library}) come from different MPIs. Use the mpiexec "
                "of mpi4py's own MPI or, with srun, its plugin (--mpi=pmi2 or --mpi=pmix)."
            )
        # A copy keeps the job's messages apart from those of the program around it.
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
        """Run `work` on the root alone, and give every rank its result."""
        if not self.comm:
            return work()
        outcome = _attempt(work) if self.is_root else None
        self.wait_for_all()
        received = self.comm.bcast(outcome)
        return _unwrap(outcome if self.is_root else received)

    def on_each(self, work: Callable[[], Result]) -> list[Result]:
        """Run `work` on every rank, and give every rank all results, in the order of the ranks."""
        if not self.comm:
            return [work()]
        outcome = _attempt(work)
        self.wait_for_all()
        return [_unwrap(each) for each in self.comm.allgather(outcome)]

    def map(
        self, work: Callable[[Item], Result], items: Sequence[Item], description: str
    ) -> list[Result]:
        """`[work(item) for item in items]` on every rank, with the items dealt round-robin."""

        def work_on_share() -> list[Result]:
            results = []
            for index in range(self.rank, len(items), self.size):
                results.append(work(items[index]))
                # The root's share stands for the others', which saves a message for each item.
                self.progress.advance(min(self.size, len(items) - index))
            return results

        if items:
            self.progress.start(description, len(items))
        shares = self.on_each(work_on_share)
        return [shares[index % self.size][index // self.size] for index in range(len(items))]

    def wait_for_all(self) -> None:
        """A barrier that sleeps: MPI's own spins, and takes the core from ranks still at work."""
        if self.comm:
            request = self.comm.Ibarrier()
            while not request.Test():
                time.sleep(POLL_SECONDS)


def _attempt(work: Callable[[], Result]) -> Result | Failure:
    try:
        return work()
    except Exception as error:
        return Failure.of(error)


def _unwrap(outcome: Any) -> Any:
    if isinstance(outcome, Failure):
        raise outcome.error
    return outcome
