"""Start-up time and memory as a source folder grows: `python benchmarks/sources.py`."""

import io
import os
import tempfile
from pathlib import Path

import numpy as np
from measure import measure_command
from PIL import Image

DISTINCT = 1000


def grow(folder: Path, start: int, stop: int) -> None:
    """Hard links keep the folder small on disk, and are listed like any other file."""
    for index in range(start, stop):
        path = folder / f"{index:016x}.jpg"
        if index < DISTINCT:
            buffer = io.BytesIO()
            pixels = np.random.default_rng(index).integers(0, 256, (128, 128), np.uint8)
            Image.fromarray(pixels).save(buffer, "JPEG")
            path.write_bytes(buffer.getvalue())
        else:
            os.link(folder / f"{index % DISTINCT:016x}.jpg", path)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        source, files, smallest = Path(scratch, "photos"), 0, None
        source.mkdir()
        for count in (DISTINCT, 80_000, 800_000):
            grow(source, files, count)
            files, out = count, Path(scratch, str(count))
            run = measure_command(1, "generate", "photos", source, "--out", out, "--train", 8)
            smallest = smallest or run
            print(
                f"10 rows from {count:,} files: {run.seconds:.1f} s "
                f"({run.seconds / smallest.seconds:.2f}x), {run.peak_megabytes:.0f} MB "
                f"({run.peak_megabytes / smallest.peak_megabytes:.2f}x)"
            )
