"""Groups of ranks that share each solve. Usually a team is one rank."""

import contextlib
import traceback
from collections.abc import Callable, Iterator

from ...schemas import InputError, SonosetError
from ..plan import Row
from .ranks import World

Solver = Callable[[Iterator[Row]], Iterator[Row]]
"""Adds the signals to rows. With several ranks to a solve, it must solve each row as it comes."""


class Team:
    """The leader makes the rows and writes them; the others only join its solves."""

    def __init__(self, world: World, size: int = 1) -> None:
        """Call on every rank. Each `size` neighbouring ranks form a team."""
        if size < 1 or world.size % size:
            raise InputError(
                f"--ranks-per-solve {size} must divide the number of ranks, which is {world.size}."
            )
        self.world, self.size, self.count = world, size, world.size // size
        self.number, self.is_leader = world.rank // size, world.rank % size == 0
        self.comm = world.comm.Split(self.number, world.rank) if world.comm and size > 1 else None

    @contextlib.contextmanager
    def solving(self, solver: Solver | None) -> Iterator[Solver | None]:
        """Give the leader a solver that sends each row to the followers, who solve it too.

        A follower enters the block only when the leader has left it, and is given None.
        """
        comm = self.comm
        if not (solver and comm):
            yield solver
        elif self.is_leader:
            try:
                yield lambda rows: solver(map(comm.bcast, rows))
            finally:
                comm.bcast(None)
        else:
            while row := comm.bcast(None):
                try:
                    next(solver(iter([row])))
                except SonosetError:
                    continue  # The leader gets the same error, and reports it.
                except Exception:
                    # The leader would wait inside the solve for ever, where no notice reaches it.
                    traceback.print_exc()
                    comm.Abort(1)
            yield None
