"""Milliseconds a row for each way of reading a dataset: `python benchmarks/reading.py DATASET`."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import datasets

from sonoset.cards import open_dataset, verify
from sonoset.cards.diversity import compare
from sonoset.cards.viewing import select_rows, to_fiftyone
from sonoset.cards.viewing.database import connected_database


def report(name: str, rows: int, work: Callable[[], object]) -> None:
    started = time.perf_counter()
    work()
    print(f"{name}: {1000 * (time.perf_counter() - started) / rows:.2f} ms a row")


def main(address: str, scratch: Path) -> None:
    datasets.disable_progress_bars()
    dataset = open_dataset(address)
    split, rows = next(iter(dataset.manifest.splits.items()))
    arrays = [column.name for column in dataset.manifest.columns if column.is_array] or ["bmode"]

    all_rows = sum(dataset.manifest.splits.values())
    report("verify --sample 0", all_rows, lambda: verify(dataset, sample=0))
    report("StoredDataset.rows", rows, lambda: sum(1 for _ in dataset.rows(split)))
    report("load_dataset, first call", rows, lambda: dataset.load(split, cache_dir=scratch))
    loaded = dataset.load(split, cache_dir=scratch).with_format("numpy")
    report("its rows, all columns", rows, lambda: sum(1 for _ in loaded))
    chosen = loaded.select_columns(arrays)
    report(f"its rows, {', '.join(arrays)}", rows, lambda: sum(1 for _ in chosen))
    if "sound_speed" in arrays:
        report("compare", rows, lambda: compare([address]))
    selection = select_rows(address)
    with connected_database(scratch / "database"):
        report("view", len(selection), lambda: to_fiftyone(selection, scratch).delete())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(sys.argv[1], Path(folder))
