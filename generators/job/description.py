"""A job: a recipe and its plan, with everything else that is known before a row is made."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib.metadata import version
from typing import Self

from ... import solvers
from ...schemas.columns import ID, Column, row_id
from ...schemas.recipe import Recipe
from ...schemas.scattering import ScatteringRecipe
from ..plan import Plan, Row
from ..world import World
from ..world.teams import Team
from .folder import Identity
from .shards import Shard, plan_shards, row_bytes, rows_per_shard
from .simulation import Simulation

_LIBRARIES = ("sonoset", "numpy", "scipy", "pillow", "pyarrow", "datasets")


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    plan: Plan
    team: Team
    simulation: Simulation | None
    """None for a dataset that has no signals."""

    @classmethod
    def of(cls, recipe: Recipe, plan: Plan, team: Team) -> Self:
        if isinstance(recipe, ScatteringRecipe):
            return cls(recipe, plan, team, Simulation.of(recipe, plan.columns))
        return cls(recipe, plan, team, None)

    @property
    def columns(self) -> tuple[Column, ...]:
        return (ID, *self.plan.columns, *(self.simulation.columns if self.simulation else ()))

    @property
    def row_count(self) -> int:
        return sum(self.plan.split_rows.values())

    def shards(self) -> list[Shard]:
        # Costed for one rank to a solve: shard boundaries must not depend on how a job is run.
        seconds = self.simulation.cost().seconds_per_row if self.simulation else 0
        most_rows = self.recipe.rows_per_shard or rows_per_shard(
            self.plan.split_rows, row_bytes(self.columns), seconds
        )
        return plan_shards(self.plan.split_rows, most_rows)

    def identity(self) -> Identity:
        versions = {name: version(name) for name in _LIBRARIES}
        if self.simulation:
            versions |= solvers.engine_versions(self.simulation.engine)
        return Identity(
            recipe=self.recipe.model_dump(mode="json"),
            inputs_digest=self.plan.inputs_digest,
            versions=versions,
        )

    def simulator(self, world: World) -> solvers.Simulator | None:
        """Set up the engine, if the job has one. Call on every rank."""
        return self.simulation.simulator(self.team, world) if self.simulation else None

    def rows(self, shard: Shard, simulator: solvers.Simulator | None) -> Iterator[Row]:
        made = self.plan.rows(shard.split, shard.indices)
        for index, row in zip(shard.indices, made, strict=True):
            row = row | {"id": row_id(shard.split, index)}
            yield self.simulation.complete(row, simulator) if self.simulation and simulator else row
