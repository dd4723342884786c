"""The files of one version: the manifest, and the files that it lists."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import jinja2

from ...schemas.errors import InputError
from ...schemas.manifest import (
    CARD_NAME,
    MANIFEST_NAME,
    FileRecord,
    Manifest,
    Provenance,
    sha256_of,
)
from ..card.text import render_card
from ..dataset import StoredDataset


@dataclass(frozen=True)
class Upload:
    """A local file, and the size and SHA-256 that it was verified to have."""

    record: FileRecord
    file: Path

    @classmethod
    def of(cls, folder: Path, path: str) -> Self:
        return cls(FileRecord.of(folder, path), folder / path)

    @functools.cached_property
    def xet_hash(self) -> str | None:
        """The hash by which Xet knows the verified file. None if the file has changed since."""
        import hf_xet

        (hashed,) = hf_xet.hash_files([str(self.file)])
        return hashed.hash if sha256_of(self.file) == self.record.sha256 else None


@dataclass(frozen=True)
class Release:
    config: str
    manifest: Manifest
    uploads: Mapping[str, Upload]
    """The files, by their path in the repository."""

    @classmethod
    def of(cls, dataset: StoredDataset, config: str, provenance: Provenance, scratch: Path) -> Self:
        """List the files. If `provenance` is new, write a new card and manifest in `scratch`."""
        manifest = dataset.manifest
        records = (*manifest.shards, *manifest.files)
        uploads = {each.path: Upload(each, dataset.file(each.path)) for each in records}
        if provenance == manifest.provenance:
            text = dataset.file(MANIFEST_NAME).read_bytes()
        else:
            manifest = manifest.model_copy(update={"provenance": provenance})
            try:
                (scratch / CARD_NAME).write_bytes(render_card(manifest, dataset.recipe).encode())
            except jinja2.UndefinedError as error:
                raise InputError(f"{MANIFEST_NAME} lacks what the card needs: {error}.") from error
            uploads[CARD_NAME] = Upload.of(scratch, CARD_NAME)
            files = tuple(uploads[record.path].record for record in manifest.files)
            manifest = manifest.model_copy(update={"files": files})
            text = manifest.to_json().encode()
        (scratch / MANIFEST_NAME).write_bytes(text)
        uploads[MANIFEST_NAME] = Upload.of(scratch, MANIFEST_NAME)
        return cls(config, manifest, {f"{config}/{path}": each for path, each in uploads.items()})
