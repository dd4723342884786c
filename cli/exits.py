"""How the command ends when something goes wrong: with one message, on any number of ranks."""

import contextlib
import os
import signal
import sys
import time
import traceback
from collections.abc import Iterator
from typing import NoReturn, TextIO

from ..generators.full_disk import full_disk_error
from ..generators.launcher import ends_all_when_one_fails, launched_rank

RENDEZVOUS_SECONDS = 10
HEAD_START_SECONDS = 2
"""A launcher kills all ranks when one exits, so the others wait this long for rank 0 to print."""
SHOW_CURSOR = "\x1b[?25h"
_STOPS = (signal.SIGINT, signal.SIGTERM)
_WRITTEN_PLACES = "the output, the caches in HF_HOME or the temporary files in TMPDIR"


@contextlib.contextmanager
def one_message_on_failure() -> Iterator[None]:
    """Silence all ranks but rank 0, and turn a failure into a message and an exit status."""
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
    """Exit without cleanup on Ctrl-C or SIGTERM. For commands that can resume after a kill.

    Raising an exception would not work: Numba's compiler swallows one raised in its callbacks.
    """
    for stop in _STOPS:
        signal.signal(stop, _leave)


def _leave(signal_number: int, _frame: object) -> NoReturn:
    for stop in _STOPS:
        signal.signal(stop, signal.SIG_IGN)
    if launched_rank(os.environ):
        time.sleep(HEAD_START_SECONDS)
    else:
        below_the_bar = f"{SHOW_CURSOR}\n" if os.isatty(2) else ""
        message = f"Stopped by {signal.Signals(signal_number).name}. The same command resumes.\n"
        # The signal may have arrived in the middle of a write to sys.stderr.
        with contextlib.suppress(OSError):
            os.write(2, (below_the_bar + message).encode())
    # An orderly exit would wait in MPI_Finalize for ranks that may never get there.
    os._exit(128 + signal_number)


def _describe(error: Exception) -> str:
    from ..schemas.errors import SonosetError

    if isinstance(error, MemoryError):
        return "Error: out of memory."
    if not isinstance(error, SonosetError) and (full := full_disk_error(error)):
        return f"Error: {full.filename or _WRITTEN_PLACES}: {full.strerror}."
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"Error: {error.filename}: {error.strerror}."
    if isinstance(error, SonosetError | OSError):
        return f"Error: {error}"
    return "".join(traceback.format_exception(error))


def _fail(message: str, rank: int, errors: TextIO) -> NoReturn:
    mpi = sys.modules.get("mpi4py.MPI")
    if mpi and mpi.Is_initialized() and mpi.COMM_WORLD.size > 1:
        # World's collectives raise an error on all ranks, which then reach this barrier. If the
        # others do not come, this rank failed alone, and it must abort the job itself.
        meeting, deadline = mpi.COMM_WORLD.Ibarrier(), time.monotonic() + RENDEZVOUS_SECONDS
        while not meeting.Test():
            if time.monotonic() > deadline:
                print(message, file=errors, flush=True)
                mpi.COMM_WORLD.Abort(1)
            time.sleep(0.01)
    elif rank:
        # Some launchers end this wait as soon as rank 0 has failed too, so then it can be long.
        time.sleep(HEAD_START_SECONDS * (15 if ends_all_when_one_fails(os.environ) else 1))
    print(message, file=sys.stderr, flush=True)
    sys.exit(1)
