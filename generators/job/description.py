"""A recipe and its sources, settled into everything that must be known before a row is made."""

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from ... import solvers
from ...schemas import BmodeRecipe, MapsRecipe, PhantomsRecipe, PhotosRecipe
from ...schemas.columns import ID, Column, row_id
from ...schemas.errors import InputError
from ...schemas.recipe import Recipe
from ...schemas.scattering import Engine, ScatteringRecipe, simulated_columns
from ..plan import Plan, Row
from ..world import World
from ..world.teams import Team
from .folder import Identity, OutputFolder
from .shards import Shard, plan_shards, row_bytes, rows_per_shard
from .signals import Solve, with_signals

Sources = Sequence[Path | str] | Path | str

_LIBRARIES = ("sonoset", "numpy", "scipy", "pillow", "pyarrow", "datasets")


@dataclass(frozen=True)
class Job:
    recipe: Recipe
    """With `auto` replaced by the engine that it took."""
    plan: Plan
    columns: tuple[Column, ...]
    team: Team
    engine: Engine | None = None
    cost: solvers.Cost | None = None

    @property
    def attenuating(self) -> bool:
        return _has_attenuation(self.plan)

    def shards(self) -> list[Shard]:
        seconds = self.cost.seconds_per_row if self.cost else 0
        most_rows = self.recipe.rows_per_shard or rows_per_shard(
            self.plan.split_rows, row_bytes(self.columns), seconds
        )
        return plan_shards(self.plan.split_rows, most_rows)

    def identity(self) -> Identity:
        versions = {name: version(name) for name in _LIBRARIES}
        return Identity(
            recipe=self.recipe.model_dump(mode="json"),
            inputs_digest=self.plan.inputs_digest,
            versions=versions | (solvers.engine_versions(self.engine) if self.engine else {}),
        )

    def simulator(self, world: World) -> solvers.Simulator | None:
        """Collective: the root works out the geometry's plan, and all ranks receive it."""
        if not (isinstance(self.recipe, ScatteringRecipe) and self.engine):
            return None
        return solvers.Simulator(
            self.recipe.acquisition, self.engine, comm=self.team.comm, share=world.on_root
        )

    def rows(self, split: str, indices: range, solve: Solve | None) -> Iterator[Row]:
        for index, row in zip(indices, self.plan.rows(split, indices), strict=True):
            row = row | {"id": row_id(split, index)}
            yield with_signals(row, solve, self.attenuating) if solve else row


def plan_job(
    recipe: Recipe,
    sources: Sources,
    folder: OutputFolder,
    world: World,
    labels: Path | None = None,
    audit: Path | None = None,
    ranks_per_solve: int = 1,
) -> Job:
    """Collective. What can be refused without reading the sources is refused first."""
    team = Team.of(world, ranks_per_solve)
    if held := world.on_root(folder.identity):
        if isinstance(recipe, ScatteringRecipe) and recipe.solver == "auto":
            recipe = recipe.model_copy(update={"solver": held.recipe.get("solver", "auto")})
        folder.check_recipe(held, recipe.model_dump(mode="json"))
    if isinstance(recipe, ScatteringRecipe):
        solvers.check_resolution(recipe.acquisition, recipe.acquisition.water_speed_m_s)
        solvers.choose_engine(recipe.solver, ranks_per_solve=team.size)
    elif team.size > 1:
        raise InputError("--ranks-per-solve applies to scattering datasets alone.")

    listed = [sources] if isinstance(sources, str | Path) else sources
    plan = _plan_rows(recipe, [Path(each).expanduser() for each in listed], world, labels, audit)
    split_rows = {split: rows for split, rows in plan.split_rows.items() if rows}
    if not split_rows:
        raise InputError("Every split has 0 rows, so there is nothing to make.")
    plan = dataclasses.replace(plan, split_rows=split_rows)
    if isinstance(recipe, ScatteringRecipe):
        return _scattering_job(recipe, plan, team, world)
    return Job(recipe, plan, (ID, *plan.columns), team)


def _plan_rows(
    recipe: Recipe, sources: Sequence[Path], world: World, labels: Path | None, audit: Path | None
) -> Plan:
    # Imported here, since each kind brings libraries that the others do not need.
    if isinstance(recipe, BmodeRecipe):
        from ..bmode import plan_bmode

        return plan_bmode(recipe, sources, world, labels=labels, audit=audit)
    if labels or audit:
        raise InputError("A label table and an audit apply to B-mode datasets alone.")
    if isinstance(recipe, PhotosRecipe):
        from ..photos import plan_photos

        return plan_photos(recipe, sources, world)
    if isinstance(recipe, PhantomsRecipe):
        from ..phantoms import plan_phantoms

        return plan_phantoms(recipe, sources, world)
    assert isinstance(recipe, MapsRecipe)
    from ..maps.planning import plan_maps

    return plan_maps(recipe, sources, world)


def _scattering_job(recipe: ScatteringRecipe, plan: Plan, team: Team, world: World) -> Job:
    acquisition, attenuating = recipe.acquisition, _has_attenuation(plan)
    sound_speed = next(column for column in plan.columns if column.name == "sound_speed")
    solvers.check_resolution(acquisition, sound_speed.minimum or acquisition.water_speed_m_s)
    engine = world.on_root(lambda: solvers.choose_engine(recipe.solver, ranks_per_solve=team.size))
    world.progress.note(f"Engine: {engine}{' (auto)' if recipe.solver == 'auto' else ''}")
    return Job(
        recipe.model_copy(update={"solver": engine}),
        plan,
        (ID, *plan.columns, *simulated_columns(acquisition)),
        team,
        engine,
        # Costed for one rank to a solve: shard boundaries must not depend on how a job is run.
        solvers.estimate_cost(acquisition, engine, attenuating=attenuating),
    )


def _has_attenuation(plan: Plan) -> bool:
    return any(column.name == "attenuation" for column in plan.columns)
