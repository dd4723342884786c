"""The `sonoset` command. Commands import what they need when they run, so `--help` is quick."""

import importlib
import pkgutil

import typer

from . import commands
from .exits import one_message_on_failure


def build_app() -> typer.Typer:
    app = typer.Typer(
        help="Make, check and publish breast-ultrasound datasets.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        importlib.import_module(f"{commands.__name__}.{module.name}").register(app)
    return app


def main() -> None:
    with one_message_on_failure():
        build_app()(prog_name="sonoset")
