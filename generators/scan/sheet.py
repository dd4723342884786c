"""One sheet of a user's table, in the headings and the spellings of the table of sources."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple, Self

from ...schemas.errors import InputError
from ..readers.cells import identifier, is_error_cell
from ..readers.tables import Headings, heading_key
from ..sources.key import unescaped
from ..sources.people import BLANK, NOT_GIVEN, header_keys, person_keys, word_key
from ..sources.table import CELLS, NO_LESION, UNANNOTATED, UNKNOWN
from .conventions import USUAL_CLASSES, named_split

_PEOPLE = ("person", "patient", "subject", "participant")
_NUMBERS = ("", "id", "uid", "number", "no", "code", "identifier")
HEADINGS = {
    "file": (
        *("file", "filename", "file path", "image file", "image filename", "image path"),
        *("image name", "image", "path", "image id", "folder", "name", "id"),
    ),
    "person": (
        *(f"{person} {word}" for person in _PEOPLE for word in _NUMBERS),
        *("mrn", "medical record number", "hospital number", "nhs number"),
        # Last, since one person's name may be spelled in several ways.
        *(f"{person} name" for person in _PEOPLE),
    ),
    "label": ("label", "class", "classification", "pathology", "diagnosis", "category"),
    "mask": (
        *("mask", "masks", "mask file", "mask filename", "mask path", "mask name"),
        *("mask tumor filename", "segmentation"),
    ),
    "split": ("split", "set", "subset", "partition"),
    **{name: (name,) for name in ("site", "use", "why")},
}
"""For each column, the headings that it is known by, best first."""

MASK_WORD = re.compile(r"mask|label|seg|annot|(?<![a-z])gt(?![a-z])", re.IGNORECASE)
_NO_LABEL = BLANK | {"unlabeled"}
_DITTO = {'"', "''", "”", "〃", "^", "ditto", "same", "as above"}
_MASK_CELLS = dict.fromkeys(NOT_GIVEN, "") | {NO_LESION: NO_LESION, UNANNOTATED: UNANNOTATED}
_TWO_PEOPLE = "{}: two people under {!r} share one {!r}. Rename the column that names no person."
_USE = {"": "", "yes": "yes", "true": "yes", "no": "no", "false": "no"}


class SheetRow(NamedTuple):
    where: str
    file: str
    cells: dict[str, str]
    others: dict[str, str]
    """The columns that have no meaning to sonoset, by their headings."""
    is_withheld: bool
    """Whether it says `use = no`, and not by a proposal."""

    def joined_with(self, above: Self) -> Self:
        """A table may have a row for each lesion of an image."""
        if any(word_key(self.cells[e]) != word_key(above.cells[e]) for e in CELLS if e != "mask"):
            raise InputError(f"{self.where}: {self.file!r} is listed above with other cells.")
        mask = _joined(above.cells["mask"], self.cells["mask"], ";")
        others = {key: _joined(above.others.get(key, ""), e, "&") for key, e in self.others.items()}
        return self._replace(cells=self.cells | {"mask": mask}, others=others)


def _joined(first: str, second: str, separator: str) -> str:
    return first if second in (first, "") else separator.join(filter(None, (first, second)))


class Sheet:
    def __init__(self, name: str, rows: Mapping[int, Mapping[str, str]], known: Headings) -> None:
        self.name, self._rows = name, rows
        self._headings = {heading_key(each): each for row in rows.values() for each in row}
        self.is_bare_list = all(sum(map(bool, row.values())) < 2 for row in rows.values())
        self.is_proposal = "why" in self._headings
        """Whether sonoset wrote it. Its people are under `person`, whatever --patient-column is."""
        known = {**known, "person": (*known["person"], "person")} if self.is_proposal else known
        self.columns = {
            column: [self._headings[key] for key in map(heading_key, own) if key in self._headings]
            for column, own in known.items()
        }
        """For each known column, the sheet's headings for it, best first."""

    def file_heading(self, is_file: Callable[[str], object]) -> str:
        """The best known heading under which a file is named, or else the one with most files.

        An `id` may only count the rows, so it must name more than any other. A suffix breaks a tie.
        """

        def evidence(heading: str) -> tuple[int, bool, bool]:
            cells = {unescaped(row.get(heading, "")) for row in self._rows.values()}
            files = list(filter(is_file, cells))
            return len(files), "." in "".join(files), heading_key(heading) != "id"

        known = (e for e in self.columns["file"] if heading_key(e) != "id" and evidence(e)[0])
        others = (e for e in self._headings.values() if not MASK_WORD.search(e) and evidence(e)[0])
        return next(known, "") or max(others, key=evidence, default="")

    def rows(self, file_heading: str) -> Iterator[SheetRow]:
        """Those that have a cell under this heading.

        The best column of people may only count visits, so no other may join what it parts.
        """
        used = {column: own[0] for column, own in self.columns.items() if own}
        hidden = {file_heading, *used.values(), *self.columns["person"]}
        people: dict[tuple[str, str], set[str]] = {}
        for line, written in self._rows.items():
            row, where = {k: unescaped(v) for k, v in written.items()}, f"{self.name}, line {line}"
            own = {column: row.get(heading, "") for column, heading in used.items()}
            if row.get(file_heading):
                cells = _cells(own, where)
                cells["label"] = cells["label"] or _one_hot_class(row, self.name)
                keys = set(person_keys(cells["person"]))
                for heading in self.columns["person"][1:] if keys else ():
                    # As in a DICOM header, a placeholder such as ANONYMOUS names no one.
                    other = header_keys(row.get(heading, ""), "", "")
                    if not all(keys & people.setdefault((heading, e), keys) for e in other):
                        raise InputError(_TWO_PEOPLE.format(where, used["person"], heading))
                others = {heading: cell for heading, cell in row.items() if heading not in hidden}
                is_withheld = cells["use"] == "no" and "PROPOSED use" not in own.get("why", "")
                yield SheetRow(where, row[file_heading], cells, others, is_withheld)
            elif file_heading and _USE.get(own.get("use", "").casefold()) == "no":
                raise InputError(f"{where} says `use = no`, and names no file or folder.")


def _cells(row: Mapping[str, str], where: str) -> dict[str, str]:
    """From a row whose keys are those of `HEADINGS`. A mask's names are left as they are."""
    plain = (" ".join(unicodedata.normalize("NFC", row.get(name, "")).split()) for name in CELLS)
    person, label, mask, site, split, use = plain
    if word_key(person) in _DITTO:
        raise InputError(f"{where}: the person is a ditto mark. Write the person on every line.")
    if use.casefold() not in _USE:
        raise InputError(f"{where}: `use` must be yes or no, and is {use!r}.")
    if word_key(split) not in NOT_GIVEN and not named_split([split]):
        raise InputError(f"{where}: the split {split!r} is not train, validation or test.")
    is_unlabelled = word_key(label) in _NO_LABEL or is_error_cell(label)
    is_unknown = person and word_key(person) in NOT_GIVEN
    return {
        "person": UNKNOWN if is_unknown else identifier(person, where),
        # A spreadsheet may turn the class 1 into 1.0 on some rows.
        "label": "" if is_unlabelled else re.sub(r"^(\d+)\.0$", r"\1", label),
        "mask": _MASK_CELLS.get(word_key(mask), row.get("mask", "")),
        "site": site,
        "split": named_split([split]),
        "use": _USE[use.casefold()],
    }


def _one_hot_class(row: Mapping[str, str], table: str) -> str:
    """From Roboflow's `_classes.csv`, or from columns of 0 and 1 headed benign and malignant."""
    if not table.endswith("_classes.csv"):
        row = {key: cell for key, cell in row.items() if word_key(key) in USUAL_CLASSES}
    hot = [heading for heading, cell in row.items() if cell in ("1", "1.0")]
    return hot[0] if len(hot) == 1 and len(row) > 1 else ""
