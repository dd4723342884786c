"""What `mpirun` and `srun` tell their processes, read without starting MPI."""

import os
from collections.abc import Mapping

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


def launched_size(environment: Mapping[str, str]) -> int | None:
    """How many processes were started together, or None if the launcher does not say."""
    for name in _SIZE_VARIABLES:
        if name in environment:
            return int(environment[name])
    return None if any(name in environment for name in _RANK_VARIABLES) else 1


def launched_rank(environment: Mapping[str, str]) -> int:
    for name in (*_RANK_VARIABLES, "SLURM_PROCID"):
        if name in environment:
            return int(environment[name])
    return 0


def usable_cores() -> int:
    """How many hardware threads this process may run on. A scheduler grants only some."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
