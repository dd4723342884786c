"""Finding the file that a table names."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from ...schemas.errors import InputError
from ..splits.scan_names import without_suffix


class FileIndex:
    """Finds a file by the end of its path, with either slash, in any case, suffix or not."""

    def __init__(self, names: Iterable[str]) -> None:
        self._by_ending: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for name in names:
            parts = _parts(name)
            for last in {parts[-1], without_suffix(parts[-1])}:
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


def _parts(path: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFKC", path).casefold()
    return tuple(part.strip() for part in re.split(r"[/\\]", plain) if part not in ("", "."))


def _agree(written: tuple[str, ...], name: tuple[str, ...]) -> bool:
    return all(a == b for a, b in zip(written[-2::-1], name[-2::-1], strict=False))
