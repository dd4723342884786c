"""`sonoset generate photos`, `phantoms` and `maps`, and `sonoset demo`."""

from pathlib import Path
from typing import Annotated, Any

from .options import (
    DryRun,
    Exclude,
    Extend,
    Out,
    PixelSize,
    Positions,
    Preset,
    ProtocolOption,
    RanksPerSolve,
    RecipeFile,
    Rows,
    Seed,
    SolverOption,
    Sources,
    Wavefields,
    option,
)
from .running import recipe_loader, run_job, use_one_thread


def photos(
    sources: Sources,
    out: Out,
    train: Rows = None,
    validation: Rows = None,
    test: Rows = None,
    recipe: RecipeFile = None,
    seed: Seed = None,
    preset: Preset = None,
    positions: Positions = None,
    wavefields: Wavefields = None,
    solver: SolverOption = None,
    protocol: ProtocolOption = None,
    extend: Extend = None,
    exclude: Exclude = None,
    ranks_per_solve: RanksPerSolve = 1,
    dry_run: DryRun = False,
) -> None:
    """Photos to sound-speed maps and their signals."""
    _generate("photos", **locals())


def phantoms(
    sources: Sources,
    out: Out,
    train: Rows = None,
    validation: Rows = None,
    test: Rows = None,
    recipe: RecipeFile = None,
    seed: Seed = None,
    preset: Preset = None,
    positions: Positions = None,
    wavefields: Wavefields = None,
    pixel_size_mm: PixelSize = None,
    solver: SolverOption = None,
    protocol: ProtocolOption = None,
    extend: Extend = None,
    exclude: Exclude = None,
    ranks_per_solve: RanksPerSolve = 1,
    dry_run: DryRun = False,
) -> None:
    """Breast label volumes to maps and signals. The SOURCE 'synthetic' is built in."""
    _generate("phantoms", **locals())


def maps(
    sources: Sources,
    out: Out,
    recipe: RecipeFile = None,
    seed: Seed = None,
    preset: Preset = None,
    positions: Positions = None,
    wavefields: Wavefields = None,
    pixel_size_mm: PixelSize = None,
    array: Annotated[str | None, option("Which array of a file holds the maps.", "NAME")] = None,
    solver: SolverOption = None,
    protocol: ProtocolOption = None,
    extend: Extend = None,
    exclude: Exclude = None,
    ranks_per_solve: RanksPerSolve = 1,
    dry_run: DryRun = False,
) -> None:
    """Your own maps (.npy, .npz, .mat, HDF5 or NIfTI) to signals."""
    _generate("maps", **locals())


def demo(out: Out = Path("out/demo")) -> None:
    """Make a small dataset, and a picture of it, with no download."""
    use_one_thread()
    from ....cards.demo import DEMO_RECIPE, demo_photos

    run_job(lambda _: DEMO_RECIPE, demo_photos(), out, dry_run=False)


def _generate(
    kind: str,
    sources: list[Path],
    out: Path,
    recipe: Path | None,
    extend: str | None,
    exclude: Path | None,
    ranks_per_solve: int,
    dry_run: bool,
    **recipe_flags: Any,
) -> None:
    load = recipe_loader(recipe, kind, **recipe_flags)
    run_job(
        load, sources, out, dry_run, extend=extend, exclude=exclude, ranks_per_solve=ranks_per_solve
    )
