"""The whole job on ring20, from JPEG to shard and with its start-up, against the baseline.

python benchmarks/job.py PHOTOS [reused] [distinct] [full]

`reused` makes 4,000 rows from the folder as it is. `distinct` makes them from 4,000 different
photos of 1024 × 768 pixels, each a mosaic of the folder's. `full` makes the paper's 81,000 rows.
"""

import os

os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")

import argparse
import tempfile
from pathlib import Path

import numpy as np
from baseline import baseline_seconds
from measure import Measured, measure_command
from PIL import Image

from sonoset.cards import open_dataset

ROWS = {"train": 3200, "validation": 400, "test": 400}
PAPER_ROWS = {"train": 80_000, "validation": 500, "test": 500}
TILE = 256


def generate(photos: Path, out: Path, ranks: int, rows: dict[str, int]) -> Measured:
    counts = [f"--{split}={count}" for split, count in rows.items()]
    return measure_command(ranks, "generate", "photos", photos, "--out", out, *counts)


def one_and_two_ranks(photos: Path, scratch: Path) -> None:
    one, two = (generate(photos, scratch / f"{ranks}", ranks, ROWS) for ranks in (1, 2))
    dataset, count = open_dataset(scratch / "1"), sum(ROWS.values())
    maps = [row["sound_speed"] for row in dataset.rows("train", limit=9)]
    baseline = baseline_seconds(maps, dataset.acquisition)
    used = sum(dataset.manifest.provenance.details.photos.values())
    print(
        f"{count:,} rows of {used:,} photos: {one.seconds:.1f} s on one rank, "
        f"{baseline * count / one.seconds:.0f}x the baseline's {baseline:.2f} s a row; "
        f"{two.seconds:.1f} s on two, {one.seconds / two.seconds:.2f}x faster, "
        f"at {two.peak_megabytes:.0f} MB a rank"
    )


def distinct(photos: Path, scratch: Path) -> None:
    rng, folder = np.random.default_rng(0), scratch / "mosaics"
    pictures = [
        np.asarray(Image.open(each).convert("RGB")) for each in sorted(photos.rglob("*.jpg"))
    ]
    pictures = [each for each in pictures if min(each.shape[:2]) > TILE]

    def tile() -> np.ndarray:
        picture = pictures[rng.integers(len(pictures))]
        y, x = (rng.integers(side - TILE) for side in picture.shape[:2])
        return picture[y : y + TILE, x : x + TILE]

    folder.mkdir()
    for number in range(sum(ROWS.values())):
        mosaic = np.vstack([np.hstack([tile() for _ in range(4)]) for _ in range(3)])
        Image.fromarray(mosaic).save(folder / f"{number}.jpg", quality=90)
    one_and_two_ranks(folder, scratch)


def full(photos: Path, scratch: Path) -> None:
    run = generate(photos, scratch / "full", 2, PAPER_ROWS)
    size = sum(shard.size_bytes for shard in open_dataset(scratch / "full").manifest.shards)
    print(
        f"81,000 rows on two ranks: {run.seconds:.0f} s, {run.peak_megabytes:.0f} MB a rank, "
        f"{size / 1e9:.2f} GB on disk"
    )
    check = measure_command(2, "verify", scratch / "full")
    print(f"verify: {check.seconds:.0f} s, {check.peak_megabytes:.0f} MB a rank")


if __name__ == "__main__":
    stages = {"reused": one_and_two_ranks, "distinct": distinct, "full": full}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path)
    parser.add_argument("stages", nargs="+", choices=stages)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as first:
        # The solver is compiled once for each installation, which is no part of a job.
        generate(options.photos, Path(first), 1, dict.fromkeys(ROWS, 1))
    for stage in options.stages:
        with tempfile.TemporaryDirectory() as scratch:
            stages[stage](options.photos, Path(scratch))
