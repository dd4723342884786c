"""The command, with a fault planted on one rank: `faulty_command.py FAULT RANK ARGUMENT...`."""

import ctypes
import os
import signal
import sys
from pathlib import Path

from sonoset.cli.app import main
from sonoset.generators.job import description as job
from sonoset.generators.job import workspace
from sonoset.generators.launcher import launched_rank
from sonoset.schemas import InputError


def fill_the_disk():
    write, written = workspace.write_parquet, []

    def write_until_full(path, *arguments):
        written.append(path)
        return write(path if len(written) < 2 else Path("/dev/full"), *arguments)

    workspace.write_parquet = write_until_full


def plant_a_bug():
    workspace.write_parquet = lambda *_: {}["planted bug"]


def stop_inside_a_callback():
    """Numba's compiler calls back into Python this way, and swallows what is raised there."""
    callback = ctypes.CFUNCTYPE(None)(lambda: signal.raise_signal(signal.SIGTERM))
    write = workspace.write_parquet
    workspace.write_parquet = lambda *arguments: callback() or write(*arguments)


def fail_between_collective_steps():
    def fail(*_):
        raise InputError("planted failure")

    sys.modules["sonoset.cli.exits"].RENDEZVOUS_SECONDS = 1
    job.Job.identity = job.Job.shards = fail


if __name__ == "__main__":
    fault, rank = sys.argv.pop(1), int(sys.argv.pop(1))
    if launched_rank(os.environ) == rank:
        globals()[fault]()
    main()
