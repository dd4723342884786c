"""`sonoset view`."""

import contextlib
import os
import signal
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ...cards.viewing import Selection

APP_ROWS = 1000
SHEET_ROWS = 12


def register(app: typer.Typer) -> None:
    app.command()(view)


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
        bool, typer.Option("--total", help="Draw the signals as stored, not over water's.")
    ] = False,
    png: Annotated[
        Path | None, typer.Option(help="Draw a contact sheet instead. Needs no FiftyOne.")
    ] = None,
    port: Annotated[
        int | None, typer.Option(help="On 127.0.0.1. [default: 5151, or any that is free]")
    ] = None,
    browser: Annotated[bool, typer.Option(help="Open a browser, if there is a screen.")] = True,
) -> None:
    """Browse rows in FiftyOne's App, or draw them on a contact sheet."""
    from ...cards.viewing import contact_sheet, select_rows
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
        _serve(selection, shown, port, browser)
        return
    with console_progress() as progress:
        sheet = contact_sheet(selection, progress)
    png.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(png, "PNG")
    print(f"{shown} are in {png}.")


def _serve(selection: "Selection", shown: str, port: int | None, browser: bool) -> None:
    import webbrowser

    from ...cards.viewing import open_app
    from ..console import console_progress

    # A closed terminal and a plain kill then tidy up as Ctrl-C does. nohup is respected.
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) is signal.SIG_DFL:
            signal.signal(stop, signal.default_int_handler)
    with contextlib.ExitStack() as stack:
        with console_progress() as progress:
            app = stack.enter_context(open_app(selection, port, progress))
        with contextlib.suppress(KeyboardInterrupt):
            print(f"{shown} are at {app.url} until you press Ctrl-C.", flush=True)
            # With no screen, Python would start a text browser in this terminal.
            has_screen = sys.platform != "linux" or {"DISPLAY", "WAYLAND_DISPLAY"} & {*os.environ}
            if browser and has_screen:
                webbrowser.open(app.url)
            while True:
                time.sleep(1)
        for tag, ids in app.tagged_rows().items():
            print(f"Tagged {tag!r}: {' '.join(ids)}")
