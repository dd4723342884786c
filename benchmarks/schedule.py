"""The efficiency of the paper's 81,000 rows on 1 to 512 ranks, by simulating the job's schedule.

python benchmarks/schedule.py PHOTOS

The time to make a row, to write it, and to hand it to another rank is measured first.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sonoset.generators.job.description import Job
from sonoset.generators.job.shards import Shard, equal_runs, plan_shards, row_bytes, rows_per_shard
from sonoset.generators.job.workspace import Workspace
from sonoset.generators.kinds import plan_rows
from sonoset.generators.world import World
from sonoset.generators.world.teams import Team
from sonoset.schemas import PhotosRecipe

PAPER_ROWS = {"train": 80_000, "validation": 500, "test": 500}
SAMPLE_ROWS = 160


class RowSeconds(NamedTuple):
    make: float
    write: float
    leave: float
    take: float


def measure(photos: Path, scratch: Path) -> tuple[RowSeconds, list[Shard]]:
    """The costs of a row, and the paper's shards."""
    recipe = PhotosRecipe(
        train=SAMPLE_ROWS, validation=0, test=0, rows_per_shard=SAMPLE_ROWS, solver="frontal"
    )
    world, workspace = World(), Workspace(scratch)
    job = Job(recipe, plan_rows(recipe, photos, world), Team(world), None)
    [shard], solver = job.shards(), job.solver()
    workspace.prepare([shard])
    rows = []

    def per_row(step) -> float:
        step()  # The first pass compiles and loads libraries.
        start = time.perf_counter()
        step()
        return (time.perf_counter() - start) / SAMPLE_ROWS

    def make() -> None:
        rows[:] = job.rows(shard, solver)

    def hand_over() -> None:
        workspace.leave_rows(shard, rows)
        list(workspace.take_rows(shard))

    making = per_row(make)
    writing = per_row(lambda: workspace.write_shard(shard, job.columns, rows))
    leaving = per_row(lambda: workspace.leave_rows(shard, rows))
    costs = RowSeconds(making, writing, leaving, max(per_row(hand_over) - leaving, 0))
    most = rows_per_shard(PAPER_ROWS, row_bytes(job.columns), job.simulation.nodes_per_row)
    return costs, plan_shards(PAPER_ROWS, most)


def simulated_seconds(shards: list[Shard], ranks: int, costs: RowSeconds) -> float:
    """As the job runs: each rank makes its rows, and then all join the shards that they share."""
    making, joining = np.zeros((2, ranks))
    dealt = list(equal_runs(shards, ranks))
    pieces = Counter(piece.path for _, piece in dealt)
    for rank, piece in dealt:
        storing = costs.write if pieces[piece.path] == 1 else costs.leave
        making[rank] += len(piece.indices) * (costs.make + storing)
    for number, shard in enumerate(each for each in shards if pieces[each.path] > 1):
        joining[number % ranks] += len(shard.indices) * (costs.take + costs.write)
    return making.max() + joining.max()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    with tempfile.TemporaryDirectory() as folder:
        costs, shards = measure(parser.parse_args().photos, Path(folder))
    print("ms a row:", *(f"{name} {1e3 * value:.2f}" for name, value in costs._asdict().items()))
    alone = simulated_seconds(shards, 1, costs)
    efficiency = {n: alone / n / simulated_seconds(shards, n, costs) for n in range(2, 513)}
    worst = min(efficiency, key=efficiency.__getitem__)
    print(*(f"{n} ranks: {efficiency[n]:.1%};" for n in (64, 256, 500, 512)))
    print(f"the worst from 2 to 512: {efficiency[worst]:.1%}, on {worst} ranks")
