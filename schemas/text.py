"""Text that users write: opening its files, and showing it."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import webencodings

from .errors import InputError


@contextlib.contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Stream a file as UTF-8, or as its byte-order mark says. Line ends are left as they are."""
    try:
        with path.open("rb") as file:
            _, marked = webencodings.decode(file.peek(4)[:4], "utf-8")
            # These two codecs drop the mark.
            encoding = "utf-8-sig" if marked.name == "utf-8" else "utf-16"
            yield io.TextIOWrapper(file, encoding, newline="")
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text, and does not say what it is. Save it as UTF-8."
        ) from error


def printable_line(text: str) -> str:
    """One line, without the control characters that would act on a terminal or a page."""
    return " ".join("".join(each if each.isprintable() else " " for each in text).split())
