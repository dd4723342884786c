"""A job: a recipe and its plan, with everything else that is known before a row is made."""

from collections.abc import Iterator
from importlib.metadata import version

from ... import solvers
from ...schemas import Recipe, ScatteringRecipe
from ...schemas.columns import ID, row_id
from ...schemas.lineage import Lineage
from ...schemas.manifest import Accuracy
from ..plan import Plan, Row, digest
from ..previous import Previous
from ..world.teams import Solver, Team
from .extension import Extension
from .folder import Identity
from .shards import Shard, plan_shards, row_bytes, rows_per_shard
from .simulation import Simulation

_LIBRARIES = ("sonoset", "numpy", "scipy", "pillow", "shapely", "pyarrow", "datasets")


class Job:
    accuracy: Accuracy | None = None
    """The grid's error, once that has been measured."""
    simulation: Simulation | None = None
    """None for a dataset that has no signals."""
    extension: Extension | None = None
    """None for a first version."""

    def __init__(self, recipe: Recipe, plan: Plan, team: Team, previous: Previous | None) -> None:
        self.recipe, self.plan, self.team = recipe, plan, team
        self.row_count = sum(plan.split_rows.values())
        self.columns = (ID, *plan.columns)
        self.lineage = Lineage(excluded=tuple(sorted(plan.excluded)), withdrawals=plan.withdrawals)
        if isinstance(recipe, ScatteringRecipe):
            self.simulation = Simulation(recipe, plan.columns)
            self.columns += self.simulation.columns
        if previous:
            self.extension = Extension(previous, plan, self.columns)
            self.columns, self.lineage = self.extension.columns, self.extension.lineage()

    def shards(self) -> list[Shard]:
        nodes = self.simulation.nodes_per_row if self.simulation else 0
        most_rows = rows_per_shard(self.plan.split_rows, row_bytes(self.columns), nodes)
        return plan_shards(self.plan.split_rows, self.recipe.rows_per_shard or most_rows)

    def identity(self) -> Identity:
        versions = {name: version(name) for name in _LIBRARIES}
        if self.simulation:
            versions |= solvers.engine_versions(self.simulation.engine)
        lineage = self.lineage.model_dump(exclude={"extends": {"name"}})
        inputs, recipe = [self.plan.inputs_digest, lineage], self.recipe.model_dump(mode="json")
        return Identity(recipe=recipe, inputs_digest=digest(inputs), versions=versions)

    def solver(self) -> Solver | None:
        """Set up the engine, if the job has one. Call on every rank."""
        return self.simulation.set_up(self.team) if self.simulation else None

    def old_row_count(self, shard: Shard) -> int:
        """How many of the shard's rows are copied from the previous version. They come first."""
        kept = self.extension.kept.row_count(shard.split) if self.extension else 0
        return min(max(kept - shard.indices.start, 0), len(shard.indices))

    def rows(self, shard: Shard, solver: Solver | None) -> Iterator[Row]:
        """The shard's rows. Without a solver, the new ones have no signals."""

        def made(indices: range) -> Iterator[Row]:
            planned = zip(indices, self.plan.rows(split, indices), strict=True)
            rows = (row | {"id": row_id(split, index)} for index, row in planned)
            return solver(rows) if solver else rows

        split, old_count = shard.split, self.old_row_count(shard)
        if self.extension and old_count:
            yield from self.extension.old_rows(split, shard.indices[:old_count], made)
        if new := shard.indices[old_count:]:
            skipped = self.extension.retired_ids(split) if self.extension else 0
            yield from made(range(new.start + skipped, new.stop + skipped))
