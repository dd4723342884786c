"""Running the command and measuring it from outside."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

LAUNCHER = Path(__file__).parents[1] / "mpi_launch.sh"


class Measured(NamedTuple):
    seconds: float
    peak_megabytes: float
    """Of the largest rank."""


def measure_command(ranks: int, *arguments: object) -> Measured:
    command = [str(LAUNCHER), "-n", str(ranks), *map(str, arguments)]
    environment = os.environ | {"SONOSET_PYTHON": sys.executable}
    start = time.perf_counter()
    process = subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL)
    # The usage of a child covers the ranks that it waited for, and keeps the largest peak.
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed")
    return Measured(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6)
