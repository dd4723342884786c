"""The App's tags as files that `--exclude` reads: one for each tag, with a source on each line."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from ...generators.job.atomic import write_atomically
from ...generators.readers.name_list import read_names
from ...schemas.errors import InputError
from ...schemas.text import printable_line
from ..dataset import StoredDataset
from ..dataset.stores import FolderStore

if TYPE_CHECKING:
    import fiftyone


def tagged_rows(samples: "fiftyone.Dataset") -> dict[str, list[str]]:
    """The ids of the rows that have each tag, on any of their slices or labels."""
    slices = samples.select_group_slices()
    found: dict[str, set[str]] = defaultdict(set)
    for tag in slices.count_sample_tags():
        found[tag].update(slices.match_tags(tag).values("row_id"))
    for tag in slices.count_label_tags():
        found[tag].update(slices.match_labels(tags=tag).values("row_id"))
    return {tag: sorted(found[tag]) for tag in sorted(found)}


@dataclass(frozen=True)
class TagFiles:
    """The files `NAME.tagged-TAG.txt` of one dataset."""

    folder: Path
    prefix: str

    @classmethod
    def of(cls, dataset: StoredDataset, folder: Path | None = None) -> "TagFiles":
        """Choose a folder that can be written to, before the user has tagged anything.

        By default it is the working folder, the one beside the dataset, or the home folder: the
        first that can be written to and is not within the dataset, which is never changed.
        """
        own = dataset.store.folder if isinstance(dataset.store, FolderStore) else None
        for each in [folder] if folder else filter(None, (Path(), own and own.parent, Path.home())):
            resolved = each.resolve()
            existing = next(path for path in (resolved, *resolved.parents) if path.exists())
            is_writable = existing.is_dir() and os.access(existing, os.W_OK)
            if is_writable and not (own and resolved.is_relative_to(own)):
                return cls(each, re.sub(r"[^\w.-]+", "-", dataset.name)[:60] + ".tagged-")
        raise InputError(
            f"Tags cannot be saved in {folder or Path.cwd()}. With --tags, name a folder that you "
            "can write to, outside the dataset."
        )

    def path(self, tag: str) -> Path:
        escaped = re.sub(r"[^\w.-]", lambda match: quote(match[0], safe=""), tag)
        return self.folder / f"{self.prefix}{escaped}.txt"

    def read(self) -> dict[str, list[str]]:
        """The names in each tag's file."""
        paths = sorted(self.folder.glob(f"{self.prefix}?*.txt"))
        return {unquote(path.stem.removeprefix(self.prefix)): read_names(path) for path in paths}

    def restore(self, samples: "fiftyone.Dataset") -> dict[str, list[str]]:
        """Tag the rows that the files name, so that the work goes on where it stopped."""
        from fiftyone import ViewField

        stored = self.read()
        for tag, names in stored.items():
            named = ViewField("source").is_in(names) | ViewField("row_id").is_in(names)
            samples.select_group_slices([samples.default_group_slice]).match(named).tag_samples(tag)
        return stored

    def save(self, samples: "fiftyone.Dataset", restored: Iterable[str] = ()) -> dict[str, Path]:
        """Write each tag's file. Names of rows that the App did not show stay in it.

        `restored` are the tags that the App started with, and which the user may have removed.
        """
        source_of = dict(zip(*samples.values(["row_id", "source"]), strict=True))
        shown = {*source_of, *source_of.values()}
        stored, tagged, written = self.read(), tagged_rows(samples), {}
        for tag in sorted({*restored, *tagged}):
            names = [name for name in stored.get(tag, ()) if name not in shown]
            # A name that cannot stand on one line is given by its row's id.
            names += (
                source_of[each] if len(source_of[each].splitlines()) == 1 else each
                for each in tagged.get(tag, ())
            )
            if not names:
                self.path(tag).unlink(missing_ok=True)
                continue
            heading = f"# The sources of the rows tagged {printable_line(tag)}, for --exclude."
            lines = [heading, *map(_line, sorted(set(names)))]
            self.folder.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path(tag), "".join(f"{line}\n" for line in lines).encode())
            written[tag] = self.path(tag)
        return written


def _line(name: str) -> str:
    """Quote a name that `read_names` would otherwise trim, or take for a comment."""
    is_plain = name == name.strip().rstrip(",;") and not name.startswith(("#", '"'))
    return name if is_plain else f'"{name}"'
