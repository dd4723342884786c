"""Shards first, then one commit, then one tag.

Every try starts by looking at the repository and does what is left. So an interrupted run, a
commit whose answer was lost and a repeated command are all the same case.
"""

from dataclasses import dataclass, field
from pathlib import Path

from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

from ...schemas.errors import InputError, SonosetError
from ...schemas.progress import Progress
from .changes import Changes, differing_files, plan_changes
from .release import Release
from .retries import Patience, UploadError
from .snapshot import Snapshot

BRANCH = "main"
FILES_PER_BATCH = 32
"""A batch costs two of the 1,000 calls that a free account has in five minutes."""


@dataclass
class Transfer:
    release: Release
    repository: str
    tag: str
    public: bool
    replace_card: bool
    scratch: Path
    progress: Progress
    api: HfApi = field(default_factory=HfApi)
    _sent: dict[tuple[str, str], CommitOperationAdd] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._patience = Patience(self.repository, self.progress)

    def survey(self) -> tuple[Snapshot, Changes | None]:
        """The branch and what it lacks, or the tag and None if that holds the release already."""
        return self._patience.insist(self._survey)

    def complete(self) -> Snapshot:
        """The repository at the new tag."""
        return self._patience.insist(self._complete)

    def _survey(self) -> tuple[Snapshot, Changes | None]:
        head = self._snapshot(BRANCH)
        if not head.is_private and not self.public:
            raise InputError(f"{self.repository} is public, so publishing to it needs --public.")
        tagged = self._snapshot(self.tag) if head.commit else head
        if not tagged.commit:
            return head, plan_changes(self.release, self.tag, head, self.scratch, self.replace_card)
        if differing := differing_files(self.release, tagged):
            raise InputError(
                f"{self.repository} has the tag {self.tag} already, with other content "
                f"({differing[0]} differs). A tag is never moved: choose a new one."
            )
        return tagged, None

    def _complete(self) -> Snapshot:
        head, changes = self._survey()
        if not head.commit:
            self.api.create_repo(
                self.repository, repo_type="dataset", private=not self.public, exist_ok=True
            )
            # `private` is ignored if someone has made the repository in the meantime.
            head, changes = self._survey()
        if changes is None:
            return head
        if changes.additions or changes.deletions:
            head = self._snapshot(self._commit(changes, head))
            if differing := differing_files(self.release, head):
                raise SonosetError(
                    f"{differing[0]} is not in the new commit as it was verified, so {self.tag} "
                    "was not tagged. The file changed during the upload, or the repository's "
                    ".gitignore excludes it."
                )
        self.api.create_tag(
            self.repository, tag=self.tag, revision=head.commit, repo_type="dataset"
        )
        return head

    def _commit(self, changes: Changes, head: Snapshot) -> str:
        additions = self._upload(changes)
        deletions = [CommitOperationDelete(path, is_folder=False) for path in changes.deletions]
        try:
            return self.api.create_commit(
                self.repository,
                [*additions, *deletions],
                commit_message=f"Publish {self.release.config} {self.tag}",
                repo_type="dataset",
                revision=BRANCH,
                parent_commit=head.commit,
            ).oid
        except ValueError as error:
            if type(error) is not ValueError:
                raise
            raise InputError(f"The Hub refused the card: {' '.join(str(error).split())}") from error

    def _upload(self, changes: Changes) -> list[CommitOperationAdd]:
        """The Hub keeps what it has received, and asks for no file twice."""
        files = {(path, each.record.sha256): each.file for path, each in changes.additions.items()}
        waiting = [key for key in files if key not in self._sent]
        if waiting:
            self.progress.start("Uploading", len(files), len(files) - len(waiting))
        for start in range(0, len(waiting), FILES_PER_BATCH):
            keys = waiting[start : start + FILES_PER_BATCH]
            batch = {key: CommitOperationAdd(key[0], files[key]) for key in keys}
            try:
                self.api.preupload_lfs_files(
                    self.repository,
                    batch.values(),
                    repo_type="dataset",
                    revision=BRANCH,
                    free_memory=False,
                )
            except (RuntimeError, ValueError) as error:
                reason = " ".join(str(error.__cause__ or error).split())
                raise UploadError(f"{self.repository}: an upload failed ({reason}).") from error
            self._sent |= batch
            self._patience.renew()
            self.progress.advance(len(batch))
        return [self._sent[key] for key in files]

    def _snapshot(self, revision: str) -> Snapshot:
        return Snapshot.take(self.api, self.repository, revision, self.scratch / "cache")
