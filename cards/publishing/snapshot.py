"""What a repository holds at one commit."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from huggingface_hub import HfApi, RepoFile, errors

from ...schemas.manifest import (
    CARD_NAME,
    MANIFEST_NAME,
    FileRecord,
    Manifest,
    read_manifest,
    sha256_of,
)
from ...schemas.recipe_file import RECIPE_NAME
from .release import Upload

ANSWER_SECONDS = 300


@dataclass(frozen=True)
class Snapshot:
    api: HfApi
    repository: str
    cache: Path
    commit: str | None
    """None for a repository that does not exist."""
    is_private: bool
    files: Mapping[str, RepoFile]

    @classmethod
    def take(cls, api: HfApi, repository: str, revision: str, cache: Path) -> Self:
        """An empty snapshot if there is no such repository, or no such revision."""
        try:
            info = api.dataset_info(repository, revision=revision, timeout=ANSWER_SECONDS)
        except errors.GatedRepoError:
            raise
        except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
            return cls(api, repository, cache, None, True, {})
        tree = api.list_repo_tree(
            repository, recursive=True, revision=info.sha, repo_type="dataset"
        )
        files = {entry.path: entry for entry in tree if isinstance(entry, RepoFile)}
        return cls(api, repository, cache, info.sha, bool(info.private), files)

    def at(self, revision: str) -> Self:
        """The same repository at another revision."""
        return self.take(self.api, self.repository, revision, self.cache)

    def download(self, path: str) -> Path:
        return Path(
            self.api.hf_hub_download(
                self.repository,
                path,
                repo_type="dataset",
                revision=self.commit,
                cache_dir=self.cache,
            )
        )

    def holds(self, path: str, upload: Upload) -> bool:
        """Whether the file at `path` has the upload's content."""
        if self._lists_only_xet_hash(path, upload.record):
            return self.files[path].xet_hash == upload.xet_hash
        return self._matches(path, upload.record)

    def own_files(self, config: str) -> set[str]:
        """The files of the config that nobody has edited since its manifest listed them."""
        if config not in self.configs():
            return set()
        manifest_path, manifest = f"{config}/{MANIFEST_NAME}", self.manifest(config)
        published = functools.cache(lambda: self._at_last_change_of(manifest_path))

        def is_unedited(path: str, record: FileRecord) -> bool:
            if not self._lists_only_xet_hash(path, record):
                return self._matches(path, record)
            # The manifest has no Xet hash to compare with, but the commit that wrote it does.
            then = published().files.get(path)
            return then is not None and then.xet_hash == self.files[path].xet_hash

        records = {f"{config}/{each.path}": each for each in (*manifest.shards, *manifest.files)}
        return {manifest_path, *(p for p, record in records.items() if is_unedited(p, record))}

    def differences(self, other: "Snapshot") -> set[str]:
        """The paths that only one of the two has, or whose content differs."""
        ours, theirs = ({(p, f.blob_id) for p, f in each.files.items()} for each in (self, other))
        return {path for path, _ in ours ^ theirs}

    def _lists_only_xet_hash(self, path: str, record: FileRecord) -> bool:
        entry = self.files.get(path)
        return bool(entry and entry.size == record.size_bytes and entry.xet_hash and not entry.lfs)

    def _matches(self, path: str, record: FileRecord) -> bool:
        """The Hub lists no SHA-256 for a small file, so that is downloaded and hashed."""
        entry = self.files.get(path)
        if entry is None or entry.size != record.size_bytes:
            return False
        return (entry.lfs.sha256 if entry.lfs else sha256_of(self.download(path))) == record.sha256

    def _at_last_change_of(self, path: str) -> "Snapshot":
        (entry,) = self.api.get_paths_info(
            self.repository, [path], expand=True, revision=self.commit, repo_type="dataset"
        )
        assert entry.last_commit
        return self.at(entry.last_commit.oid)

    def configs(self) -> list[str]:
        """The top-level folders that hold a sonoset dataset."""
        folders = {path.partition("/")[0] for path in self.files}
        marks = (MANIFEST_NAME, RECIPE_NAME, CARD_NAME)
        return sorted(f for f in folders if all(f"{f}/{mark}" in self.files for mark in marks))

    def manifest(self, config: str) -> Manifest:
        return read_manifest(self.download(f"{config}/{MANIFEST_NAME}"))
