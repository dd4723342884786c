"""Measuring, before a job starts, how well its grid resolves its own rows."""

from itertools import islice

from ... import solvers
from ...schemas import InputError
from ...schemas.manifest import Accuracy
from ...schemas.medium import medium_maps
from ...solvers.accuracy import MAX_GRID_ERROR
from ...solvers.memory import TooLittleMemory
from .description import Job
from .shards import Shard

MOST_ROWS = 3
ROWS_PER_MEASURED_ROW = 100
"""One measurement takes about as long as this many rows, so a small job makes fewer."""


def measure_accuracy(job: Job) -> Accuracy | None:
    """Solve a few rows on a finer grid. None if there are no signals, or that grid cannot fit.

    A version that only withdraws rows solves none, and so is never refused.
    """
    if not job.simulation:
        return None
    acquisition = job.simulation.recipe.acquisition
    wholes = [Shard(split, range(count), "") for split, count in job.plan.split_rows.items()]
    new = [each for each in wholes if job.old_row_count(each) < len(each.indices)]
    if is_solving := bool(new or job.plan.corrected):
        solvers.check_pairs(acquisition)
    # The last rows of the splits in turn, which are new ones if there are any.
    count = min(MOST_ROWS, 1 + job.row_count // ROWS_PER_MEASURED_ROW)
    last = [slice(-back, 1 - back or None) for back in range(1, count + 1)]
    ends = (each.part(row) for row in last for each in new or wholes)
    rows = list(islice((row for each in ends for row in job.rows(each, None)), count))
    try:
        errors = solvers.grid_errors(list(map(medium_maps, rows)), acquisition)
    except TooLittleMemory:
        return None
    worst, row = max(zip(errors, rows, strict=True), key=lambda pair: pair[0])
    if worst.error > MAX_GRID_ERROR and is_solving:
        raise InputError(
            f"The grid is too coarse for these maps: on a finer one, the signals of {row['id']} "
            f"change by {worst.error:.0%}, and the limit is {MAX_GRID_ERROR:.0%}. In a recipe, set "
            f"acquisition.spacing_m = {worst.spacing_m:g}, and give maps that are as fine."
        )
    return Accuracy(rows=tuple(each["id"] for each in rows), error=float(f"{worst.error:.2g}"))
