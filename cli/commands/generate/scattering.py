"""`sonoset generate photos`, `phantoms` and `maps`, and `sonoset demo`."""

from collections.abc import Callable
from pathlib import Path

from .options import (
    DryRun,
    Exclude,
    Extend,
    Out,
    Preset,
    ProtocolOption,
    RanksPerSolve,
    RecipeFile,
    Rows,
    Seed,
    SolverOption,
    Sources,
)
from .running import recipe_loader, run_job, use_one_thread


def with_row_counts(kind: str) -> Callable[..., None]:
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
        extend: Extend = None,
        exclude: Exclude = None,
        ranks_per_solve: RanksPerSolve = 1,
        dry_run: DryRun = False,
    ) -> None:
        counts = {"train": train, "validation": validation, "test": test}
        load = recipe_loader(
            recipe, kind, preset, seed=seed, solver=solver, protocol=protocol, **counts
        )
        run_job(
            load,
            sources,
            out,
            dry_run,
            extend=extend,
            exclude=exclude,
            ranks_per_solve=ranks_per_solve,
        )

    return command


def maps(
    sources: Sources,
    out: Out,
    recipe: RecipeFile = None,
    seed: Seed = None,
    preset: Preset = None,
    solver: SolverOption = None,
    protocol: ProtocolOption = None,
    extend: Extend = None,
    exclude: Exclude = None,
    ranks_per_solve: RanksPerSolve = 1,
    dry_run: DryRun = False,
) -> None:
    """Your own sound-speed maps (.npy) to signals."""
    load = recipe_loader(recipe, "maps", preset, seed=seed, solver=solver, protocol=protocol)
    run_job(
        load, sources, out, dry_run, extend=extend, exclude=exclude, ranks_per_solve=ranks_per_solve
    )


def demo(out: Out = Path("out/demo")) -> None:
    """Make a small dataset, and a picture of it, with no download."""
    use_one_thread()
    from ....cards.demo import DEMO_RECIPE, demo_photos

    run_job(lambda _: DEMO_RECIPE, demo_photos(), out, dry_run=False)
