"""The second half of `mpi_launch.sh`: choose the launcher that suits mpi4py's MPI, and run it."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import MutableMapping
from pathlib import Path
from typing import NoReturn

from ..generators.launcher import launched_size, leave_lone_step, usable_physical_cores
from ..generators.mpi_library import OPEN_MPI, PMI, PMIX, MpiLibrary

Environment = MutableMapping[str, str]

# The ranks fill the cores already, and one thread also makes the bytes repeatable.
THREAD_VARIABLES = (
    *("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "BLIS_NUM_THREADS"),
    *("VECLIB_MAXIMUM_THREADS", "NUMBA_NUM_THREADS"),
)


def main(arguments: list[str]) -> NoReturn:
    ranks = None
    if joined := re.fullmatch("(-np?)([0-9]+)", "".join(arguments[:1])):
        arguments = [*joined.groups(), *arguments[1:]]
    if arguments[:1] in (["-n"], ["-np"]):
        ranks, arguments = "".join(arguments[1:2]), arguments[2:]
        if not re.fullmatch("[1-9][0-9]*", ranks):
            _fail("-n needs a number of ranks.")
    if not arguments:
        _fail("usage: mpi_launch.sh [-n RANKS] COMMAND [ARGUMENT...]")
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))
    launcher = choose_launcher(os.environ, ranks)
    command = [*launcher, sys.executable, "-P", "-m", "sonoset.cli", *arguments]
    try:
        os.execvp(command[0], command)
    except OSError as error:
        _fail(f"{command[0]}: {error.strerror}.")


def choose_launcher(environment: Environment, ranks: str | None) -> list[str]:
    """The launcher and its options. What it needs from the environment is set there."""
    if launched_size(environment) != 1:
        # Under `srun mpi_launch.sh ...`, each task would otherwise start a whole job.
        return []
    if "SLURM_STEP_ID" in environment:
        # This shell is a step that holds the cores. A new step would wait for it to end.
        environment["SLURM_OVERLAP"] = "1"
    leave_lone_step(environment)
    count = ["-n", ranks] if ranks else []
    if chosen := environment.get("SONOSET_LAUNCHER"):
        return [*shlex.split(chosen), *count]
    library = _library()
    if "SLURM_JOB_ID" in environment and shutil.which("srun"):
        if environment.get("SLURM_MPI_TYPE") or _choose_plugin(environment, library):
            # The tasks can see this variable, and not the option.
            environment["SLURM_KILL_BAD_EXIT"] = "1"
            return ["srun", "--kill-on-bad-exit=1", *count]
        # An mpirun reads the allocation itself.
        return [_mpirun(library), *count]
    return [_mpirun(library), "-n", ranks or str(usable_physical_cores())]


def _choose_plugin(environment: Environment, library: MpiLibrary) -> bool:
    """Set SLURM_MPI_TYPE to suit the library. Return False if this Slurm has no such plugin."""
    if library.speaks(PMIX):
        listing = subprocess.run(["srun", "--mpi=list"], capture_output=True, text=True)
        if re.search(rf"(?m)\s{PMIX}$", listing.stdout + listing.stderr):
            environment["SLURM_MPI_TYPE"] = PMIX
            return True
    if library.speaks(PMI):
        environment["SLURM_MPI_TYPE"] = PMI
        return True
    # For a vendor's own MPI, such as Cray's, the cluster's default is the best guess.
    return not library.speaks(PMIX)


def _library() -> MpiLibrary:
    try:
        return MpiLibrary.of_mpi4py()
    except (ImportError, RuntimeError):
        install = f"{sys.executable} -m pip install mpich"
        _fail(f"no MPI library was found. Load your MPI module, or run: {install}")


def _mpirun(library: MpiLibrary) -> str:
    """The first launcher that belongs to the library, from beside the interpreter or on PATH."""
    is_open_mpi = library.vendor == OPEN_MPI
    # Debian adds a suffix, so that both can be installed.
    names = ("mpirun", "mpiexec", "mpirun.openmpi" if is_open_mpi else "mpirun.mpich")
    for folder in (str(Path(sys.executable).parent), *os.get_exec_path()):
        for path in filter(None, (shutil.which(name, path=folder) for name in names)):
            version = subprocess.run([path, "--version"], capture_output=True, text=True)
            if is_open_mpi == bool(re.search("Open ?(MPI|RTE)", version.stdout + version.stderr)):
                return path
    _fail(f"no mpirun of {library} was found. Load its module, or set SONOSET_LAUNCHER.")


def _fail(message: str) -> NoReturn:
    print(f"Error: {message}", file=sys.stderr)
    sys.exit(2)


if __name__ == "__main__":
    main(sys.argv[1:])
