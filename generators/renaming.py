"""Matching files of many rows, such as volumes and stacks, to `--extend` and `--exclude`."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence

from ..schemas.errors import InputError
from ..schemas.progress import Progress
from .exclusions import Exclusions
from .previous import Previous, is_excluded, whole_and_parts
from .readers.listing import SourceFile


def earlier_files(previous: Previous | None) -> set[str]:
    """The files behind the rows of the previous version, and of its own earlier versions."""
    placements = previous.placements if previous else ()
    return {whole_and_parts(each.source)[-1] for each in placements}


def under_earlier_names(files: Sequence[SourceFile], previous: Previous | None) -> list[SourceFile]:
    """The files, sorted, with the names that the previous version knew them by.

    With several sources, each name starts with its source's folder. So the files of a version
    that was made from one source have gained a folder, which is taken off again here.
    """
    names = {file.name for file in files}
    missing = earlier_files(previous) - names
    parts = (name.partition("/") for name in sorted(names))
    folders = Counter(f"{folder}/" for folder, _, rest in parts if rest in missing)
    if not folders:
        return sorted(files)
    [(folder, _)] = folders.most_common(1)
    return sorted(
        file if (name := file.name.removeprefix(folder)) in names else file._replace(name=name)
        for file in files
    )


def named_parts(names: Sequence[str], exclude: Exclusions) -> Iterator[str]:
    """The parts of these files, such as `stack.npy#3`, that exclusions may mean.

    The files have not been read yet, so call `check_parts_exist` once they have.
    """
    parts = defaultdict(set)
    for entry in exclude.entries:
        file, _, part = entry.replace("\\", "/").rpartition("/")[2].rpartition("#")
        parts[file].add(part)
    return (f"{name}#{part}" for name in names for part in parts.get(name.rpartition("/")[2], ()))


def require_earlier_files(
    names: Collection[str], previous: Previous | None, excluded: Collection[str]
) -> None:
    """Refuse to extend a dataset unless the files behind its kept rows are among the sources."""
    if not previous:
        return
    kept = (each.source for each in previous.placements if not is_excluded(each.source, excluded))
    if missing := sorted({whole_and_parts(each)[-1] for each in kept}.difference(names)):
        raise InputError(
            f"{previous.name} has rows from {missing[0]}, which is not among the sources. Give the "
            "old sources with the new ones, so that they can be compared, or --exclude that file."
        )


def note_kept_copies(names: Sequence[str], progress: Progress) -> None:
    """Name the copies of excluded sources that have rows already, since no other row may move."""
    if names:
        progress.note(
            f"{len(names):,} source(s) of the earlier version, such as {names[0]}, are copies of "
            "what is excluded, and keep their rows. To drop those too, name them in --exclude."
        )


def check_parts_exist(excluded: Collection[str], parts: Collection[str], noun: str) -> None:
    """Refuse an exclusion that names one of the files behind `parts`, and a part that it lacks."""
    files = {whole_and_parts(part)[-1] for part in parts} if excluded else set()
    for name in sorted(excluded):
        if name not in parts and name.rpartition("#")[0] in files:
            raise InputError(f"--exclude names {name}, and that file has no such {noun}.")
