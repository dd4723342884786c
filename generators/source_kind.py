"""What a built-in kind of dataset tells the pipeline. It sees no ranks and no exclusions."""

import abc
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, Literal, NamedTuple

from ..schemas.columns import Column
from ..schemas.manifest import Credit
from ..schemas.recipe import SPLITS
from .plan import Row
from .previous import Previous
from .readers.listing import SourceFile, list_files
from .scan.options import Options
from .scan.user_tables import UserTables
from .sources.groups import Pair, join, pairs_sharing
from .sources.rows import RowPlan, Slot
from .sources.splits import MIN_PEOPLE, Splitting, Unit, person_links
from .sources.table import Assignment, Item, Source, Table

ParallelMap = Callable[[Callable[[Any], Any], Sequence[Any], str], list[Any]]
"""`[work(value) for value in values]`, computed by all processes, with a title for its progress."""


class Description(NamedTuple):
    """What a kind adds to its dataset's manifest and folder."""

    columns: tuple[Column, ...]
    details: Mapping[str, Any]
    credits: tuple[Credit, ...] = ()
    unattributed_photos: int = 0
    extra_files: Mapping[str, bytes] = MappingProxyType({})
    extra_splits: Mapping[str, tuple[int, Callable[[int], Row]]] = MappingProxyType({})
    """For each further split, its number of rows, and what makes a whole row from its number."""
    private_files: Mapping[str, bytes] = MappingProxyType({})


class SourceKind(abc.ABC):
    """The pipeline calls these methods in the order in which they stand here."""

    noun: ClassVar[str]
    """What a file holds. Opaque names start with it."""
    suffixes: ClassVar[tuple[str, ...]]
    options_type: ClassVar[type[Options]] = Options
    person_column: ClassVar[str] = "person"
    on_unusable: ClassVar[Literal["skip", "ask", "stop"]] = "stop"
    keeps_copies: ClassVar[bool] = True
    """Whether each copy gets rows, or only the one whose item has the least `rank`."""
    compares_pixels: ClassVar[bool] = False
    """Whether the search for copies needs more of an item than the signature in its key."""
    keeps_order: bool = False
    """Whether rows follow the order of the files, or a shuffled one."""
    least_items_to_split: ClassVar[int] = 10
    """With fewer, a held-out split may stay empty."""

    def __init__(
        self, recipe: Any, sources: Sequence[Path], options: Any, previous: Previous | None
    ) -> None:
        self.recipe, self.sources, self.options, self.previous = recipe, sources, options, previous
        self.earlier_columns = previous.names[1:] if previous else []
        self.other_files: list[str] = []
        """The names that `files` has passed over for their suffixes."""
        self.set_up()

    def set_up(self) -> None:  # noqa: B027
        """Check the options, and prepare what the other methods share."""

    def files(self) -> Iterable[SourceFile]:
        """All files that must be accounted for."""
        return list_files(self.sources, self.suffixes, self.other_files)

    def files_needed(self) -> int | None:
        """About how many files the rows need, if the others need not be read."""
        return None

    @abc.abstractmethod
    def state(self, lines: dict[str, Source], tables: UserTables) -> None:
        """Fill cells from names, formats and options, and drop the lines of companion files."""

    @abc.abstractmethod
    def inspect(self, source: Source, share: slice) -> list[Item]:
        """Read one file, or this share of its items. An `InputError` makes it unusable."""

    def identify(self, lines: Table) -> None:  # noqa: B027
        """State the people whom the files' content names, also in files that will be withdrawn."""

    def complete(self, lines: Table) -> None:  # noqa: B027
        """Fill cells from the files' content, and propose the rest. Each file comes once."""

    def shows(self, line: Assignment, stored: Row) -> bool:
        """Whether the item is the one in this row of an earlier version, which has no key."""
        raise NotImplementedError

    def stand_in(self, stored: Row) -> Item | None:
        """What a row can tell about its file, which is gone, for the search for copies."""
        return None

    def links(self, table: Table, each: ParallelMap) -> list[Pair]:
        """The pairs of copies. A process may give only those of the files that it has read."""
        return pairs_sharing([line.item.signature] for line in table)

    def splitting(self, table: Table) -> Splitting:
        """The way to split these items."""
        return Splitting("subject")

    def row_counts(self) -> dict[str, int | None]:
        """The rows that the user asks for. None stands for one row for each item."""
        return {split: getattr(self.recipe, split, None) for split in SPLITS}

    @abc.abstractmethod
    def describe(self, rows: RowPlan, each: ParallelMap) -> Description:
        """Prepare to make these rows."""

    @abc.abstractmethod
    def row(self, slot: Slot) -> Row:
        """The row's maps and draws. The pipeline adds `short_values`, its source and its group."""

    def short_values(self, line: Assignment) -> Row:
        """The columns that need no file. An earlier version's row takes those that it lacks."""
        return dict(line.source.values)

    def by_people_or_blocks(self, table: Table) -> Unit:
        """Whole people if there are enough or their splits are given, as in any earlier version."""
        earlier = self.previous.manifest.provenance.details.split_by if self.previous else None
        people = join(len(table), person_links(table))[[each.is_active for each in table]]
        is_given = any(each.source.split for each in table if each.is_new)
        has_enough = len(set(people.tolist())) >= MIN_PEOPLE or is_given
        return "block" if earlier == "block" or not (earlier or has_enough) else "subject"
