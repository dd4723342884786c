"""What a repository holds at one commit."""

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

    def holds(self, path: str, record: FileRecord) -> bool:
        """The Hub lists the SHA-256 of large files only; the small ones are fetched for theirs."""
        entry = self.files.get(path)
        if entry is None or entry.size != record.size_bytes:
            return False
        return (entry.lfs.sha256 if entry.lfs else sha256_of(self.download(path))) == record.sha256

    def configs(self) -> list[str]:
        """The top-level folders that hold a sonoset dataset."""
        folders = {path.partition("/")[0] for path in self.files}
        marks = (MANIFEST_NAME, RECIPE_NAME, CARD_NAME)
        return sorted(f for f in folders if all(f"{f}/{mark}" in self.files for mark in marks))

    def manifest(self, config: str) -> Manifest:
        return read_manifest(self.download(f"{config}/{MANIFEST_NAME}"))
