"""Counting rows across ranks, and stopping all ranks when one fails, with no coordinator.

Rank 0 also computes rows, and polls for progress messages between them. The other ranks wait for
it only when they have finished. It sends each of them exactly one message, the order to stop.
"""

import time
from collections.abc import Callable
from typing import Literal, TypeVar

from .ranks import POLL_SECONDS, World

Result = TypeVar("Result")
State = Literal["working", "finished", "failed"]

REPORT_SECONDS = 0.5
_REPORT_TAG, _STOP_TAG = 1, 2


class Stopped(Exception):
    """Another rank has failed, and will say why."""


def run_counted(world: World, work: Callable[[Callable[[], None]], Result]) -> list[Result]:
    """Run `work(count_row)` on every rank, and give every rank all results, or the failure."""
    if not world.comm:
        return [work(world.progress.advance)]
    counter = _RootCounter(world) if world.is_root else _RankCounter(world)

    def work_until_stopped() -> list[Result]:
        # An interrupt is not caught: that process leaves at once, and the launcher ends the rest.
        try:
            results = [work(counter.count_row)]
        except Stopped:
            results = []
        except Exception:
            counter.finish("failed")
            raise
        counter.finish("finished")
        return results

    return [result for results in world.on_each(work_until_stopped) for result in results]


class _RootCounter:
    def __init__(self, world: World) -> None:
        assert world.comm
        self._comm, self._progress = world.comm, world.progress
        self._working = world.size - 1
        self._stopped = False

    def count_row(self) -> None:
        self._progress.advance()
        self._read_reports()
        if self._stopped:
            raise Stopped

    def finish(self, state: State) -> None:
        if state == "failed":
            self._stop_all()
        while self._working:
            self._read_reports()
            time.sleep(POLL_SECONDS)
        self._stop_all()

    def _read_reports(self) -> None:
        while message := self._comm.improbe(tag=_REPORT_TAG):
            rows, state = message.recv()
            self._progress.advance(rows)
            self._working -= state != "working"
            if state == "failed":
                self._stop_all()

    def _stop_all(self) -> None:
        if not self._stopped:
            self._stopped = True
            for rank in range(1, self._comm.size):
                self._comm.send(None, rank, _STOP_TAG)


class _RankCounter:
    def __init__(self, world: World) -> None:
        assert world.comm
        self._comm = world.comm
        self._stop = self._comm.irecv(source=0, tag=_STOP_TAG)
        self._rows = 0
        self._report("working")

    def count_row(self) -> None:
        self._rows += 1
        if time.monotonic() - self._reported > REPORT_SECONDS and self._sending.Test():
            self._report("working")
        if self._stop.Test():
            raise Stopped

    def finish(self, state: State) -> None:
        previous = self._sending
        self._report(state)
        while not (previous.Test() and self._sending.Test() and self._stop.Test()):
            time.sleep(POLL_SECONDS)

    def _report(self, state: State) -> None:
        self._sending = self._comm.isend((self._rows, state), 0, _REPORT_TAG)
        self._rows, self._reported = 0, time.monotonic()
