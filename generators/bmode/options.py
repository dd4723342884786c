"""What a user says about a collection on the command line.

None of it is in the recipe. A recipe is published with its dataset and reused by others, so it
must neither hold a pattern made of names nor switch the protection of names off.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from ...schemas.errors import InputError

_PLACEHOLDERS = {
    "labels": "TABLE",
    "audit": "FILE",
    "patient_pattern": "REGEX",
    "patient_column": "HEADING",
    "class_pattern": "REGEX",
}


@dataclass(frozen=True)
class Options:
    labels: tuple[Path, ...] = ()
    audit: Path | None = None
    patient_pattern: re.Pattern[str] | None = None
    patient_column: str | None = None
    no_patients: bool = False
    class_pattern: re.Pattern[str] | None = None
    keep_names: bool = False
    keep_splits: bool = False
    skip_unusable: bool = False

    def __post_init__(self) -> None:
        if self.no_patients and (self.patient_pattern or self.patient_column):
            raise InputError("--no-patients contradicts --patient-pattern and --patient-column.")

    def for_the_card(self) -> tuple[str, ...]:
        """The options that were given, with placeholders for their values."""
        return tuple(
            f"--{name.replace('_', '-')} {_PLACEHOLDERS.get(name, '')}".strip()
            for name, value in vars(self).items()
            if value
        )


def compiled(pattern: str | None, option: str) -> re.Pattern[str] | None:
    if pattern is None:
        return None
    try:
        regex = re.compile(pattern)
    except re.error as error:
        raise InputError(f"{option} is not a regular expression: {error}.") from error
    if not regex.groups:
        raise InputError(f"{option} needs parentheses around the part of the name to take.")
    return regex
