"""The arguments and options that the kinds of `sonoset generate` share."""

import enum
from pathlib import Path
from typing import Annotated, Any

import typer

Solver = enum.StrEnum("Solver", ["auto", "petsc", "frontal"])
Protocol = enum.StrEnum("Protocol", ["grouped", "paper"])


def option(text: str, metavar: str | None = None) -> Any:
    return typer.Option(help=text, metavar=metavar, show_default=False)


Sources = Annotated[list[Path], typer.Argument(metavar="SOURCE...", help="Folders or files.")]
Out = Annotated[Path, option("A new folder, or an unfinished one to resume.", "DIR")]
Rows = Annotated[int | None, option("Rows in this split; 0 leaves it out.", "N")]
RecipeFile = Annotated[Path | None, option("Settings in TOML. Flags override them.", "FILE")]
Seed = Annotated[int | None, option("Decides every random draw. [default: 0]", "N")]
Preset = Annotated[str | None, option("ring20 (the default) or ring220.", "NAME")]
SolverOption = Annotated[Solver | None, option("The engine. [default: auto]")]
ProtocolOption = Annotated[Protocol | None, option("How to split. [default: grouped]")]
RanksPerSolve = Annotated[int, option("Ranks that share each PETSc solve.", "K")]
DryRun = Annotated[
    bool, typer.Option("--dry-run", help="Print rows, disk, memory and time; write nothing.")
]
Extend = Annotated[
    str | None,
    option("Keep this dataset's rows, splits and settings. Counts are the new totals.", "DATASET"),
]
Exclude = Annotated[Path | None, option("Sources to leave out, one on each line.", "FILE")]
Wavefields = Annotated[int | None, option("Store the fields of N sources in each row.", "N")]
Positions = Annotated[
    Path | None, option("The (x, y) of each element in metres: CSV, xlsx, npy or mat.", "FILE")
]
PixelSize = Annotated[float | None, option("For files that do not state their own.", "X")]
