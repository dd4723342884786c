"""Making a whole dataset: `generators` writes the shards, and this finishes the folder."""

import functools
import time
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from ..generators.job.checks import check_job_memory, settle_recipe
from ..generators.job.description import Job
from ..generators.job.folder import OutputFolder
from ..generators.job.forecast import Forecast, forecast_job
from ..generators.job.grid_accuracy import measure_accuracy
from ..generators.job.key_file import beside, key_path, write_private
from ..generators.job.workspace import Workspace
from ..generators.job.writing import check_complete, claim_folder, write_shards
from ..generators.kinds import Sources, as_paths, plan_rows, start_scan
from ..generators.readers.listing import source_names
from ..generators.readers.name_list import read_names
from ..generators.world import World
from ..generators.world.teams import Team
from ..schemas import InputError, Recipe
from ..schemas.manifest import CARD_NAME, MANIFEST_NAME, FileRecord, Manifest
from ..schemas.recipe_file import RECIPE_NAME, recipe_toml
from .card.text import EXAMPLES_FIGURE, with_new_card
from .dataset import StoredDataset, open_dataset
from .dataset.as_previous import as_previous


def generate(
    recipe: Recipe,
    sources: Sources,
    out: Path | str,
    *,
    world: World | None = None,
    ranks_per_solve: int = 1,
    **options: Any,
) -> Manifest:
    """Make a dataset, or resume an unfinished one. Under MPI, call this on every rank.

    Args:
        recipe: The kind of dataset and its settings.
        sources: The folders or files to make it from.
        out: A new or empty folder, or one that holds this dataset unfinished.
        world: The ranks that share the work. By default, all that the launcher started.
        ranks_per_solve: How many ranks share each PETSc solve.
        **options: `extend` is a folder or `owner/name[:config][@tag]` whose rows the new dataset
            keeps. `exclude` is a file or a list of the sources to leave out. The others are
            named as on the command line, such as `table` and `keep_names`.

    Returns:
        The finished dataset's manifest.

    Raises:
        OpenQuestions: If the files cannot tell who or what they show. Its `proposal` is a table
            of sources to check, and to give as `table`.
    """
    world = world or World.launched()
    folder = OutputFolder(Path(out).expanduser())
    with threadpool_limits(1):
        job = _prepare(recipe, sources, folder, world, ranks_per_solve=ranks_per_solve, **options)
        claimed = world.on_root(lambda: claim_folder(job, folder))
        if job.plan.key:
            key = world.on_root(lambda: write_private(key_path(folder.path), job.plan.key))
            world.progress.note(f"The key to the opaque names is {key}. Keep it private.")
        for suffix, content in job.plan.private_files.items():
            path = beside(folder.path, suffix)
            world.on_root(functools.partial(write_private, path, content))
            world.progress.note(f"Look at {path} before you publish. Keep it private.")
        if isinstance(claimed, Manifest):
            check_complete(claimed, folder, world)
            world.progress.note(f"{folder.path} holds this dataset already.")
            return claimed
        with claimed.explaining_loss():
            manifest = write_shards(job, claimed)
            return world.on_root(lambda: _finish(job, manifest, claimed, folder))


def forecast(
    recipe: Recipe, sources: Sources, out: Path | str, *, world: World | None = None, **options: Any
) -> Forecast:
    """Measure what `generate` would take with the same arguments. Nothing is written to `out`.

    Args:
        recipe: The kind of dataset and its settings.
        sources: The folders or files to make it from.
        out: The folder that the dataset would be written to.
        world: The ranks that would share the work. By default, all that the launcher started.
        **options: As for `generate`, with `ranks_per_solve`.

    Returns:
        The rows, the bytes of disk and of memory, and the seconds that the job needs.
    """
    world = world or World.launched()
    folder = OutputFolder(Path(out).expanduser())
    with threadpool_limits(1):
        started = time.perf_counter()
        job = _prepare(recipe, sources, folder, world, **options)
        return forecast_job(job, folder.path, time.perf_counter() - started)


def scan(
    recipe: Recipe, sources: Sources, out: Path | str, *, world: World | None = None, **options: Any
) -> None:
    """Write the table of sources, with proposals where the files cannot tell, and make nothing.

    Args:
        recipe: The kind of dataset and its settings.
        sources: The folders or files to list.
        out: The CSV file to write. One that is there already is kept under another name.
        world: The ranks that share the work. By default, all that the launcher started.
        **options: As for `generate`.
    """
    world, out = world or World.launched(), Path(out).expanduser()
    if out.suffix.lower() != ".csv":
        raise InputError(f"The table is written as CSV, so {out} must end in .csv.")
    options.pop("ranks_per_solve", None)
    recipe, options = _opened(recipe, out, world, **options)
    started = start_scan(recipe, sources, world, **options)
    started.report(started.table(), out, always=True)


def _prepare(
    recipe: Recipe, sources: Sources, folder: OutputFolder, world: World, **options: Any
) -> Job:
    """From the recipe to the job. What can be refused without reading the sources comes first."""
    team = Team(world, options.pop("ranks_per_solve", 1))
    recipe, options = _opened(recipe, folder.path, world, **options)
    previous, on_disk = options["previous"], [each for each in as_paths(sources) if each.exists()]
    names = list(source_names(on_disk).values())
    public = recipe.published(names if not previous or "site" not in previous.names else ())
    public = settle_recipe(public, previous and previous.recipe, folder, team)
    proposal = beside(folder.path, ".sources.csv")
    plan = plan_rows(recipe, sources, world, proposal=proposal, **options)
    job = Job(public, plan, team, previous)
    if job.simulation:
        chosen = " (auto)" if job.simulation.engine != getattr(recipe, "solver", "") else ""
        world.progress.note(f"Engine: {job.simulation.engine}{chosen}")
    if not world.on_root(folder.manifest):
        check_job_memory(job)
        job.accuracy = world.on_root(lambda: measure_accuracy(job))
    return job


def _opened(recipe: Recipe, out: Path, world: World, **options: Any) -> tuple[Recipe, dict]:
    """The recipe and the options, with the datasets and the files that they name opened."""
    extend, like, exclude = (options.pop(name, None) for name in ("extend", "like", "exclude"))
    extended, model = world.on_root(lambda: (_open(extend, out), _open(like, out)))
    if isinstance(exclude, Path | str):
        exclude = world.on_root(functools.partial(read_names, Path(exclude).expanduser()))
    return recipe.like(model.recipe) if model else recipe, {
        "previous": as_previous(extended, world) if extended else None,
        "exclude": exclude or (),
        "like": as_previous(model, world) if model else None,
        **options,
    }


def _open(address: Path | str | StoredDataset | None, out: Path) -> StoredDataset | None:
    dataset = open_dataset(address) if isinstance(address, Path | str) else address
    if dataset and dataset.folder and out.resolve().is_relative_to(dataset.folder):
        raise InputError(f"{dataset.name} is never changed, so --out must be a folder outside it.")
    return dataset


def _finish(job: Job, manifest: Manifest, workspace: Workspace, folder: OutputFolder) -> Manifest:
    from .card.examples import examples_png  # Only rank 0 loads the drawing libraries.

    files = {
        RECIPE_NAME: recipe_toml(job.recipe).encode(),
        EXAMPLES_FIGURE: examples_png(workspace.dataset, manifest, job.recipe),
        **job.plan.extra_files,
    }
    records = tuple(FileRecord.of_content(path, content) for path, content in files.items())
    manifest, card = with_new_card(manifest.model_copy(update={"files": records}), job.recipe)
    for path, content in {**files, CARD_NAME: card}.items():
        workspace.write_file(path, content)
    workspace.write_file(MANIFEST_NAME, manifest.to_json().encode())
    folder.complete(workspace)
    return manifest
