"""`sonoset generate` and `sonoset demo`."""

import typer

from .bmode import bmode
from .scattering import demo, maps, with_row_counts


def register(app: typer.Typer) -> None:
    group = typer.Typer(
        help="Make a dataset, alone or under mpirun or srun.",
        no_args_is_help=True,
        rich_markup_mode=None,
    )
    group.command("photos", help="Photos to maps and signals.")(with_row_counts("photos"))
    phantoms = "Breast label volumes to maps and signals. The SOURCE 'synthetic' is built in."
    group.command("phantoms", help=phantoms)(with_row_counts("phantoms"))
    group.command()(maps)
    group.command()(bmode)
    app.add_typer(group, name="generate")
    app.command()(demo)
