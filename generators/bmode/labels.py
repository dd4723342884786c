"""Label tables: a row for each image, with its class, its patient and its masks."""

import posixpath
import re
import shlex
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from ...schemas.errors import InputError
from ..readers.cells import identifier, is_error_cell
from ..readers.pictures import IMAGE_SUFFIXES
from ..readers.tables import Headings, heading_key, read_headings, read_numbered_table
from ..splits.patient_search import NamedImage, repeating_key
from ..splits.patients import (
    AS_ABOVE,
    CASE_HEADINGS,
    NOT_GIVEN,
    PERSON_HEADINGS,
    may_identify_patients,
    patient_keys,
)
from ..splits.scan_names import given_split, word_key
from .classes import USUAL_CLASSES
from .entries import Entry, Patient
from .file_index import FileIndex
from .layout import Layout
from .omissions import Omission
from .options import Options

FILE_HEADINGS = (
    *("file", "filename", "file path", "image file", "image filename", "image path"),
    *("image name", "image", "path", "image id", "folder", "name", "id"),
)
_LABEL_HEADINGS = ("label", "class", "classification", "pathology", "diagnosis", "category")
_MASK_HEADINGS = (
    *("mask", "masks", "mask file", "mask filename", "mask path", "mask name"),
    *("mask tumor filename", "segmentation"),
)
_SPLIT_HEADINGS = ("split", "set", "subset", "partition")
_ONE_HOT_HEADINGS = ("benign", "malignant")
_ROBOFLOW_TABLE = "_classes.csv"
_NO_LABEL = {"", "na", "n/a", "nan", "null", "unlabeled"}
"""A class may be called `none` or `unknown`, although a patient may not."""

_Rows = dict[str, dict[str, str]]
"""By the table's name and the line: the cells of a row, by their role or their heading's key."""


@dataclass(frozen=True)
class LabelTable:
    path: Path
    name: str
    """For messages. The files of a table inside a source are first sought beside it."""
    required: Headings
    headings: Mapping[str, str]
    """As written, by their keys. A heading that is used twice is left out."""

    @classmethod
    def of(cls, path: Path, name: str, options: Options) -> "LabelTable | None":
        """None if the file has no heading for the images, or says nothing else about them."""
        others = (*_patient_headings(options), *CASE_HEADINGS, *_MASK_HEADINGS, *_ONE_HOT_HEADINGS)
        demands: list[Headings] = [{"label": _LABEL_HEADINGS}, {"other": others}]
        if path.name == _ROBOFLOW_TABLE:
            demands = [{}]
        for demand in demands:
            required = {"file": FILE_HEADINGS, **demand}
            if written := read_headings(path, required):
                uses = Counter(map(heading_key, written))
                sheets = max(uses[key] for key in map(heading_key, FILE_HEADINGS))
                keys = {heading_key(each): each for each in written}
                return cls(
                    path, name, required, {k: keys[k] for k in keys if k and uses[k] <= sheets}
                )
        return None

    def heading(self, choices: Sequence[str]) -> str | None:
        """The key of the first of these headings that the table has."""
        return next((key for key in map(heading_key, choices) if key in self.headings), None)

    @property
    def names_patients(self) -> bool:
        return bool(self.heading((*PERSON_HEADINGS, *CASE_HEADINGS)))


def read_label_table(
    table: LabelTable, layout: Layout, carried: Mapping[str, str], options: Options
) -> tuple[list[Entry], list[Omission]]:
    """One entry for each image that the table names. A row for each lesion is merged.

    `carried` gives the heading of each column to copy. An entry's label is None if the table has
    no classes.
    """
    roles = {
        "file": FILE_HEADINGS,
        "label": _LABEL_HEADINGS,
        "mask": _MASK_HEADINGS,
        "split": _SPLIT_HEADINGS,
        "person": _patient_headings(options),
        "case": CASE_HEADINGS,
    }
    every_column = {f"/{key}": (heading,) for key, heading in table.headings.items()}
    rows = {
        f"{table.name}, line {line}": row
        for line, row in read_numbered_table(table.path, table.required, roles | every_column)
        if any(row[role] for role in roles)
    }
    private = {table.heading(roles[role]) for role in ("file", "mask", "person", "case")}
    for heading in carried.values():
        if heading_key(heading) in {*private, *map(heading_key, PERSON_HEADINGS)}:
            raise InputError(
                f"The column {heading!r} names files or patients, so it is not carried."
            )
    label_key = table.heading(_LABEL_HEADINGS) or _column_of_usual_classes(table, rows)
    classes = [] if label_key else _one_hot_columns(table, rows)
    has_labels = bool(label_key or classes)
    patients = _patients(rows)
    files = _Files(table, layout)
    entries: dict[str, Entry] = {}
    omissions = []
    named = [
        (where, row, name)
        for where, row in rows.items()
        for name in files.images(row["file"], where) or [""]
    ]
    for where, row, name in named:
        if not name:
            problem = f"{where} names it, and the source holds no such image"
            omissions.append(Omission(row["file"], "in the label table, but missing", problem))
            continue
        if name not in layout.masks:
            continue  # A table made from a listing of the folder names the masks too.
        label = _tidy(row["label"] or row.get(f"/{label_key}") or _hot_class(row, classes, table))
        masks = {written: files.mask(written, name, where) for written in _mask_names(row["mask"])}
        if has_labels and (word_key(label) in _NO_LABEL or is_error_cell(label)):
            problem = f"{where} gives it no single class" + (f", but {label}" if label else "")
            omissions.append(Omission(name, "no class", problem))
        elif lost := [written for written, mask in masks.items() if mask is None]:
            problem = f"{where} names its mask {lost[0]!r}, and the source holds no such mask"
            omissions.append(Omission(name, "its mask is missing", problem))
        else:
            entry = Entry(
                name,
                label if has_labels else None,
                tuple(filter(None, masks.values())),
                patients=patients[where],
                split=given_split([row["split"]]),
                carried=tuple(
                    (column, _tidy(row[f"/{key}"]))
                    for column, heading in carried.items()
                    if (key := table.heading([heading]))
                ),
                line=where,
            )
            entries[name] = _merged(entries.get(name, entry), entry)
    if entries and not options.no_patients:
        _refuse_unread_patients(
            table, rows, patients, {*map(table.heading, roles.values()), label_key, *classes}
        )
    if both := sorted(entries.keys() & {mask for each in entries.values() for mask in each.masks}):
        raise InputError(f"{table.name} names {both[0]!r} both as an image and as a mask.")
    unusable = {each.name for each in omissions}
    return [
        entry._replace(masks=entry.masks or layout.masks[name])
        for name, entry in sorted(entries.items())
        if name not in unusable
    ], omissions


class _Files:
    """Finds the images and the masks that one table names."""

    def __init__(self, table: LabelTable, layout: Layout) -> None:
        self._folder, self._layout = posixpath.dirname(table.name), layout
        paired = [mask for masks in layout.masks.values() for mask in masks]
        self._images = FileIndex(layout.masks)
        self._masks = FileIndex({*paired, *layout.unpaired, *layout.other_regions})

    def images(self, written: str, where: str) -> list[str]:
        """The one that is named, or all that lie in the folder that is."""
        beside = posixpath.join(self._folder, written)
        if beside in self._layout.masks:
            return [beside]
        if name := self._images.find(written, where) or self._masks.find(written, where):
            return [name]
        index, contents = self._folders
        return contents.get(index.find(written, where) or "", [])

    @cached_property
    def _folders(self) -> tuple[FileIndex, dict[str, list[str]]]:
        contents = defaultdict(list)
        for name in self._layout.masks:
            for folder in PurePosixPath(name).parents[:-1]:
                contents[str(folder)].append(name)
        return FileIndex(contents), contents

    def mask(self, written: str, image: str, where: str) -> str | None:
        """A mask may have its image's own name, so the files known to be masks come first."""
        for index in (FileIndex(self._layout.masks[image]), self._masks, self._images):
            if (name := index.find(written, where)) and name != image:
                return name
        return None


def _patient_headings(options: Options) -> tuple[str, ...]:
    return (options.patient_column, *PERSON_HEADINGS) if options.patient_column else PERSON_HEADINGS


def _column_of_usual_classes(table: LabelTable, rows: _Rows) -> str | None:
    """Under a heading such as `Result`. To miss it would make a dataset without classes."""
    for key in table.headings:
        usual = sum(word_key(row[f"/{key}"]) in USUAL_CLASSES for row in rows.values())
        if 2 * usual > len(rows):
            return key
    return None


def _one_hot_columns(table: LabelTable, rows: _Rows) -> list[str]:
    """The keys of the columns that each hold 1 for the images of one class."""
    if table.path.name != _ROBOFLOW_TABLE and not all(
        table.heading([h]) for h in _ONE_HOT_HEADINGS
    ):
        return []
    return [
        key
        for key in table.headings
        if all(re.fullmatch(r"[01](\.0)?", row[f"/{key}"]) for row in rows.values())
    ]


def _hot_class(row: Mapping[str, str], one_hot: Sequence[str], table: LabelTable) -> str:
    hot = [table.headings[key] for key in one_hot if float(row[f"/{key}"])]
    return hot[0] if len(hot) == 1 else ""


def _tidy(cell: str) -> str:
    """A spreadsheet may turn the category 1 into 1.0 on some rows."""
    return re.sub(r"^(\d+)\.0$", r"\1", " ".join(unicodedata.normalize("NFC", cell).split()))


def _mask_names(cell: str) -> list[str]:
    if cell.casefold() in NOT_GIVEN:
        return []
    listed = [part.strip() for part in re.split(r"[;&|,\n]", cell) if part.strip()]
    return listed if all(part.lower().endswith(IMAGE_SUFFIXES) for part in listed) else [cell]


def _patients(rows: _Rows) -> dict[str, tuple[Patient, ...]]:
    """Each row's patient, from the column for people or, if that is empty, the one for cases."""
    for role in ("person", "case"):
        keys = {where: patient_keys(identifier(row[role], where)) for where, row in rows.items()}
        if not any(keys.values()):
            continue
        if blank := [where for where, row in rows.items() if word_key(row[role]) in AS_ABOVE]:
            raise InputError(
                f"{blank[0]}: the patient is blank or a ditto mark, which may mean unknown, or "
                "the one above, as in a merged cell. Write the patient on every row, or n/a."
            )
        return {
            where: tuple(Patient(key, "table", is_case=role == "case") for key in own)
            for where, own in keys.items()
        }
    return dict.fromkeys(rows, ())


def _merged(earlier: Entry, entry: Entry) -> Entry:
    said = [(word_key(each.label or ""), each.patients, each.split) for each in (earlier, entry)]
    if said[0] != said[1]:
        raise InputError(
            f"{entry.line}: {entry.name!r} is listed above with another label, patient or split."
        )
    carried = tuple(
        (column, old if new in (old, *old.split("&"), "") else f"{old}&{new}".lstrip("&"))
        for (column, old), (_, new) in zip(earlier.carried, entry.carried, strict=True)
    )
    return earlier._replace(masks=tuple(sorted({*earlier.masks, *entry.masks})), carried=carried)


def _refuse_unread_patients(
    table: LabelTable,
    rows: _Rows,
    patients: Mapping[str, tuple[Patient, ...]],
    used: set[str | None],
) -> None:
    """To pass over a column that joins the images of one patient would let them cross the folds."""
    if any(not patient.is_case for each in patients.values() for patient in each):
        return
    groups = [
        patients[where][-1].key if patients[where] else row["file"] for where, row in rows.items()
    ]
    if headings := [
        heading
        for key, heading in table.headings.items()
        if key not in used
        and may_identify_patients(heading, [row[f"/{key}"] for row in rows.values()], groups)
    ]:
        raise InputError(
            f"In {table.name}, the values under {' and '.join(map(repr, headings))} repeat, as "
            "those of one patient's images would. If that is the patient, give --patient-column "
            f"{shlex.quote(headings[0])}. If no column is, give --no-patients."
        )
    cases = {row["case"]: group for row, group in zip(rows.values(), groups, strict=True)}
    if found := repeating_key([NamedImage("", *each) for each in cases.items() if each[0]], ()):
        first, second = (each.name for each in found.example)
        raise InputError(
            f"In {table.name}, the cases {first!r} and {second!r} may be of one patient. Give the "
            "table a `patient` column or, if each case is another person, give --no-patients."
        )
