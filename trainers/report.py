"""Results as JSON, as tables and as figures."""

import itertools
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..cards.card.markdown import as_text
from ..cards.card.results import Results, Table
from ..cards.dataset import StoredDataset
from ..cards.predictions import Prediction, write_predictions
from .run_folder import Run, write_file


@dataclass(frozen=True)
class Report:
    """What `evaluate`, `predict` and `invert` return, and write to their folder."""

    scores: dict[str, Any]
    """Every number, as JSON."""
    tables: Sequence[Table]
    notes: Sequence[str] = ()
    """What a reader must know before trusting the tables."""
    figures: Mapping[str, bytes] = field(default_factory=dict)
    """PNG files, by name."""
    for_cards: Mapping[tuple[int, str], Results] = field(default_factory=dict)
    """The results for each card, by the dataset's index in the call and the run's name."""

    def markdown(self) -> str:
        parts = [*map(_markdown_table, self.tables), *map(as_text, self.notes)]
        return "\n\n".join(parts) + "\n"

    def write(self, out: Path) -> None:
        others = {"notes": list(self.notes), "figures": [f"{name}.png" for name in self.figures]}
        results = json.dumps(self.scores | others, indent=1, allow_nan=False)
        write_file(out / "results.json", (results + "\n").encode())
        write_file(out / "results.md", self.markdown().encode())
        for name, figure in self.figures.items():
            write_file(out / f"{name}.png", figure)


class Pairing(NamedTuple):
    """One run on one dataset, with names that are distinct within the report."""

    run: Run
    run_name: str
    dataset: StoredDataset
    dataset_name: str
    dataset_index: int
    file_name: str

    def results(self, tables: Iterable[Table], notes: Iterable[str], **scores: Any) -> Results:
        return Results(
            content_digest=self.dataset.manifest.content_digest,
            tables=tuple(tables),
            notes=(describe_run(self.run), *notes),
            scores=scores | {"training": run_summary(self.run)},
        )


def pairings(runs: Sequence[Run], datasets: Sequence[StoredDataset]) -> list[Pairing]:
    """Every run on every dataset, dataset by dataset."""
    run_names = distinct_names(run.name for run in runs)
    dataset_names = distinct_names(dataset.name for dataset in datasets)
    pairs = list(itertools.product(range(len(datasets)), range(len(runs))))
    files = distinct_names(f"{run_names[r]}-on-{dataset_names[d]}" for d, r in pairs)
    return [
        Pairing(runs[r], run_names[r], datasets[d], dataset_names[d], d, file)
        for (d, r), file in zip(pairs, files, strict=True)
    ]


def save_predictions(
    out: Path, name: str, predictions: Iterable[Prediction], dataset: StoredDataset
) -> None:
    path = out / "predictions" / f"{name}.parquet"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_predictions(path, predictions, dataset.manifest.content_digest)


def spread(values: ArrayLike) -> dict[str, float] | None:
    """The mean and the sample standard deviation, of those values that are defined."""
    known = np.asarray(values, float)
    known = known[np.isfinite(known)]
    if not known.size:
        return None
    return {"mean": float(known.mean()), "sd": float(known.std(ddof=int(known.size > 1)))}


def plus_minus(summary: Mapping[str, float] | None, digits: int = 1, factor: float = 1) -> str:
    if summary is None:
        return "n/a"
    return f"{factor * summary['mean']:.{digits}f} ± {factor * summary['sd']:.{digits}f}"


def describe_run(run: Run) -> str:
    record = run.record
    network = getattr(record.recipe, "network", None) or getattr(record.recipe, "backbone", "")
    names = " and ".join(each.name for each in record.datasets)
    return (
        f"{run.name}: {network}, trained on {names} for {record.spent.epochs:.4g} "
        f"epochs in {record.spent.seconds / 60:.1f} minutes ({record.device})."
    )


def run_summary(run: Run) -> dict[str, Any]:
    return run.record.model_dump(mode="json", exclude={"history"})


def distinct_names(names: Iterable[str]) -> list[str]:
    """Make names safe as file names, and number those that differ only in case or not at all."""
    taken: dict[str, str] = {}
    for name in names:
        stem = candidate = re.sub(r"[^\w.() -]+", "_", name).strip(". ") or "unnamed"
        number = 1
        while candidate.casefold() in taken:
            number += 1
            candidate = f"{stem}-{number}"
        taken[candidate.casefold()] = candidate
    return list(taken.values())


def _markdown_table(table: Table) -> str:
    rows = [table.header, *table.rows]
    lines = [" | ".join(map(as_text, row)) for row in rows]
    lines.insert(1, " | ".join(["---"] * len(table.header)))
    return f"**{as_text(table.title)}**\n\n" + "\n".join(f"| {line} |" for line in lines)
