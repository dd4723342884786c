"""Reference models' scores on a dataset's card."""

import os
import shutil
import tempfile
from pathlib import Path
from typing import Any

from ...schemas.errors import InputError
from ...schemas.manifest import CARD_NAME, MANIFEST_NAME, FileRecord, Manifest
from ...schemas.value import Value
from ..dataset import StoredDataset, open_dataset
from ..dataset.stores import FolderStore
from .text import render_card


class Table(Value):
    title: str
    header: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]


class Results(Value):
    """One run's scores on one dataset: an entry of `Manifest.results`."""

    content_digest: str
    """Of the rows that were scored."""
    tables: tuple[Table, ...]
    notes: tuple[str, ...]
    scores: dict[str, Any]


def editable_folder(dataset: StoredDataset) -> Path:
    if not isinstance(dataset.store, FolderStore):
        raise InputError(
            f"{dataset.name} is published, and a version never changes. Add the results to the "
            "dataset's folder, and publish that under a new tag."
        )
    return dataset.store.folder


def add_results(dataset: StoredDataset, name: str, results: Results) -> Manifest:
    """Make a new version of the card, with these results in place of any of the same name.

    The rows and their digest stay as they are, so runs and predictions still match the dataset.
    """
    folder = editable_folder(dataset)
    current = open_dataset(folder)
    if results.content_digest != current.manifest.content_digest:
        raise InputError(f"These results are for other rows than those of {dataset.name}.")
    entries = current.manifest.results | {name: results.model_dump(mode="json")}
    manifest = current.manifest.model_copy(update={"results": dict(sorted(entries.items()))})
    card = render_card(manifest, current.recipe).encode()
    # The card that is wanted may be there already, if an earlier try was killed between the files.
    known = (card, render_card(current.manifest, current.recipe).encode())
    recorded = any(each.path == CARD_NAME and each.matches(folder) for each in manifest.files)
    if not recorded and current.file(CARD_NAME).read_bytes() not in known:
        raise InputError(
            f"{CARD_NAME} of {dataset.name} was edited, and a new card would lose those edits."
        )
    with tempfile.TemporaryDirectory(prefix=".results-", dir=folder) as temporary:
        staging = Path(temporary)
        (staging / CARD_NAME).write_bytes(card)
        # Only the card is measured anew: damage to any other file must stay visible.
        measured = FileRecord.of(staging, CARD_NAME)
        files = tuple(measured if each.path == CARD_NAME else each for each in manifest.files)
        manifest = manifest.model_copy(update={"files": files})
        (staging / MANIFEST_NAME).write_bytes(manifest.to_json().encode())
        for file_name in (CARD_NAME, MANIFEST_NAME):
            shutil.copymode(folder / file_name, staging / file_name)
            os.replace(staging / file_name, folder / file_name)
    return manifest
