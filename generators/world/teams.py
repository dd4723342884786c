"""Groups of ranks that share each solve. Usually a team is one rank."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, TypeVar

from ...schemas.errors import InputError, SonosetError
from ...solvers import Simulator
from ..job.signals import Solve
from .ranks import World

if TYPE_CHECKING:
    from mpi4py import MPI

Item = TypeVar("Item")


@dataclass(frozen=True)
class Team:
    """The leader makes the rows and writes them; the others only join its solves."""

    number: int
    count: int
    comm: "MPI.Comm | None" = None

    @classmethod
    def of(cls, world: World, size: int) -> Self:
        if size < 1 or world.size % size:
            raise InputError(
                f"--ranks-per-solve {size} must divide the number of ranks, which is {world.size}."
            )
        number = world.rank // size
        comm = world.comm.Split(number, world.rank) if world.comm and size > 1 else None
        return cls(number, world.size // size, comm)

    @property
    def size(self) -> int:
        return self.comm.size if self.comm else 1

    @property
    def is_leader(self) -> bool:
        return not self.comm or self.comm.rank == 0

    def share_of(self, items: Sequence[Item]) -> Sequence[Item]:
        """Dealt round-robin to the leaders. A shared counter would stall while its owner solves."""
        return items[self.number :: self.count] if self.is_leader else ()

    @contextlib.contextmanager
    def solving(self, simulator: Simulator | None) -> Iterator[Solve | None]:
        """Give the leader its `solve`. A follower enters only once the leader has left."""
        comm = self.comm
        if not (simulator and comm):
            yield simulator.signals if simulator else None
        elif self.is_leader:
            try:
                yield lambda *maps: simulator.signals(*comm.bcast(maps))
            except Exception:
                comm.bcast(None)
                raise
            comm.bcast(None)
        else:
            while (maps := comm.bcast(None)) is not None:
                # The leader gets the same error, and reports it.
                with contextlib.suppress(SonosetError):
                    simulator.signals(*maps)
            yield None
