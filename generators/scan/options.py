"""What a user says about a collection on the command line.

None of it is in the recipe. A recipe is published with its dataset and reused by others, so it
must neither hold a pattern made of names nor switch the protection of names off.
"""

import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from ...schemas.maps import NamePattern
from ...schemas.value import Value

_PLACEHOLDERS = {"table": "TABLE", "audit": "FILE", "patient_column": "HEADING", "like": "DATASET"}
_PLACEHOLDERS |= {"patient_pattern": "REGEX", "class_pattern": "REGEX"}

File = Annotated[Path, AfterValidator(lambda path: Path(os.path.abspath(path.expanduser())))]
"""Spelled as the paths of the sources are, so that a file inside one is known to be."""


class Options(Value):
    """The options of every kind."""

    table: tuple[File, ...] = ()
    keep_names: bool = False

    def for_the_card(self) -> tuple[str, ...]:
        """The options that were given, with placeholders for their values."""
        flags = {name: f"--{name.replace('_', '-')}" for name, value in self if value}
        return tuple(f"{flags[name]} {_PLACEHOLDERS.get(name, '')}".strip() for name in flags)


class BmodeOptions(Options):
    audit: File | None = None
    patient_pattern: NamePattern | None = None
    patient_column: str | None = None
    no_patients: bool = False
    class_pattern: NamePattern | None = None
    keep_splits: bool = False
    skip_unusable: bool = False
    like: Any = None
    """The dataset whose fitted maps and classes an external test set takes, as a `Previous`."""
