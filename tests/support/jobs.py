"""A small job of each kind, with enough shards to be stopped in the middle."""

import contextlib
import subprocess
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import psutil

from sonoset.cards import generate
from sonoset.generators.phantoms import write_synthetic_breasts
from sonoset.schemas import load_recipe
from support.bmode import write_bmode_folder
from support.commands import command_line
from support.geometry import SMALL_RING, SMALL_RING_TOML
from support.photos import write_photos

KINDS = ["photos", "phantoms", "maps", "bmode"]


@dataclass
class SmallJob:
    kind: str
    source: Path
    recipe: Path
    options: tuple = ()

    def arguments(self, out):
        command = ["generate", self.kind, self.source, "--recipe", self.recipe]
        return [*command, *self.options, "--out", out]


def write_job(kind, folder):
    source, recipe = folder / "source [1] é", folder / "recipe.toml"
    source.mkdir(parents=True)
    text = "rows_per_shard = 5\n"
    if kind == "photos":
        write_photos(source)
    elif kind == "phantoms":
        write_synthetic_breasts(source)
    elif kind == "maps":
        contrast = np.random.default_rng(0).uniform(-50, 50, (300, *SMALL_RING.map_shape))
        np.save(source / "maps.npy", 1500 + contrast * SMALL_RING.ring_mask())
    else:
        write_bmode_folder(source, per_class=20)
        text = "rows_per_shard = 1\ntransform_size = 256\n"
    if kind in ("photos", "phantoms"):
        text += "train = 280\nvalidation = 5\ntest = 5\n"
    recipe.write_text(text if kind == "bmode" else text + SMALL_RING_TOML)
    return SmallJob(kind, source, recipe)


def write_extending_job(folder):
    """A photos job that adds rows to an earlier version, and drops one of its photos."""
    job, earlier = write_job("photos", folder), folder / "earlier"
    generate(load_recipe(job.recipe, "photos", train=140), job.source, earlier)
    (folder / "exclude.txt").write_text("train-000003")
    return replace(job, options=("--extend", earlier, "--exclude", folder / "exclude.txt"))


def staged_shards(out):
    # The folder changes under the search.
    with contextlib.suppress(OSError):
        return len(list(out.rglob("*.parquet")))
    return 0


@contextlib.contextmanager
def running(job, out, ranks, shards):
    """The job, once it has this many shards or has ended. It does not outlive the block."""
    with subprocess.Popen(
        command_line(*job.arguments(out), ranks=ranks),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            deadline = time.monotonic() + 300
            while process.poll() is None and staged_shards(out) < shards:
                assert time.monotonic() < deadline, "the job hangs"
                time.sleep(0.002)
            yield process
        finally:
            signal_all([*descendants(process), *([process] if process.poll() is None else [])], 9)


def descendants(process):
    if process.poll() is not None:
        return []
    return psutil.Process(process.pid).children(recursive=True)


def rank_processes(process):
    return [each for each in descendants(process) if each.name().startswith("python")]


def signal_all(processes, number):
    for each in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            each.send_signal(number)
