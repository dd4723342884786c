"""`sonoset generate bmode`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import (
    DryRun,
    Out,
    ProtocolOption,
    RecipeFile,
    Seed,
    option,
)
from .running import recipe_loader, run_job


def bmode(
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A folder or a zip of images.")],
    out: Out,
    labels: Annotated[Path | None, option("CSV or xlsx: file, label, patient.", "TABLE")] = None,
    audit: Annotated[Path | None, option("The published audit of BUSI.", "FILE")] = None,
    recipe: RecipeFile = None,
    seed: Seed = None,
    protocol: ProtocolOption = None,
    dry_run: DryRun = False,
) -> None:
    """B-mode images to entropy and phase maps."""
    load = recipe_loader(recipe, "bmode", seed=seed, protocol=protocol)
    run_job(load, [source], out, dry_run, labels=labels, audit=audit)
