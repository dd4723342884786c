"""Files that do not become rows, and why."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from ...schemas.errors import InputError
from ...schemas.text import printable_line


class Omission(NamedTuple):
    name: str
    reason: str
    """One of a few fixed phrases. The card counts by it, so it says nothing about the file."""
    problem: str = ""
    """For the user alone. A file that has one stops the run, unless `--skip-unusable` is given."""
    remedy: str = ""


def refuse_unusable(omissions: Iterable[Omission]) -> None:
    """Name every unusable file in one error, so that the user mends them in one pass."""
    by_remedy = defaultdict(list)
    for each in sorted(omissions):
        if each.problem:
            by_remedy[each.remedy].append(f"  {each.name!r}: {printable_line(each.problem)}.")
    if not by_remedy:
        return
    count = sum(map(len, by_remedy.values()))
    lines = [line for remedy, files in by_remedy.items() for line in (*files, remedy) if line]
    if count == 1:
        advice = "Mend it, or give --skip-unusable to go on without it."
        raise InputError(" ".join([*lines, advice]).strip())
    raise InputError(
        f"{count:,} files cannot be used. Mend them, or give --skip-unusable to go on without "
        "them.\n" + "\n".join(lines)
    )
