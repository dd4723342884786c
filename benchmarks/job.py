"""The whole job on ring20: a row against the baseline, two ranks against one, and larger jobs.

python benchmarks/job.py PHOTOS [row] [ranks] [full] [--keep DIR]

PHOTOS must hold some JPEG files whose long side is 1024 pixels.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import tempfile
import time
from pathlib import Path

from baseline import baseline_seconds
from measure import measure_command
from PIL import Image

from sonoset.cards import generate, open_dataset
from sonoset.generators.job.shards import plan_shards, row_bytes, rows_per_shard
from sonoset.generators.world import World
from sonoset.schemas import PhotosRecipe
from sonoset.schemas.progress import Progress

ROWS = 2000
PAPER_ROWS = {"train": 80_000, "validation": 500, "test": 500}


class Stopwatch(Progress):
    """When each stage began, and when its last step was counted."""

    def __init__(self) -> None:
        self.began: dict[str, float] = {}
        self.ended: dict[str, float] = {}

    def start(self, description: str, total: int, done: int = 0) -> None:
        self.stage = description
        self.began[description] = time.perf_counter()

    def advance(self, steps: int = 1) -> None:
        self.ended[self.stage] = time.perf_counter()

    def seconds(self, stage: str) -> float:
        return self.ended[stage] - self.began[stage]


def distinct_photos(photos: Path, count: int, folder: Path) -> Path:
    """Full-size JPEG files that differ in their bytes, so that each is surveyed and decoded."""
    large = [path for path in sorted(photos.rglob("*.jpg")) if max(Image.open(path).size) == 1024]
    folder.mkdir()
    for index in range(count):
        content = large[index % len(large)].read_bytes() + str(index).encode()
        (folder / f"{index}.jpg").write_bytes(content)
    return folder


def counts(train: int, validation: int = 0, test: int = 0) -> list[object]:
    return ["--train", train, "--validation", validation, "--test", test]


def one_row(photos: Path, scratch: Path) -> None:
    source, watch = distinct_photos(photos, ROWS, scratch / "distinct"), Stopwatch()
    recipe = PhotosRecipe(train=ROWS, validation=0, test=0, solver="frontal")
    manifest = generate(recipe, [source], scratch / "row", world=World(progress=watch))
    maps = [row["sound_speed"] for row in open_dataset(scratch / "row").rows("train", limit=9)]
    baseline = baseline_seconds(maps, recipe.acquisition)
    survey, rows = (watch.seconds(stage) / ROWS for stage in ("Reading photos", "Rows"))
    print(f"baseline: {baseline * 1e3:.0f} ms a sample")
    print(f"decode, solve and write: {rows * 1e3:.1f} ms a row, {baseline / rows:.1f}x")
    whole = survey + rows
    print(f"with a new photo to survey each row: {whole * 1e3:.1f} ms, {baseline / whole:.1f}x")

    # A one-row job is all serial part: imports, the solver's plan, the figure and the card.
    few = distinct_photos(photos, 1, scratch / "few")
    serial = measure_command(1, "generate", "photos", few, "--out", scratch / "one", *counts(1))
    print(f"a job of one row: {serial.seconds:.1f} s")
    shards = plan_shards(PAPER_ROWS, rows_per_shard(PAPER_ROWS, row_bytes(manifest.columns), rows))
    total = sum(PAPER_ROWS.values())
    alone = serial.seconds + total * whole
    print(f"estimates for {total:,} rows of as many photos, in {len(shards)} shards:")
    for ranks in (64, 512):
        busiest = max(sum(len(s.indices) for s in shards[rank::ranks]) for rank in range(ranks))
        seconds = serial.seconds + busiest * rows + total / ranks * survey
        print(
            f"  {ranks} ranks: {seconds:.1f} s against {alone:.0f} s, {alone / seconds:.0f}x; "
            f"the rows alone {total / busiest:.0f}x"
        )


def two_ranks(photos: Path, scratch: Path) -> None:
    source = distinct_photos(photos, 500, scratch / "reused")
    one, two = (
        measure_command(n, "generate", "photos", source, "--out", scratch / f"{n}", *counts(4000))
        for n in (1, 2)
    )
    print(f"4,000 rows: {one.seconds:.1f} s on one rank, and {two.seconds:.1f} s on two: ", end="")
    print(f"{one.seconds / two.seconds:.2f}x, at {two.peak_megabytes:.0f} MB a rank")


def full_size(photos: Path, scratch: Path) -> None:
    out = scratch / "full"
    run = measure_command(2, "generate", "photos", photos, "--out", out, *counts(**PAPER_ROWS))
    size = sum(shard.size_bytes for shard in open_dataset(out).manifest.shards)
    print(f"81,000 rows on two ranks: {run.seconds:.0f} s, ", end="")
    print(f"{run.peak_megabytes:.0f} MB a rank, {size / 1e9:.2f} GB on disk")


if __name__ == "__main__":
    stages = {"row": one_row, "ranks": two_ranks, "full": full_size}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("stages", nargs="+", choices=stages)
    parser.add_argument("--keep", type=Path, help="a new folder, in which the datasets stay")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        scratch = options.keep or Path(temporary)
        scratch.mkdir(parents=True, exist_ok=True)
        for stage in options.stages:
            stages[stage](options.photos, scratch)
