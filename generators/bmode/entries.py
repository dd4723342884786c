"""One image file, with what its name, its folder or its row in a table says of it."""

from typing import NamedTuple

from ...schemas.bmode_details import PatientSource

Outline = tuple[float, ...]
"""A polygon around a lesion: x and y in turn, as shares of the image's width and height."""


class Patient(NamedTuple):
    key: str
    source: PatientSource
    is_case: bool = False
    """A table's case may be one of several of the same person."""


class Entry(NamedTuple):
    name: str
    label: str | None = None
    masks: tuple[str, ...] = ()
    outlines: tuple[Outline, ...] = ()
    patients: tuple[Patient, ...] = ()
    split: str | None = None
    """The split that the collection gives it."""
    carried: tuple[tuple[str, str], ...] = ()
    """The name and the value of each carried column."""
    line: str = ""
    """The table and the line that name it, for messages."""
