"""The table of sources: its lines, what they yield, and where that goes."""

import enum
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ...schemas.manifest import whole_and_parts
from ..plan import Row
from ..readers.listing import SourceFile
from .people import person_keys

CELLS = ("person", "label", "mask", "site", "split", "use")
UNKNOWN = "unknown"
NO_LESION, UNANNOTATED = "none", "unannotated"


@dataclass(slots=True)
class Source:
    """One line of the table. An empty cell is one that no evidence has filled."""

    file: SourceFile
    person: str = ""
    label: str = ""
    mask: str = ""
    site: str = ""
    split: str = ""
    use: str = ""
    why: tuple[str, ...] = ()
    is_open: bool = False
    """Whether a cell holds a proposal, which the user has yet to confirm."""
    is_readable: bool = True
    """False for a file that is listed only to be accounted for, such as an unused table."""
    identifiers: tuple[str, ...] = ()
    """Every key of its person. Lines that share one are of the same person."""
    columns: Mapping[str, str] = field(default_factory=dict)
    """The other cells that a user's table gives it, by their headings."""
    values: Mapping[str, str] = field(default_factory=dict)
    """Text that is copied into its rows, such as a licence, by the column's name."""
    companions: Any = ()
    """What is read together with the file, such as its masks or its density map."""

    def state(self, evidence: str, **cells: str) -> None:
        """Fill the cells that are still empty. Earlier evidence has the last word."""
        if cells.get("person"):
            self.identifiers = tuple(sorted({*self.identifiers, *person_keys(cells["person"])}))
        if filled := [name for name, value in cells.items() if value and not getattr(self, name)]:
            self.why += (f"{', '.join(filled)}: {evidence}",)
        for name in filled:
            setattr(self, name, cells[name])

    def propose(self, reason: str, **cells: str) -> None:
        """Fill cells without evidence, which stops the run until the user confirms them."""
        self.why, self.is_open = (*self.why, f"PROPOSED {', '.join(cells)}: {reason}"), True
        for name, value in cells.items():
            setattr(self, name, value)


@dataclass(slots=True)
class Item:
    """What inspecting a source yields: a photo, a section, a map or a frame."""

    digest: str = ""
    """Of its content, in 16 hexadecimal digits."""
    part: str = ""
    """What follows the file's name in its own, such as `#3`, if the file holds several items."""
    mask_digest: str = ""
    signature: bytes = b""
    """A few bytes by which its copies are found, also once its file is gone."""
    ties: tuple[str, ...] = ()
    """Further keys that keep it with other items, such as its DICOM study."""
    depth: int = 0
    """Its place in its file's stack of slices."""
    rank: tuple[int, ...] = ()
    """Of several copies, the one with the least is used."""
    is_for_test_only: bool = False
    public_name: str = ""
    """The name under which a public collection holds this very content."""
    omitted: str = ""
    """Why it can have no row. The card counts by this, so it says nothing about the file."""
    problem: str = ""
    """For the user alone: what is wrong with a file that should have given a row."""
    data: Any = None
    """What its kind needs to make its rows."""


class Status(enum.StrEnum):
    USED = "used"
    ABSENT = "kept without its file"
    GAP = "in a gap between splits"
    TEST_ONLY = "with a tumour, outside the test split"
    COPY = "a copy of another source"
    JOINS_SPLITS = "linked to two splits"
    LEFT_OUT = "marked as not to be used"
    WITHDRAWN = "withdrawn"
    REPLACED = "replaced by a correction"
    UNUSABLE = "unusable"


@dataclass(slots=True, eq=False)
class Assignment:
    """An item, with its published name and its place in the dataset."""

    source: Source
    item: Item = field(default_factory=Item)
    name: str = ""
    person: str = ""
    """The number that is published in place of the person's identifiers."""
    group: str = ""
    copy_group: int = -1
    """Shared with its copies alone."""
    split: str = ""
    fold: int | None = None
    status: Status = Status.USED
    earlier: "Assignment | None" = None
    """Its line in the earlier version's table, which is itself if its file is gone."""
    rows: tuple[Row, ...] = ()
    """The short columns of the rows that the earlier version has of it."""
    is_corrected: bool = False

    @property
    def file_and_part(self) -> str:
        """The name by which the user knows it."""
        return self.source.file.name + self.item.part

    @property
    def published_file(self) -> str:
        """Its published name without the part, which the items of one file share."""
        return whole_and_parts(self.name)[-1]

    @property
    def earlier_copies(self) -> int:
        """A number that it shares with the copies that the earlier version found, or 0."""
        return self.earlier.copy_group + 1 if self.earlier and not self.is_corrected else 0

    @property
    def is_active(self) -> bool:
        """Whether it has or may get rows."""
        return self.status in (Status.USED, Status.ABSENT)

    @property
    def is_new(self) -> bool:
        return self.status is Status.USED and not self.rows


Table = Sequence[Assignment]
