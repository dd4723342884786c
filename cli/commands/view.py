"""`sonoset view`."""

import contextlib
import os
import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..ranks import one_process

if TYPE_CHECKING:
    from ...cards.viewing import Selection
    from ...cards.viewing.tags import TagFiles

APP_ROWS = 1000
SHEET_ROWS = 12


def register(app: typer.Typer) -> None:
    app.command()(view)


@one_process(refuse="view")
def view(
    dataset: Annotated[str, typer.Argument(help="A folder, or owner/name[:config][@tag].")],
    split: Annotated[str | None, typer.Option(help="[default: every split]")] = None,
    limit: Annotated[
        int | None,
        typer.Option(help=f"Rows in all. [default: {APP_ROWS}, or {SHEET_ROWS} with --png]"),
    ] = None,
    predictions: Annotated[
        Path | None, typer.Option(help="Show the rows that this file predicts, with the errors.")
    ] = None,
    frequency: Annotated[int, typer.Option(help="The index of the frequency to draw.")] = 0,
    total: Annotated[
        bool, typer.Option("--total", help="Draw the signals as stored, not relative to water.")
    ] = False,
    png: Annotated[
        Path | None, typer.Option(help="Draw a contact sheet instead. Needs no FiftyOne.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(help="On 127.0.0.1. [default: 5151, or any that is free]")
    ] = None,
    tags: Annotated[
        Path | None,
        typer.Option(help="The folder for each tag's file, which --exclude reads. [default: .]"),
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser, if there is a screen.")] = True,
) -> None:
    """Browse rows in FiftyOne's App, or draw them on a contact sheet."""
    from ...cards.viewing import contact_sheet, select_rows
    from ...cards.viewing.sheet import check_outside_data
    from ...cards.viewing.tags import TagFiles
    from ...generators.full_disk import naming_full_disk
    from ..console import console_progress

    selection = select_rows(
        dataset,
        split=split,
        limit=(SHEET_ROWS if png else APP_ROWS) if limit is None else limit,
        predictions=predictions,
        frequency=frequency,
        total=total,
    )
    shown = f"{len(selection):,} of {selection.available:,} rows"
    if png is None:
        _serve(selection, shown, port, browser, TagFiles.of(selection.dataset, tags))
        return
    check_outside_data(png, selection.dataset)
    with console_progress() as progress:
        sheet = contact_sheet(selection, progress)
    png.parent.mkdir(parents=True, exist_ok=True)
    with naming_full_disk(png):
        sheet.save(png, "PNG")
    print(f"{shown} are in {png}.")


def _serve(
    selection: "Selection", shown: str, port: int | None, browser: bool, tags: "TagFiles"
) -> None:
    import webbrowser

    from ...cards.viewing import open_app
    from ..console import console_progress

    # A plain kill or a closed terminal (which Windows does not signal) then acts as Ctrl-C does.
    # Under nohup, the signal stays ignored.
    for stop in (each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")):
        if signal.getsignal(stop) is signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)
    with contextlib.ExitStack() as stack:
        with console_progress() as progress:
            app = stack.enter_context(open_app(selection, port, progress))
        restored = tags.restore(app.dataset)
        with contextlib.suppress(KeyboardInterrupt):
            print(f"{shown} are at {app.url} until you press Ctrl-C.", flush=True)
            for tag in restored:
                print(f"The tag {tag!r} was restored from {tags.path(tag)}.", flush=True)
            # With no screen, Python would start a text browser in this terminal.
            has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & {*os.environ}
            if browser and has_screen:
                webbrowser.open(app.url)
            while True:
                time.sleep(1)
        # The files come first, since printing fails once the terminal is closed.
        try:
            files = tags.save(app.dataset, restored)
        finally:
            for tag, ids in app.tagged_rows().items():
                print(f"Tagged {tag!r}: {' '.join(ids)}")
    for tag, path in files.items():
        print(f"The sources tagged {tag!r} are in {path}.")
    if files:
        print("To leave them out, run generate again with --extend DATASET --exclude FILE.")
