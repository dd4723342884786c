"""Making a whole dataset: `generators` writes the shards, and this finishes the folder."""

import itertools
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from ..generators.job.description import Job
from ..generators.job.folder import OutputFolder
from ..generators.job.forecast import Forecast, forecast_job
from ..generators.job.settling import settle_recipe
from ..generators.job.workspace import Workspace
from ..generators.job.writing import check_complete, claim_folder, write_shards
from ..generators.kinds import Sources, plan_rows
from ..generators.plan import Row
from ..generators.world import World
from ..generators.world.teams import Team
from ..schemas.manifest import MANIFEST_NAME, FileRecord, Manifest
from ..schemas.recipe import Recipe
from ..schemas.recipe_file import RECIPE_NAME, recipe_toml
from ..schemas.scattering import ScatteringRecipe
from ..solvers.analytic import hankel_field
from .card.text import EXAMPLES_FIGURE, write_card
from .dataset.shard_reader import read_shard

EXAMPLE_COUNT = 5


def generate(
    recipe: Recipe,
    sources: Sources,
    out: Path | str,
    *,
    world: World | None = None,
    ranks_per_solve: int = 1,
    **options: Any,
) -> Manifest:
    """Make the recipe's dataset in `out`, or resume it there. Under MPI, all ranks call this."""
    world = world or World.launched()
    folder = OutputFolder(Path(out).expanduser())
    with threadpool_limits(1):
        job = _prepare(recipe, sources, folder, world, ranks_per_solve, options)
        workspace = claim_folder(job, folder, world)
        if workspace is None:
            manifest = check_complete(folder, world)
            world.progress.note(f"{folder.path} holds this dataset already.")
            return manifest
        with workspace.explaining_loss():
            manifest = write_shards(job, workspace, world)
            return world.on_root(lambda: _finish(job, manifest, workspace, folder))


def forecast(
    recipe: Recipe,
    sources: Sources,
    out: Path | str,
    *,
    world: World | None = None,
    ranks_per_solve: int = 1,
    **options: Any,
) -> Forecast:
    """What `generate` would take with the same arguments. Nothing is written to `out`."""
    world = world or World.launched()
    folder = OutputFolder(Path(out).expanduser())
    with threadpool_limits(1):
        job = _prepare(recipe, sources, folder, world, ranks_per_solve, options)
        return forecast_job(job, folder.path, world)


def _prepare(
    recipe: Recipe,
    sources: Sources,
    folder: OutputFolder,
    world: World,
    ranks_per_solve: int,
    options: dict[str, Any],
) -> Job:
    team = Team.of(world, ranks_per_solve)
    settled = settle_recipe(recipe, folder, team, world)
    job = Job.of(settled, plan_rows(settled, sources, world, **options), team)
    if job.simulation:
        chosen = " (auto)" if settled != recipe else ""
        world.progress.note(f"Engine: {job.simulation.engine}{chosen}")
    return job


def _finish(job: Job, manifest: Manifest, workspace: Workspace, folder: OutputFolder) -> Manifest:
    from .card.figures import example_figure, png_bytes

    recipe = job.recipe
    water = hankel_field(recipe.acquisition) if isinstance(recipe, ScatteringRecipe) else None
    figure = example_figure(_examples(workspace.dataset, manifest), manifest.columns, water)
    files = {
        RECIPE_NAME: recipe_toml(recipe).encode(),
        EXAMPLES_FIGURE: png_bytes(figure),
        **job.plan.extra_files,
    }
    for path, content in files.items():
        workspace.write_file(path, content)
    records = tuple(FileRecord.of(workspace.dataset, path) for path in files)
    manifest = write_card(workspace.dataset, manifest.model_copy(update={"files": records}), recipe)
    workspace.write_file(MANIFEST_NAME, manifest.to_json().encode())
    folder.complete(workspace)
    return manifest


def _examples(folder: Path, manifest: Manifest) -> list[Row]:
    """Rows from all over the dataset, since neighbours may be alike or of one class."""
    step = max(1, len(manifest.shards) // EXAMPLE_COUNT)
    first_rows = [
        list(itertools.islice(read_shard(folder / shard.path, manifest.columns), EXAMPLE_COUNT))
        for shard in manifest.shards[::step][:EXAMPLE_COUNT]
    ]
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*first_rows))
    return list(itertools.islice(filter(None, in_turn), EXAMPLE_COUNT))
