"""`sonoset generate` and `sonoset demo`."""

import typer

from .bmode import bmode
from .scattering import demo, maps, phantoms, photos


def register(app: typer.Typer) -> None:
    group = typer.Typer(
        help="Make a dataset, alone or under mpirun or srun.",
        no_args_is_help=True,
        rich_markup_mode=None,
    )
    for command in (photos, phantoms, maps, bmode):
        group.command()(command)
    app.add_typer(group, name="generate")
    app.command()(demo)
