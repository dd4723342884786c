"""Refusing, before it starts, a job that cannot fit in memory or on the disk."""

import math
import resource
import shutil
import socket
from collections.abc import Iterator
from pathlib import Path

import psutil

from ... import solvers
from ...schemas.errors import InputError
from ...schemas.scattering import ScatteringRecipe
from ..world import World
from .description import Job

LIBRARY_BYTES = 250 * 10**6
"""What a rank holds before it solves anything."""
LEAST_SIGNAL_BYTES = 5
"""Of the 8 bytes of a stored complex value, compression never leaves less."""


def memory_per_rank(job: Job) -> int:
    if not (isinstance(job.recipe, ScatteringRecipe) and job.engine):
        return LIBRARY_BYTES
    cost = solvers.estimate_cost(
        job.recipe.acquisition,
        job.engine,
        attenuating=job.attenuating,
        ranks_per_solve=job.team.size,
    )
    return LIBRARY_BYTES + cost.bytes_per_rank


def check_memory(job: Job, world: World) -> None:
    """Collective."""
    needed = memory_per_rank(job)
    hosts = world.on_each(socket.gethostname)
    neighbours = hosts.count(hosts[world.rank])

    def check_this_rank() -> None:
        offered = memory_offered(neighbours)
        if needed > offered:
            raise InputError(
                f"This job needs about {needed / 1e9:,.1f} GB of memory for each rank, and with "
                f"{neighbours} on this machine each can have {offered / 1e9:,.1f} GB. Run fewer "
                "ranks on a machine, share solves with --ranks-per-solve, or use a smaller grid."
            )

    world.on_each(check_this_rank)


def memory_offered(ranks_on_machine: int) -> int:
    """One rank's share of the machine or of its batch job, within its own `ulimit -v`."""
    machine = psutil.virtual_memory().available + ranks_on_machine * LIBRARY_BYTES
    share = min([machine, *_cgroup_limits()]) // ranks_on_machine
    own_limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    return share if own_limit == resource.RLIM_INFINITY else min(share, own_limit)


def check_disk(job: Job, rows: int, out: Path) -> None:
    if not isinstance(job.recipe, ScatteringRecipe):
        return
    least = rows * LEAST_SIGNAL_BYTES * math.prod(job.recipe.acquisition.signal_shape)
    nearest = next(path for path in (out, *out.absolute().parents) if path.exists())
    free = shutil.disk_usage(nearest).free
    if least > free:
        raise InputError(
            f"{rows:,} rows need more than {least / 1e6:,.0f} MB, and the disk of {out} has "
            f"{free / 1e6:,.0f} MB of space left."
        )


def _cgroup_limits(
    membership: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")
) -> Iterator[int]:
    """Slurm and containers cap memory here, which the machine's own figures do not show."""
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controller, group = line.split(":", 2)
        name = {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller)
        relative = Path(group.lstrip("/"))
        for level in (relative, *relative.parents) if name else ():
            limit = root / controller / level / str(name)
            if limit.exists() and (text := limit.read_text().strip()).isdigit():
                yield int(text)
