"""Text that users write: opening its files, and showing it."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import webencodings

from .errors import InputError


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Stream a file as UTF-8, or as its byte-order mark says. Line ends are left as they are."""
    with path.open("rb") as file:
        _, encoding = webencodings.decode(file.read(4), "utf-8")
    try:
        with path.open(encoding=encoding.name, newline="") as stream:
            if stream.read(1) != "\ufeff":
                stream.seek(0)
            yield stream
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text, and does not say what it is. Save it as UTF-8."
        ) from error


def printable_line(text: str) -> str:
    """One line, without the control characters that would act on a terminal or a page."""
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())
