"""The failures that sonoset explains to its user, as opposed to bugs."""

import contextlib
import importlib
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType


class SonosetError(Exception):
    """A failure whose message alone tells the user what is wrong."""


class InputError(SonosetError, ValueError):
    """A file, recipe, array or option that cannot be used as it is."""


class UnreadableFile(InputError):
    """A file that cannot be decoded. The message may leave the file's name to the caller."""


class OpenQuestions(InputError):
    """The files cannot tell who or what they show, so the user must confirm a table of sources."""

    def __init__(self, message: str, proposal: str) -> None:
        super().__init__(message, proposal)
        self.proposal = proposal
        """The path of the proposed table, which the option `table` accepts."""

    def __str__(self) -> str:
        return self.args[0]


class SolveError(SonosetError, RuntimeError):
    """A solve that no method could bring within tolerance."""


@contextlib.contextmanager
def naming(subject: Path | str) -> Iterator[None]:
    """Start the message of a failure in the block with the file or the row that it is about."""
    try:
        yield
    except SonosetError as error:
        raise type(error)(f"{subject}: {str(error).rstrip('.')}.") from error


@contextlib.contextmanager
def unreadable_as(reason: str) -> Iterator[None]:
    """Decoders fail on damaged files with almost any type of exception.

    Their errors and warnings may quote private content, so neither is shown.
    """
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (SonosetError, MemoryError):
        raise
    except Exception:
        raise UnreadableFile(reason) from None


def check_limit(subject: Path | str, amount: int, limit: int, unit: str, remedy: str = "") -> None:
    """Refuse input that is past one of the stated limits."""
    if amount > limit:
        reason = f"{subject} has {amount:,} {unit}, and the limit is {limit:,}."
        raise InputError(f"{reason} {remedy}".strip())


def check_format_version(path: Path, version: int, newest: int) -> None:
    if version > newest:
        raise InputError(
            f"{path} has format version {version}, and this sonoset reads up to {newest}. "
            "Upgrade sonoset."
        )


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or name the command that installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise SonosetError(
            f"This needs {error.name}, which is not installed. "
            f"In sonoset's checkout, run: pip install '.[{extra}]'"
        ) from error
