"""`sonoset generate` and `sonoset demo`."""

import datetime
import enum
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..exits import leave_at_once_when_stopped

if TYPE_CHECKING:
    from ...generators.job.forecast import Forecast
    from ...schemas import Manifest, Recipe

Solver = enum.StrEnum("Solver", ["auto", "petsc", "frontal"])
Protocol = enum.StrEnum("Protocol", ["grouped", "paper"])


def _option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False)


Sources = Annotated[list[Path], typer.Argument(metavar="SOURCE...", help="Folders or files.")]
Out = Annotated[Path, _option("A new folder, or an unfinished one to resume.", "DIR")]
Rows = Annotated[int | None, _option("Rows in this split; 0 leaves it out.", "N")]
RecipeFile = Annotated[Path | None, _option("Settings in TOML. Flags override them.", "FILE")]
Seed = Annotated[int | None, _option("Decides every random draw. [default: 0]", "N")]
Preset = Annotated[str | None, _option("ring20 (the default) or ring220.", "NAME")]
SolverOption = Annotated[Solver | None, _option("The engine. [default: auto]")]
ProtocolOption = Annotated[Protocol | None, _option("How to split. [default: grouped]")]
RanksPerSolve = Annotated[int, _option("Ranks that share each PETSc solve.", "K")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Print rows, disk, memory and time; write nothing.")
]

THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


def register(app: typer.Typer) -> None:
    group = typer.Typer(
        help="Make a dataset, alone or under mpirun or srun.",
        no_args_is_help=True,
        rich_markup_mode=None,
    )
    group.command("photos", help="Photos to maps and signals.")(_with_row_counts("photos"))
    phantoms = "Breast label volumes to maps and signals. The SOURCE 'synthetic' is built in."
    group.command("phantoms", help=phantoms)(_with_row_counts("phantoms"))
    group.command()(maps)
    group.command()(bmode)
    app.add_typer(group, name="generate")
    app.command()(demo)


def _with_row_counts(kind: str) -> Callable[..., None]:
    def command(
        sources: Sources,
        out: Out,
        train: Rows = None,
        validation: Rows = None,
        test: Rows = None,
        recipe: RecipeFile = None,
        seed: Seed = None,
        preset: Preset = None,
        solver: SolverOption = None,
        protocol: ProtocolOption = None,
        ranks_per_solve: RanksPerSolve = 1,
        dry_run: DryRun = False,
    ) -> None:
        counts = {"train": train, "validation": validation, "test": test}
        load = _loader(recipe, kind, preset, seed=seed, solver=solver, protocol=protocol, **counts)
        _run(load, sources, out, dry_run, ranks_per_solve=ranks_per_solve)

    return command


def maps(
    sources: Sources,
    out: Out,
    recipe: RecipeFile = None,
    seed: Seed = None,
    preset: Preset = None,
    solver: SolverOption = None,
    protocol: ProtocolOption = None,
    ranks_per_solve: RanksPerSolve = 1,
    dry_run: DryRun = False,
) -> None:
    """Your own sound-speed maps (.npy) to signals."""
    load = _loader(recipe, "maps", preset, seed=seed, solver=solver, protocol=protocol)
    _run(load, sources, out, dry_run, ranks_per_solve=ranks_per_solve)


def bmode(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A folder or a zip of images.")],
    out: Out,
    labels: Annotated[Path | None, _option("CSV or xlsx: file, label, patient.", "TABLE")] = None,
    audit: Annotated[Path | None, _option("The published audit of BUSI.", "FILE")] = None,
    recipe: RecipeFile = None,
    seed: Seed = None,
    protocol: ProtocolOption = None,
    dry_run: DryRun = False,
) -> None:
    """B-mode images to entropy and phase maps."""
    load = _loader(recipe, "bmode", seed=seed, protocol=protocol)
    _run(load, [source], out, dry_run, labels=labels, audit=audit)


def demo(out: Out = Path("out/demo")) -> None:
    """Make a small dataset, and a picture of it, with no download."""
    _use_one_thread()
    from ...cards.demo import DEMO_RECIPE, demo_photos

    _run(lambda: DEMO_RECIPE, demo_photos(), out, dry_run=False)


def _loader(
    path: Path | None, kind: str, preset: str | None = None, **flags: Any
) -> Callable[[], "Recipe"]:
    def load() -> "Recipe":
        from ...schemas import load_recipe

        plain = {key: getattr(flag, "value", flag) for key, flag in flags.items()}
        return load_recipe(path, kind, acquisition={"preset": preset} if preset else None, **plain)

    return load


def _run(
    load: Callable[[], "Recipe"], sources: list[Path], out: Path, dry_run: bool, **options: Any
) -> None:
    _use_one_thread()
    leave_at_once_when_stopped()
    from ...cards.generation import forecast, generate
    from ...generators.world import World
    from ..console import console_progress

    with console_progress() as progress:
        world = World.launched(progress)
        recipe = world.on_root(load)
        if dry_run:
            report = _forecast_report(forecast(recipe, sources, out, world=world, **options))
        else:
            report = _report(generate(recipe, sources, out, world=world, **options), out)
    print(report)


def _use_one_thread() -> None:
    """Before NumPy loads: a thread for each core, on each rank, would stall the machine."""
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, "1"))


def _report(manifest: "Manifest", out: Path) -> str:
    from ...cards.card.text import EXAMPLES_FIGURE

    left_out = manifest.provenance.left_out
    lines = [f"Left out {entry.source}: {entry.reason}" for entry in left_out[:10]]
    if left_out:
        lines.append(f"Left out in all: {len(left_out):,}. The manifest names each.")
    size = sum(shard.size_bytes for shard in manifest.shards)
    lines.append(f"{out}: {_row_counts(manifest.splits)}; {size / 1e6:,.1f} MB")
    return "\n".join([*lines, f"Picture: {out / EXAMPLES_FIGURE}"])


def _forecast_report(forecast: "Forecast") -> str:
    duration = datetime.timedelta(seconds=round(forecast.seconds))
    return (
        f"Rows:   {_row_counts(forecast.split_rows)}; {forecast.shards:,} shards\n"
        f"Disk:   {forecast.disk_bytes / 1e6:,.1f} MB\n"
        f"Memory: {forecast.memory_bytes_per_rank / 1e6:,.0f} MB a rank\n"
        f"Time:   {duration} on {forecast.ranks} rank(s): {forecast.setup_seconds:.1f} s "
        f"of set-up, and {forecast.seconds_per_row:.3g} s a row, "
        f"measured on {forecast.sampled_rows}"
    )


def _row_counts(splits: dict[str, int]) -> str:
    return ", ".join(f"{rows:,} {split}" for split, rows in splits.items()) + " rows"
