"""Reading what users' tables say about their files: those given, and those inside a source."""

import posixpath
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ...schemas.errors import InputError
from ..readers.file_index import FileIndex
from ..readers.listing import SourceFile
from ..readers.tables import read_sheets
from ..sources.table import Source
from .options import Options
from .sheet import HEADINGS, MASK_WORD, Sheet, SheetRow

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".jsonl")
_NOT_PICTURES = (*TABLE_SUFFIXES, ".json", ".txt", ".xml")
_BIDS_TABLES = ("/participants.tsv", "_sessions.tsv", "_scans.tsv")


class UserTables:
    """Applies users' tables to the table of sources."""

    def __init__(self, lines: dict[str, Source], earlier: list[Source], options: Options) -> None:
        """`lines` has every listed file, and `earlier` the lines of an earlier version's key."""
        self._lines, self._given, self.earlier = lines, options.table, earlier
        column = getattr(options, "patient_column", None)
        self._headings = HEADINGS | ({"person": (column,)} if column else {})
        pictures = (name for name in lines if not name.lower().endswith(_NOT_PICTURES))
        self._present = FileIndex(pictures, with_folders=True)
        self._old = FileIndex(sorted({each.file.name for each in earlier}), with_folders=True)
        self.listed: set[str] = set()
        """The files that a given table of people or classes names."""
        self.people: dict[str, str] = {}
        """By the file, in tables that have people. A blank cell gives the person above it."""
        self.found_labels: dict[str, list[str]] = {}
        """By the file, the classes that tables inside the sources give. They fill no cell."""

    def apply_given(self, sources: Mapping[str, str]) -> None:
        """The last table has the last word, except that a `no` holds from any.

        `sources` gives each source's name by its path. With several sources, a table serves the one
        that it lies in or, given one table for each, the one in its position. A table that sonoset
        wrote, with its column `why`, has no position.
        """
        self._sites = sources if len(sources) > 1 else {}
        tables = {path: self._read(SourceFile(str(path), str(path))) for path in self._given}
        typed = [path for path, own in tables.items() if not any(e.is_proposal for e in own)]
        in_position = dict(zip(typed, self._sites.values(), strict=False))
        for path, sheets in reversed(tables.items()):
            around = [e for root, e in self._sites.items() if path.is_relative_to(root)]
            around.append(in_position.get(path, "") if len(typed) == len(sources) else "")
            if not self._apply(sheets, around[0], is_given=True):
                raise InputError(f"{path} has no column `file` that names the sources' files.")

    def apply_found(self) -> None:
        """Read the tables inside the sources. One that says nothing certain becomes a question."""
        for name in [each for each in self._lines if each.lower().endswith(TABLE_SUFFIXES)]:
            line, folder = self._lines[name], posixpath.dirname(name)
            line.is_readable = False
            if line.use == "no":
                continue
            is_known = Path(line.file.path) in self._given or f"/{name}".endswith(_BIDS_TABLES)
            if is_known or any(self._apply(self._read(line.file), folder, is_given=False)):
                del self._lines[name]
            else:
                line.propose("it describes no source under a column `file`", use="no")

    def _read(self, table: SourceFile) -> list[Sheet]:
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(table.path)
            if table.member:
                path = Path(scratch, posixpath.basename(table.name))
                path.write_bytes(table.read())
            return [Sheet(table.name, e, self._headings) for e in read_sheets(path, self._headings)]

    def _apply(self, sheets: Sequence[Sheet], folder: str, *, is_given: bool) -> list[bool]:
        """For each sheet that names files, whether it does so under a known heading, and says more.

        A bare list may be meant to withhold its files, or to choose them.
        """
        certainties, stated = [], dict[tuple[str, str], str]()
        for sheet in sheets:
            heading = sheet.file_heading(lambda e: self._present.matches(e) or self._old.matches(e))
            is_certain = heading in sheet.columns["file"]
            certainties += [is_certain and not sheet.is_bare_list] if heading else []
            for name, row in self._rows_by_file(sheet, heading, folder).items():
                line = self._lines.get(name) or Source(SourceFile(name))
                line.columns = {**row.others, **line.columns}
                if is_certain:
                    self._lines[name] = line
                    for key in filter(row.cells.get, ("label", "mask", "split")):
                        cell = row.cells[key].casefold()
                        if stated.setdefault((name, key), cell) != cell:
                            raise InputError(f"{sheet.name} has {key}s for {name!r} that differ.")
                    if not is_given and (label := row.cells.pop("label")):
                        self.found_labels.setdefault(name, []).append(label)
                    if is_given and (sheet.columns["person"] or sheet.columns["label"]):
                        self.listed.add(name)
                    # A table that sonoset wrote says `yes` on every line, and may be older.
                    line.use = "" if row.is_withheld else line.use
                    line.state(posixpath.basename(sheet.name), **row.cells)
                elif new := {k: v for k, v in row.cells.items() if v and not getattr(line, k)}:
                    line.propose(f"by the column {heading!r} of {sheet.name}", **new)
        return certainties

    def _rows_by_file(self, sheet: Sheet, heading: str, folder: str) -> dict[str, SheetRow]:
        listed, index = list(sheet.rows(heading)), self._present
        site = folder.partition("/")[0] + "/" if folder and self._sites else ""
        scope = index.scope((row.file for row in listed), folder) or site
        mask_names = (name for row in listed for name in row.cells["mask"].split(";"))
        mask_scope = index.scope(mask_names, folder) or site
        rows: dict[str, SheetRow] = {}
        person = ""
        for row in listed:
            person = row.cells["person"] or person
            for name in self._files(row, folder, scope):
                mask = ";".join(self._masks(row, name, folder, mask_scope))
                own = row._replace(cells=row.cells | {"mask": mask})
                rows[name] = own.joined_with(rows.get(name, own))
                self.people |= {name: person} if person else {}
        return rows

    def _files(self, row: SheetRow, folder: str, scope: str) -> list[str]:
        """The file that a row names, or all in the folder that it names, or else its cell.

        The earlier version's files count too, so that `use = no` reaches those that were deleted.
        """
        written, present, old = row.file, self._present, self._old
        exact = next(filter(present.files.get, (posixpath.join(folder, written), written)), "")
        name = exact or present.find(written, row.where, folder, lambda e: not MASK_WORD.search(e))
        files = present.files.get(name, []) if exact or name.startswith(scope) else []
        earlier = old.files.get(name if files else old.find(written, row.where, folder), [])
        gone = [e for e in earlier if e not in present.files and (row.is_withheld or not files)]
        return [*files, *gone] or [written]

    def _masks(self, row: SheetRow, image: str, folder: str, scope: str) -> Iterator[str]:
        """The whole name of each of the row's masks. One that is missing stays as it is written."""
        cell, parent = row.cells["mask"], posixpath.basename(posixpath.dirname(image))
        tests = (MASK_WORD.search, lambda e: e != image, lambda e: parent in e.split("/")[:-1])
        for written in [cell] if cell in self._lines else map(str.strip, cell.split(";")):
            name = self._present.find(written, row.where, folder, *tests)
            yield name if name and name.startswith(scope) else written
