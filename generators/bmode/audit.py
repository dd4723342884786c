"""An audit table: a row for each group of duplicates, such as `{benign (1)&benign (318)}`."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from ...schemas.errors import InputError
from ..plan import Row, digest
from ..readers.file_index import FileIndex
from ..readers.tables import read_table
from ..scan.sheet import HEADINGS
from ..sources.groups import Pair
from ..sources.people import word_key

FLAGS = {f"audit_{flag}": (flag, f"{flag}s") for flag in ("objection", "annotation")}
"""For each column of the dataset, the audit's headings for it."""
_BUSI_AUDIT_DIGEST = "830d8726e399842295fb259d9e3b048f6f05cc134a01e973616f439cfa058eb4"


class Audit:
    def __init__(self, path: Path, names: Sequence[str]) -> None:
        self.pairs: list[Pair] = []
        """By their places in `names`, each image with one member of its group."""
        self._flags: dict[tuple[str, str], set[str]] = defaultdict(set)
        index_of = {name: at for at, name in enumerate(names)}
        files, groups = FileIndex(index_of), set()
        for number, row in read_table(path, {"file": HEADINGS["file"]}, FLAGS):
            groups.add(tuple(sorted(map(word_key, _items(row["file"])))))
            found = [files.find(each, f"{path}, line {number}") for each in _items(row["file"])]
            for name in filter(None, found):
                self.pairs.append((index_of[max(found)], index_of[name]))
                for column in FLAGS:
                    self._flags[column, name].update(map(word_key, _items(row[column])))
        if not self.pairs:
            raise InputError(f"The audit {path} names none of the source's images.")
        self._is_published = digest(sorted(groups)) == _BUSI_AUDIT_DIGEST

    def flags_of(self, name: str) -> Row:
        return {column: "&".join(sorted(self._flags[column, name])) for column in FLAGS}

    def summary(self, names: Iterable[str]) -> Row:
        """`published` says whether its groups are those of BUSI's audit, however it is saved."""
        flags = (flag for name in names for column in FLAGS for flag in self._flags[column, name])
        return {"published": self._is_published, "flags": Counter(sorted(flags))}


def _items(cell: str) -> list[str]:
    return [item.strip() for item in cell.strip("{} ").split("&") if item.strip()]
