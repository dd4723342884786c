"""The ranks of a job, and their collective operations.

Every rank must call each operation, in the same order. An exception on any rank is raised on all
of them, so none is left waiting.
"""

import os
import socket
import sys
import time
import traceback
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

from ...schemas import Progress, SonosetError
from ..launcher import launched_rank, launched_size, launcher_name, leave_lone_step
from ..mpi_library import MpiLibrary, import_mpi

if TYPE_CHECKING:
    from mpi4py import MPI

Item = TypeVar("Item")
Result = TypeVar("Result")

POLL_SECONDS = 0.002
_FAILURE_TAG = 1


class _Stopped(Exception):
    """Another rank has failed, and will say why."""


class World:
    """One process by default; `World.launched()` joins the ranks of `mpirun` or `srun`."""

    def __init__(self, comm: "MPI.Intracomm | None" = None, progress: Progress | None = None):
        self.comm, self.progress = comm, progress or Progress()
        self.rank, self.size = (comm.rank, comm.size) if comm else (0, 1)
        self.is_root = self.rank == 0

    @classmethod
    def launched(cls, progress: Progress | None = None) -> Self:
        """All ranks of this job. MPI starts only under a launcher; only rank 0 reports."""
        leave_lone_step(os.environ)
        expected = launched_size(os.environ)
        imported = sys.modules.get("mpi4py.MPI")
        is_alone = expected == 1 and not launcher_name(os.environ)
        if is_alone and not (imported and imported.Is_initialized()):
            return cls(None, progress)
        comm = _start_mpi(expected)
        # A duplicate communicator keeps our messages apart from those of the calling program.
        own = comm.Dup() if comm.size > 1 else None
        return cls(own, progress if comm.rank == 0 else None)

    def ranks_on_machine(self) -> int:
        """How many ranks share this rank's machine, itself included. Call on every rank."""
        hosts = self.on_each(socket.gethostname)
        return hosts.count(hosts[self.rank])

    def on_root(self, work: Callable[[], Result]) -> Result:
        """Run `work` on rank 0 alone, and give every rank its result."""
        return cast(Result, self.on_each(lambda: work() if self.is_root else None)[0])

    def on_each(self, work: Callable[[], Result]) -> list[Result]:
        """Run `work` on every rank, and give every rank all results, in the order of the ranks."""
        return self.broadcast(self.gather(work))

    def map(
        self, work: Callable[[Item], Result], items: Sequence[Item], description: str
    ) -> list[Result]:
        """`[work(item) for item in items]` on every rank, with the items dealt round-robin.

        Every rank must pass the same items.
        """
        return self.broadcast(self.map_on_root(work, items, description))

    def map_on_root(
        self, work: Callable[[Item], Result], items: Sequence[Item], description: str
    ) -> list[Result]:
        """Like `map`, but only rank 0 holds the results, and the other ranks get `[]`."""

        def work_on(index: int) -> Result:
            result = work(items[index])
            # Rank 0's progress stands for the others', which saves a message for each item.
            self.progress.advance(min(self.size, len(items) - index))
            return result

        if len(items):
            self.progress.start(description, len(items))
        shares = self.gather(lambda: list(map(work_on, range(self.rank, len(items), self.size))))
        indices = range(len(items) if self.is_root else 0)
        return [shares[index % self.size][index // self.size] for index in indices]

    def stop_if_another_failed(self) -> None:
        """Call now and then within long work, so that one rank's failure soon ends it on all."""
        if self.comm and self.comm.iprobe(tag=_FAILURE_TAG):
            raise _Stopped

    def wait_for_all(self) -> None:
        """A barrier that sleeps. MPI's own busy-waits, which slows ranks that share a core."""
        if self.comm:
            _sleep_until_complete(self.comm.Ibarrier(), self.comm)

    def gather(self, work: Callable[[], Result]) -> list[Result]:
        """Run `work` on every rank. Rank 0 gets all results in order, and the others get `[]`."""
        if not (comm := self.comm):
            return [work()]
        result = None
        failure: Exception | None = None
        try:
            result = work()
        except _Stopped:
            pass
        except (SonosetError, OSError, MemoryError) as error:
            failure = error
        except Exception:
            # This is a bug. Pickling would drop its traceback, and its type may not be picklable.
            failure = RuntimeError(traceback.format_exc())
        # A synchronous send is complete only once it is received, so none is left for later work.
        for notice in [comm.issend(None, to, _FAILURE_TAG) for to in range(self.size) if failure]:
            _sleep_until_complete(notice, comm)
        self.wait_for_all()
        failures = comm.gather(failure) or []
        # Rank 0 keeps its own error and its own result, and not copies of them.
        if failure := self.broadcast(failure or next(filter(None, failures), None)):
            raise failure
        received = _without_size_limit(comm).gather(None if self.is_root else result)
        return cast(list[Result], [result, *received[1:]] if self.is_root else [])

    def broadcast(self, value: Result) -> Result:
        """Give every rank the `value` of rank 0."""
        received = _without_size_limit(self.comm).bcast(value) if self.comm else value
        return value if self.is_root else received


def _sleep_until_complete(request: "MPI.Request", comm: "MPI.Intracomm") -> None:
    """Also receive any notices of failure, since their senders wait for that."""
    while not request.Test():
        while notice := comm.improbe(tag=_FAILURE_TAG):
            notice.recv()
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
