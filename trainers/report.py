"""Results as JSON, as tables and as figures."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from ..cards.card.figures import png_bytes
from ..cards.card.markdown import as_text
from ..cards.card.results import Results, Table
from .run_folder import Run, write_whole


@dataclass(frozen=True)
class Report:
    scores: dict[str, Any]
    """Every number, as JSON."""
    tables: Sequence[Table]
    notes: Sequence[str] = ()
    """What a reader must know before trusting the tables."""
    figures: Mapping[str, Figure] = field(default_factory=dict)
    for_cards: Mapping[tuple[int, str], Results] = field(default_factory=dict)
    """By the dataset's place in the call and the run's name."""

    def markdown(self) -> str:
        parts = [*map(_markdown_table, self.tables), *map(as_text, self.notes)]
        return "\n\n".join(parts) + "\n"

    def write(self, out: Path) -> None:
        others = {"notes": list(self.notes), "figures": [f"{name}.png" for name in self.figures]}
        results = json.dumps(self.scores | others, indent=1, allow_nan=False)
        write_whole(out / "results.json", (results + "\n").encode())
        write_whole(out / "results.md", self.markdown().encode())
        for name, figure in self.figures.items():
            write_whole(out / f"{name}.png", png_bytes(figure))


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
    return (
        f"{run.name}: {network}, trained on {record.dataset.name} for {record.spent.epochs:.4g} "
        f"epochs in {record.spent.seconds / 60:.1f} minutes ({record.device})."
    )


def run_summary(run: Run) -> dict[str, Any]:
    return run.record.model_dump(mode="json", exclude={"history"})


def distinct_names(names: Iterable[str]) -> list[str]:
    """Names fit for files, numbered where they would otherwise be the same on any system."""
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
