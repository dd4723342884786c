"""`sonoset invert`, for a file of signals or for a dataset's rows."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..ranks import one_process
from .generate.options import Positions, option
from .generate.running import recipe_loader

if TYPE_CHECKING:
    from ...schemas import Acquisition

SUSPECT_MISFIT = 0.1


def register(app: typer.Typer) -> None:
    app.command()(invert)


def flag(name: str, text: str) -> Any:
    return typer.Option(name, help=text)


@one_process()
def invert(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SIGNALS|DATASET",
            help="A complex .npy file [frequency, source, receiver], with NaN for missing pairs; "
            "or a dataset, whose rows are inverted and scored.",
        ),
    ],
    out: Annotated[Path, option("The folder for the results.", "DIR")],
    preset: Annotated[str | None, option("Signals: ring20 or ring220.", "NAME")] = None,
    recipe: Annotated[Path | None, option("Signals: TOML with [acquisition].", "FILE")] = None,
    positions: Positions = None,
    iterations: Annotated[
        int | None, option("Of L-BFGS, in all. [default: 40; 30 for a dataset]", "N")
    ] = None,
    start: Annotated[Path | None, option("Signals: a first map, .npy in m/s.", "FILE")] = None,
    attenuation: Annotated[bool, flag("--attenuation", "Signals: fit attenuation too.")] = False,
    no_gains: Annotated[
        bool, flag("--no-gains", "Signals: they are calibrated, so fit no source gains.")
    ] = False,
    no_continuation: Annotated[
        bool, flag("--no-continuation", "Signals: fit all frequencies at once.")
    ] = False,
    run: Annotated[Path | None, option("Dataset: also start from this run's answers.")] = None,
    split: Annotated[str | None, option("Dataset: the split. [default: test]", "NAME")] = None,
    rows: Annotated[int | None, option("Dataset: how many rows. [default: 20]", "N")] = None,
) -> None:
    """Recover the sound-speed map from signals, by full-waveform inversion."""
    from ...generators.readers.signals import SIGNAL_SUFFIXES
    from ...schemas.errors import InputError

    for_signals = {"preset": preset, "recipe": recipe, "positions": positions, "start": start}
    switches = {
        "attenuation": attenuation,
        "no-gains": no_gains,
        "no-continuation": no_continuation,
    }
    for_datasets = {"run": run, "split": split, "rows": rows}
    path = Path(source)
    is_file = not path.is_dir() and (path.exists() or path.suffix.lower() in SIGNAL_SUFFIXES)
    for name, value in (for_datasets if is_file else for_signals | switches).items():
        if value is not None and value is not False:
            kind = "a dataset" if is_file else "a file of signals"
            raise InputError(f"--{name} is for {kind}, which {source} is not.")
    if not is_file:
        _invert_dataset(source, out, **_given(iterations=iterations, **for_datasets))
        return
    _invert_file(
        path,
        _acquisition(preset, recipe, positions),
        out,
        start,
        estimate_gains=not no_gains,
        continuation=not no_continuation,
        fit_attenuation=attenuation,
        **_given(iterations=iterations),
    )


def _given(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _acquisition(preset: str | None, recipe: Path | None, positions: Path | None) -> "Acquisition":
    from ...schemas.errors import InputError
    from ...schemas.recipe_file import read_toml

    if not preset and not recipe:
        raise InputError("Say which scanner recorded these signals, with --preset or --recipe.")
    kind = read_toml(recipe).get("kind", "maps") if recipe else "maps"
    acquisition = getattr(recipe_loader(recipe, kind, preset, positions)(None), "acquisition", None)
    if acquisition is None:
        raise InputError(f"Recipe {recipe} describes no scanner.")
    return acquisition


def _invert_file(
    path: Path, acquisition: "Acquisition", out: Path, start: Path | None, **options: Any
) -> None:
    from ...cards.inversion import invert_file
    from ...generators.readers.arrays import open_array
    from ...generators.readers.listing import SourceFile
    from ..console import console_progress

    first = open_array(SourceFile(str(start), str(start))) if start else None
    with console_progress() as progress:
        found = invert_file(path, acquisition, out, start=first, progress=progress, **options)
    print(f"Misfit:  {found.misfit:.1%} of the signals, after {len(found.history)} gradients")
    print(f"Map:     {out / path.stem}.map.npy\nPicture: {out / path.stem}.map.png")
    if found.misfit > SUSPECT_MISFIT:
        print(
            "Unless the signals are that noisy, do not trust this map. Check the positions, the "
            "frequencies and water's speed, and try --attenuation or more --iterations."
        )


def _invert_dataset(address: str, out: Path, **options: Any) -> None:
    from ... import trainers
    from ..console import console_progress
    from .train import print_report

    with console_progress() as progress:
        report = trainers.invert(address, out, progress=progress, **options)
    print_report(report, out)
