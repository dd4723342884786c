"""What `mpirun` and `srun` tell their processes, read without starting MPI.

This module and `mpi_library` stand outside `world`, since `sonoset --help` imports them and must
not wait for NumPy.
"""

import os
from collections.abc import Mapping, MutableMapping
from pathlib import Path

# An mpirun inside a Slurm job inherits Slurm's variables, so its own come first.
_SIZE_VARIABLES = (
    "OMPI_COMM_WORLD_SIZE",
    "PMI_SIZE",
    "MV2_COMM_WORLD_SIZE",
    "SLURM_STEP_NUM_TASKS",
)
_RANK_VARIABLES = (
    "OMPI_COMM_WORLD_RANK",
    "PMI_RANK",
    "MV2_COMM_WORLD_RANK",
    "PMIX_RANK",
    "PALS_RANKID",
    "ALPS_APP_PE",
)
_MPIRUN_VARIABLES = {
    "OMPI_COMM_WORLD_SIZE": "Open MPI's mpirun",
    "MPI_LOCALNRANKS": "MPICH's mpiexec",
    "MV2_COMM_WORLD_SIZE": "MVAPICH's mpirun",
}
_STEP_PREFIXES = ("PMI_", "PMIX_", "SLURM_STEP")


def launched_size(environment: Mapping[str, str]) -> int | None:
    """How many processes were started together, or None if the launcher does not say."""
    if _only_inherits_a_step(environment):
        return 1
    unstated = None if any(name in environment for name in _RANK_VARIABLES) else 1
    sizes = (int(environment[name]) for name in _SIZE_VARIABLES if name in environment)
    return next(sizes, unstated)


def launched_rank(environment: Mapping[str, str]) -> int:
    names = () if launched_size(environment) == 1 else (*_RANK_VARIABLES, "SLURM_PROCID")
    return next((int(environment[name]) for name in names if name in environment), 0)


def launcher_name(environment: Mapping[str, str]) -> str | None:
    """Such as "srun". None if there is no launcher, or if it is not a known one."""
    variables = _MPIRUN_VARIABLES | {"SLURM_STEP_NUM_TASKS": "srun"}
    return next((name for variable, name in variables.items() if variable in environment), None)


def ends_all_when_one_fails(environment: Mapping[str, str]) -> bool:
    """Whether the launcher kills the other processes when one fails, even before MPI starts."""
    if launcher_name(environment) == "srun":
        return environment.get("SLURM_KILL_BAD_EXIT") == "1"
    return "OMPI_COMM_WORLD_SIZE" in environment


def leave_lone_step(environment: MutableMapping[str, str]) -> None:
    """In a Slurm step where this process is alone, remove the variables that say otherwise.

    PETSc starts MPI even in one process, and MPI would then wait for other tasks, or abort.
    """
    if launcher_name(environment) == "srun" and launched_size(environment) == 1:
        for name in [name for name in environment if name.startswith(_STEP_PREFIXES)]:
            del environment[name]


def _only_inherits_a_step(environment: Mapping[str, str]) -> bool:
    """Whether this was run from the shell of `srun --pty`, or from a batch job that a step sent.

    Such a process has the step's variables, and is not one of its tasks. A real step that is
    started from that shell has the same variables, so only the ancestors tell them apart.
    """
    tasks = environment.get("SLURM_STEP_NUM_TASKS")
    if launcher_name(environment) != "srun" or environment.get("PMI_SIZE", tasks) != tasks:
        return False
    import psutil

    has_pty = "SLURM_PTY_PORT" in environment
    try:
        task = psutil.Process(int(environment["SLURM_TASK_PID"]))
        if (slurmstepd := task.parent()) and ".batch]" in " ".join(slurmstepd.cmdline()):
            return True
        return has_pty and task.pid != os.getpid() and bool(task.terminal())
    except (KeyError, psutil.Error):
        # A container may hide the task.
        return has_pty and (os.isatty(0) or "SLURM_TASK_PID" not in environment)


def usable_physical_cores() -> int:
    """How many cores this process may run on, with the hardware threads of one counted once."""
    import psutil

    if not hasattr(os, "sched_getaffinity"):
        return psutil.cpu_count(logical=False) or 1
    siblings = "/sys/devices/system/cpu/cpu{}/topology/thread_siblings_list"
    paths = [Path(siblings.format(cpu)) for cpu in os.sched_getaffinity(0)]
    return len({path.read_text() if path.exists() else path for path in paths})
