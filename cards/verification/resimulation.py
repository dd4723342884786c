"""Which rows are solved again, and by which engine."""

import functools
import itertools
from collections import Counter
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from ... import solvers
from ...generators.plan import Row, seeded_rng
from ...schemas.acquisition import Acquisition
from ...schemas.manifest import Manifest
from ...solvers.memory import check_memory

DEFAULT_SAMPLE_ROWS = 16
DEFAULT_SAMPLE_SECONDS = 60
"""By the estimate for the geometry, never by a clock: the sample is the same on any machine."""


@dataclass(frozen=True)
class Resimulator:
    acquisition: Acquisition
    engine: solvers.Engine
    attenuating: bool

    @classmethod
    def of(cls, manifest: Manifest, acquisition: Acquisition, solver: str) -> "Resimulator":
        """`auto` takes the engine that did not make the rows, where that is installed."""
        others = [each for each in solvers.installed_engines() if each != manifest.engine]
        requested = others[0] if solver == "auto" and others else solver
        attenuating = any(column.name == "attenuation" for column in manifest.columns)
        engine = solvers.choose_engine(requested)
        return cls(acquisition, engine, attenuating)

    @property
    def cost(self) -> solvers.Cost:
        return solvers.estimate_cost(self.acquisition, self.engine, attenuating=self.attenuating)

    def default_sample(self) -> int:
        affordable = int(DEFAULT_SAMPLE_SECONDS / self.cost.seconds_per_row)
        return max(1, min(DEFAULT_SAMPLE_ROWS, affordable))

    def check_memory(self, ranks_on_machine: int) -> None:
        check_memory(
            self.cost.bytes_per_rank,
            f"Solving a row again with {self.engine}",
            "Run fewer ranks on a machine, choose the other --solver, or check all but the solves "
            "with --sample 0",
            ranks_on_machine,
        )

    def signals(self, row: Row) -> NDArray[Any]:
        return self._simulator.signals(row["sound_speed"], row.get("attenuation"))

    @functools.cached_property
    def _simulator(self) -> solvers.Simulator:
        return solvers.Simulator(self.acquisition, self.engine)


def sample_rows(manifest: Manifest, count: int, seed: int) -> dict[str, Container[int]]:
    """`count` row numbers within shards, by the shard's path. The splits take turns."""
    if count >= sum(manifest.splits.values()):
        return {shard.path: range(shard.rows) for shard in manifest.shards}
    draws = (
        [
            (split, int(index))
            for index in seeded_rng(seed, "verify", split).choice(rows, min(count, rows), False)
        ]
        for split, rows in manifest.splits.items()
    )
    turns = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*draws)))
    drawn = set(itertools.islice(turns, count))
    chosen: dict[str, Container[int]] = {}
    starts: Counter[str] = Counter()
    for shard in manifest.shards:
        start = starts[shard.split]
        chosen[shard.path] = {n for n in range(shard.rows) if (shard.split, start + n) in drawn}
        starts[shard.split] += shard.rows
    return chosen
