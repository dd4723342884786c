"""What a job would take, measured on a few of its own rows."""

import math
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

from .checks import free_disk_bytes
from .description import Job
from .parquet import write_parquet

SAMPLE_SECONDS = 3
MOST_SAMPLED_ROWS = 100
COPYING_COST = 0.2
"""The time to copy a row of the previous version, as a share of the time to make one."""


@dataclass(frozen=True)
class Forecast:
    split_rows: dict[str, int]
    shards: int
    ranks: int
    sampled_rows: int
    disk_bytes: int
    free_disk_bytes: int
    wavefield_bytes_per_row: int
    """Before compression."""
    memory_bytes_per_rank: int
    survey_seconds: float
    setup_seconds: float
    seconds_per_row: float
    seconds: float
    """The whole job on this many ranks: the survey of the sources, the set-up and the rows."""


def forecast_job(job: Job, out: Path, survey_seconds: float) -> Forecast:
    """Call on every rank. All teams make the same rows, to load the machine as the job will."""
    shards, world = job.shards(), job.team.world
    # New rows are the ones that take the time.
    sampled = max(shards, key=lambda each: len(each.indices) - job.old_row_count(each))
    fresh = sampled.indices[job.old_row_count(sampled) :] or sampled.indices
    started = time.perf_counter()
    solver = job.solver()

    def sample() -> tuple[int, float, int]:
        with job.team.solving(solver) as solve, tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch) / "sample.parquet"

            def timed(indices: range) -> tuple[int, float, int]:
                start = time.perf_counter()
                write_parquet(path, job.columns, job.rows(sampled._replace(indices=indices), solve))
                return len(indices), time.perf_counter() - start, path.stat().st_size

            if not job.team.is_leader:
                return 0, 0, 0
            timed(fresh[:1])  # The first row pays for warming up.
            one = timed(fresh[:1])
            count = min(MOST_SAMPLED_ROWS, int(SAMPLE_SECONDS / one[1]))
            return timed(fresh[:count]) if count > 1 else one

    rows, seconds, size = world.on_each(sample)[0]
    setup_seconds = time.perf_counter() - started - seconds
    copied = sum(map(job.old_row_count, shards))
    busiest = math.ceil((job.row_count - copied + COPYING_COST * copied) / job.team.count)
    return Forecast(
        split_rows=dict(job.plan.split_rows),
        shards=len(shards),
        ranks=world.size,
        sampled_rows=rows,
        disk_bytes=math.ceil(size / rows * job.row_count),
        free_disk_bytes=world.on_root(lambda: free_disk_bytes(out)),
        wavefield_bytes_per_row=job.simulation.wavefield_bytes_per_row if job.simulation else 0,
        memory_bytes_per_rank=max(world.on_each(_peak_memory_bytes)),
        survey_seconds=survey_seconds,
        setup_seconds=setup_seconds,
        seconds_per_row=seconds / rows,
        seconds=survey_seconds + setup_seconds + busiest * seconds / rows,
    )


def _peak_memory_bytes() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak if sys.platform == "darwin" else peak * 1024
