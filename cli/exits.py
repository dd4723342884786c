"""How the command ends when something goes wrong: with one message, on any number of ranks."""

import contextlib
import os
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from typing import NoReturn, TextIO

from ..generators.world.launcher import launched_rank

RENDEZVOUS_SECONDS = 10
HEAD_START_SECONDS = 2
"""A launcher ends all ranks when one leaves, so the others give the first time to speak."""
SHOW_CURSOR = "\x1b[?25h"


@contextlib.contextmanager
def one_message_on_failure() -> Iterator[None]:
    """Silence all ranks but the first, and turn a failure into a message and an exit status."""
    errors, rank = sys.stderr, launched_rank(os.environ)
    with open(os.devnull, "w") as nowhere, contextlib.ExitStack() as silence:
        if rank:
            silence.enter_context(contextlib.redirect_stdout(nowhere))
            silence.enter_context(contextlib.redirect_stderr(nowhere))
        try:
            yield
        except Exception as error:
            _fail(_describe(error), rank, errors)


def leave_at_once_when_stopped() -> None:
    """For work that survives a kill, and so needs no tidying after Ctrl-C or a scheduler's SIGTERM.

    An exception would not do: one that is raised inside a compiler's callback is swallowed.
    """
    stops = (signal.SIGINT, signal.SIGTERM)

    def leave(number: int, _frame: object) -> None:
        for stop in stops:
            signal.signal(stop, signal.SIG_IGN)
        if launched_rank(os.environ):
            time.sleep(HEAD_START_SECONDS)
        else:
            below_the_bar = f"{SHOW_CURSOR}\n" if os.isatty(2) else ""
            message = f"Stopped by {signal.Signals(number).name}. The same command resumes.\n"
            # The signal may have arrived in the middle of a write to sys.stderr.
            with contextlib.suppress(OSError):
                os.write(2, (below_the_bar + message).encode())
        # An orderly exit would wait in MPI_Finalize for ranks that may never get there.
        os._exit(128 + number)

    for stop in stops:
        signal.signal(stop, leave)


def _describe(error: Exception) -> str:
    from ..schemas.errors import SonosetError

    if isinstance(error, MemoryError):
        return "Error: out of memory."
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"Error: {error.filename}: {error.strerror}."
    if isinstance(error, SonosetError | OSError):
        return f"Error: {error}"
    return "".join(traceback.format_exception(error))


def _fail(message: str, rank: int, errors: TextIO) -> NoReturn:
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi and mpi.Is_initialized() and mpi.COMM_WORLD.size > 1:
        # Collective steps hand an error to all ranks, which then meet here. A rank that failed
        # between such steps waits in vain, and has to end the job itself.
        meeting, deadline = mpi.COMM_WORLD.Ibarrier(), time.monotonic() + RENDEZVOUS_SECONDS
        while not meeting.Test():
            if time.monotonic() > deadline:
                print(message, file=errors, flush=True)
                mpi.COMM_WORLD.Abort(1)
            time.sleep(0.01)
    elif rank:
        time.sleep(HEAD_START_SECONDS)
    print(message, file=sys.stderr, flush=True)
    sys.exit(1)
