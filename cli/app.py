"""The `sonoset` command. Commands import what they need when they run, so `--help` is quick."""

import atexit
import gc
import os
import re
import sys
from importlib import metadata
from typing import Annotated

import typer

from ..generators.launcher import leave_lone_step
from .commands import compare, fetch, generate, invert, publish, train, verify, view
from .exits import one_message_on_failure


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Make, check and publish breast-ultrasound datasets.",
        callback=_common_options,
        invoke_without_command=True,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    datasets = (generate.demo, verify.verify, view.view, compare.compare, publish.publish)
    for command in (*datasets, train.train, train.evaluate, train.predict, invert.invert):
        app.command()(command)
    for verb in ("generate", "scan"):
        app.add_typer(generate.kind_commands(verb), name=verb)
    sources = typer.Typer(help="Download source data.", no_args_is_help=True, rich_markup_mode=None)
    sources.command("open-images")(fetch.open_images)
    app.add_typer(sources, name="fetch")
    return app


def main() -> None:
    # At exit, Python would search the libraries' objects for cycles, which takes most of a second.
    atexit.register(gc.freeze)
    # It would also search them several times while they load. Young cycles are still collected.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    leave_lone_step(os.environ)
    with one_message_on_failure():
        build_app()(args=list(map(_with_home, sys.argv[1:])), prog_name="sonoset")


def _with_home(argument: str) -> str:
    """Expand the ~ in --out=~/data, which shells do not. It would become a folder called ~."""
    return re.sub(r"^(--[\w-]+=)?(~/)", lambda m: (m[1] or "") + os.path.expanduser(m[2]), argument)


def _common_options(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        print(f"sonoset {metadata.version('sonoset')}")
        raise typer.Exit
