"""The output folder: which job it belongs to, and how the finished dataset moves into it.

    OUT/.sonoset-unfinished/job/identity      what is being made
                               /run-<token>/  the workspace of the run that is making it
                               /finished/     the whole dataset, while it is moved into OUT

A run takes the folder by renaming the workspace to a token of its own. That needs no lock, so it
holds on NFS and Lustre, and a killed run leaves none behind. The run it displaces, if one is
still alive, fails at its next write.
"""

import contextlib
import os
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...schemas import InputError, Manifest, SonosetError
from ...schemas.manifest import CARD_NAME, DATA_FOLDER, MANIFEST_NAME, STAGING_NAME, read_manifest
from ...schemas.recipe_file import RECIPE_NAME, load_recipe
from ...schemas.value import Value
from ..readers.listing import is_litter
from .atomic import flush, move, write_atomically
from .workspace import Workspace

MOST_NAMED_CHANGES = 8
START_AFRESH = "Choose another --out, or delete that folder to start afresh."


class Identity(Value):
    """What must be the same for one run to continue another."""

    recipe: dict[str, Any]
    inputs_digest: str
    versions: dict[str, str]


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path, self._job = path, path / STAGING_NAME / "job"

    def manifest(self) -> Manifest | None:
        path = self.path / MANIFEST_NAME
        return read_manifest(path) if path.exists() else None

    def identity(self) -> Identity | None:
        """The identity of the folder's finished or unfinished dataset. Other files are an error."""
        if self.path.exists() and not self.path.is_dir():
            raise InputError(f"{self.path} is a file, and --out must be a folder.")
        # Listed first: what a finishing job moves in later is accounted for by then.
        names = {entry.name for entry in self.path.glob("*") if not is_litter(entry.name)}
        identity = None
        with contextlib.suppress(FileNotFoundError):
            identity = Identity.model_validate_json((self._job / "identity").read_bytes())
        with contextlib.suppress(FileNotFoundError):
            # A finished dataset is being moved in. Only a name that it still needs is in its way.
            names &= set(os.listdir(self._job / "finished"))
        if manifest := self.manifest():
            recipe = load_recipe(self.path / RECIPE_NAME, manifest.kind).model_dump(mode="json")
            return Identity(
                recipe=recipe, inputs_digest=manifest.inputs_digest, versions=manifest.versions
            )
        if names:
            raise InputError(
                f"{self.path} holds other files, such as {min(names)}, so it is left alone. "
                "Choose an empty or new folder."
            )
        return identity

    def check_recipe(self, held: Identity, recipe: dict[str, Any]) -> None:
        if changes := describe_changes(held.recipe, recipe):
            raise InputError(f"{self.path} was made with another recipe: {changes}. {START_AFRESH}")

    def claim(self, wanted: Identity) -> Workspace | Manifest:
        """Take the folder, with all that earlier runs finished. If complete, give its manifest."""
        run = f"run-{secrets.token_hex(8)}"
        if self.identity() is None:
            self._create_job(wanted, run)
        if held := self.identity():
            self._check_same(held, wanted)
        # The run that holds the workspace may be finishing, or lose it to a third one.
        with contextlib.suppress(FileNotFoundError, StopIteration):
            move(next(self._job.glob("run-*")), self._job / run)
        if (self._job / "finished").exists() or self.manifest():
            self._move_into_place()
            return read_manifest(self.path / MANIFEST_NAME)
        if not (self._job / run).exists():
            raise SonosetError(f"Another job has just taken {self.path}, so this one stops.")
        return Workspace(self._job / run)

    def complete(self, workspace: Workspace) -> None:
        """Declare the workspace's dataset finished. From then on, any run can move it in."""
        move(workspace.dataset, self._job / "finished")
        self._move_into_place()

    def _move_into_place(self) -> None:
        """Move the finished dataset into the folder: the card first, and the manifest last.

        With the card there, `load_dataset` takes nothing but shards, and they arrive in one step.
        Each move reaches the disk before the next, so the order also holds after a power cut.
        """
        order = {CARD_NAME: 0, DATA_FOLDER: 2, MANIFEST_NAME: 3}
        for entry in sorted(self._job.glob("finished/*"), key=lambda each: order.get(each.name, 1)):
            # Another run may be doing the same.
            with contextlib.suppress(FileNotFoundError):
                move(entry, self.path / entry.name)
        shutil.rmtree(self.path / STAGING_NAME, ignore_errors=True)

    def _create_job(self, identity: Identity, run: str) -> None:
        draft = self.path / STAGING_NAME / f"draft-{run}"
        (draft / run).mkdir(parents=True)
        write_atomically(draft / "identity", identity.model_dump_json().encode())
        for folder in (self.path, self.path.resolve().parent):
            # A parent that we may enter but not list cannot be flushed.
            with contextlib.suppress(PermissionError):
                flush(folder)
        try:
            move(draft, self._job)
        except OSError:
            # A folder cannot be renamed onto a full one, so of two new jobs one gets here.
            if not self._job.exists():
                raise

    def _check_same(self, held: Identity, wanted: Identity) -> None:
        self.check_recipe(held, wanted.recipe)
        if held.inputs_digest != wanted.inputs_digest:
            raise InputError(
                f"{self.path} was made from other inputs: source files have been changed, added, "
                f"renamed or removed since. {START_AFRESH}"
            )
        changes = describe_changes(held.versions, wanted.versions)
        if changes and not self.manifest():
            raise InputError(
                f"{self.path} was begun with other software, and its shards would not match: "
                f"{changes}. Resume it with those versions. Otherwise: {START_AFRESH}"
            )


def describe_changes(before: dict[str, Any], now: dict[str, Any]) -> str:
    """The first few settings that differ, or "" if none does."""
    return "; ".join(list(_changes(before, now))[:MOST_NAMED_CHANGES])


def _changes(before: dict[str, Any], now: dict[str, Any], prefix: str = "") -> Iterator[str]:
    for key in before | now:
        old, new = before.get(key), now.get(key)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from _changes(old, new, f"{prefix}{key}.")
        elif old != new:
            old, new = ("not set" if value is None else value for value in (old, new))
            yield f"{prefix}{key} was {old} and is now {new}"
