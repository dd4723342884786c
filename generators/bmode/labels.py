"""Label tables, and finding the files that a table names."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from ...schemas.errors import InputError
from ..readers.pictures import IMAGE_SUFFIXES
from ..readers.tables import heading_key, read_headings, read_numbered_table, read_table
from ..splits.patients import CASE_HEADINGS, MAY_BE_PERSON, PERSON_HEADINGS
from .layout import Entry, Layout, word_key

FILE_HEADINGS = (
    *("file", "filename", "file path", "image file", "image filename", "image path"),
    *("image name", "image", "path", "image id", "name", "id"),
)
_REQUIRED = {
    "file": FILE_HEADINGS,
    "label": ("label", "class", "classification", "pathology", "diagnosis", "category"),
}
_OPTIONAL = {
    "patient": (*PERSON_HEADINGS, *CASE_HEADINGS),
    "mask": (
        *("mask", "masks", "mask file", "mask filename", "mask path", "mask name"),
        *("mask tumor filename", "segmentation"),
    ),
}
_MISSING = {"", "na", "n/a", "#n/a", "nan", "null"}
_NOT_GIVEN = {*_MISSING, "-", "–", "—", "?", "none", "unknown"}
"""A class may be called any of these but the missing ones."""


class FileIndex:
    """Finds a file by the end of its path, with either slash, in any case, suffix or not."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for name in names:
            parts = _parts(name)
            for last in (parts[-1], os.path.splitext(parts[-1])[0]):
                for start in range(len(parts)):
                    self._by_ending[(*parts[start:-1], last)].append(name)

    def find(self, written: str, where: str) -> str | None:
        parts = _parts(written)
        for start in range(len(parts)):
            names = self._by_ending.get(parts[start:], [])
            # Folders that the table names may lie above the source, but may not contradict it.
            names = [name for name in names if not start or _agree(parts, _parts(name))]
            if len(names) > 1 and written in names:
                return written
            if len(names) > 1:
                raise InputError(
                    f"{where}: {written!r} could be {names[0]!r} or {names[1]!r}. "
                    "Give its path inside the source."
                )
            if names:
                return names[0]
        return None


def entries_from_table(table: Path, names: Iterable[str], layout: Layout) -> list[Entry]:
    """One entry for each image that the table names. A row for each lesion is merged."""
    images, files = FileIndex(layout), FileIndex(names)
    entries: dict[str, Entry] = {}
    blank_patients = []
    for line, row in read_numbered_table(table, _REQUIRED, _OPTIONAL):
        where = f"{table}, line {line}"
        name = images.find(row["file"], where) or _existing(files, row["file"], where)
        label = " ".join(unicodedata.normalize("NFC", row["label"]).split())
        if name not in layout:
            # A table made from a listing of the folder names the masks too.
            continue
        if word_key(label) in _MISSING:
            raise InputError(f"{where}: {row['file']!r} has no label.")
        patient = _patient(row["patient"])
        if not row["patient"]:
            blank_patients.append(where)
        earlier = entries.get(name, Entry(name, label, (), patient))
        if (word_key(earlier.label), earlier.patient) != (word_key(label), patient):
            raise InputError(f"{where}: {name!r} is listed above with another label or patient.")
        masks = {*earlier.masks, *_masks(files, row["mask"], where)}
        entries[name] = earlier._replace(masks=tuple(sorted(masks)))
    if not entries:
        raise InputError(f"{table} names no image.")
    has_patients = any(entry.patient for entry in entries.values())
    if has_patients and blank_patients:
        raise InputError(
            f"{blank_patients[0]}: the patient is blank, which may mean unknown, or the one above, "
            "as in a merged cell. Write the patient on every row, or n/a."
        )
    _refuse_unread_patients(table, has_patients)
    listed_masks = {mask for entry in entries.values() for mask in entry.masks}
    if both := sorted(listed_masks & entries.keys()):
        raise InputError(f"{table} names {both[0]!r} both as an image and as a mask.")
    return [
        entry._replace(masks=entry.masks or layout[name]) for name, entry in sorted(entries.items())
    ]


def _refuse_unread_patients(table: Path, has_patients: bool) -> None:
    """To pass over a column that joins the images of one patient would let them cross the folds."""
    headings = {heading_key(each): each for each in read_headings(table, _REQUIRED)}
    if has_patients and headings.keys() & set(map(heading_key, PERSON_HEADINGS)):
        return
    for heading in (headings[key] for key in headings if MAY_BE_PERSON.search(key)):
        first_group: dict[str, str] = {}
        for row in read_table(table, _REQUIRED, _OPTIONAL | {"other": (heading,)}):
            other, group = _patient(row["other"]), _patient(row["patient"]) or row["file"]
            if other and first_group.setdefault(other, group) != group:
                raise InputError(
                    f"{table} has a column {heading!r}, whose values repeat. Head it 'patient' "
                    "if it identifies patients, and otherwise rename or remove it."
                )


def _parts(path: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFKC", path).casefold()
    return tuple(part.strip() for part in re.split(r"[/\\]", plain) if part not in ("", "."))


def _agree(written: tuple[str, ...], name: tuple[str, ...]) -> bool:
    return all(a == b for a, b in zip(written[-2::-1], name[-2::-1], strict=False))


def _existing(files: FileIndex, written: str, where: str) -> str:
    if name := files.find(written, where):
        return name
    raise InputError(f"{where}: the source holds no image file {written!r}.")


def _masks(files: FileIndex, cell: str, where: str) -> list[str]:
    if cell.casefold() in _NOT_GIVEN:
        return []
    listed = [part.strip() for part in re.split(r"[;&|,\n]", cell) if part.strip()]
    is_list = all(part.lower().endswith(IMAGE_SUFFIXES) for part in listed)
    return [_existing(files, part, where) for part in (listed if is_list else [cell])]


def _patient(cell: str) -> str | None:
    """Spreadsheets turn 007 into 7 or 7.0. Joining two patients is safe; parting one is not."""
    patient = word_key(cell).replace(" ", "")
    if patient in _NOT_GIVEN:
        return None
    number = re.fullmatch(r"'?(\d+)(?:[.,]0+)?", patient)
    return (number[1].lstrip("0") or "0") if number else patient
