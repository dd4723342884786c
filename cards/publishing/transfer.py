"""Putting a version on the main branch in one step, and then tagging it.

A version of few files is one commit. A larger one is committed to a pull request in batches, and
that is merged. Every attempt first reads the repository and then does what is left, so an
interrupted run, a lost reply and a repeated command are all the same case.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from huggingface_hub import CommitOperationDelete, DatasetCard, HfApi, errors

from ...generators.plan import digest
from ...schemas.errors import InputError, SonosetError
from ...schemas.manifest import CARD_NAME
from ...schemas.progress import Progress
from .changes import Changes, differing_files, plan_changes
from .pull_request import PullRequest
from .release import Release
from .retries import Retries, TemporaryError
from .snapshot import Snapshot
from .uploading import Uploader

BRANCH = "main"
FILES_PER_COMMIT = 100
"""The Hub's advice. It gives a commit 60 seconds."""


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

    def __post_init__(self) -> None:
        self._retries = Retries(self.repository, self.scratch, self.progress)
        self._uploader = Uploader(self.api, self.repository, self._count_uploads)
        self._uploaded = 0
        self._title = f"Publish {self.release.config} {self.tag}"

    def prepare(self) -> tuple[Snapshot, Changes | None]:
        """Make every check that changes nothing, and return what `_survey` does."""
        head, changes = self._retries.run(self._survey)
        if changes and CARD_NAME in changes.additions:
            self._retries.run(lambda: _validate_card(changes.additions[CARD_NAME].file))
        return head, changes

    def complete(self) -> Snapshot:
        """Upload, commit and tag. Return the repository at the new tag."""
        return self._retries.run(self._complete)

    def _survey(self) -> tuple[Snapshot, Changes | None]:
        """The branch and what it lacks, or the tag and None if that holds the release already."""
        head = Snapshot.take(self.api, self.repository, BRANCH, self.scratch / "cache")
        if not head.is_private and not self.public:
            raise InputError(f"{self.repository} is public, so publishing to it needs --public.")
        tagged = head.at(self.tag) if head.commit else head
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
        if len(changes.paths) > FILES_PER_COMMIT:
            self._merge_in_batches(changes, head)
            # A merge takes no parent commit, so the result is checked as a new run would check it.
            head, changes = self._survey()
            if changes is None or changes.paths:
                raise TemporaryError(f"{self.repository} changed during the merge.")
        elif changes.paths:
            self._start_progress(changes, changes.paths)
            head = head.at(self._commit(changes, changes.paths, BRANCH, head.commit))
            self._check_arrived(head)
        self.api.create_tag(
            self.repository, tag=self.tag, revision=head.commit, repo_type="dataset"
        )
        return head

    def _merge_in_batches(self, changes: Changes, head: Snapshot) -> None:
        content = [head.commit, *(each.record.sha256 for each in changes.additions.values())]
        pull = PullRequest.resume_or_open(
            self.api, self.repository, self._title, digest(content)[:12]
        )
        draft = head.at(pull.revision)
        waiting, commit = changes.undone_in(draft), draft.commit
        self._start_progress(changes, waiting)
        for start in range(0, len(waiting), FILES_PER_COMMIT):
            batch = waiting[start : start + FILES_PER_COMMIT]
            commit = self._commit(changes, batch, pull.revision, commit)
        draft = head.at(pull.revision)
        self._check_arrived(draft)
        # The Hub itself edits .gitattributes, for a large file of a type that it does not list.
        if draft.differences(head) - {".gitattributes", *changes.paths}:
            pull.set_status("closed")
            raise TemporaryError(f"Someone else changed {pull.revision} of {self.repository}.")
        if self._branch_commit() != head.commit:
            raise TemporaryError(f"{self.repository} changed during the upload.")
        try:
            pull.merge()
        except errors.HfHubHTTPError:
            # If the branch has moved, this was a conflict, and the next attempt starts from there.
            if self._branch_commit() == head.commit:
                raise

    def _commit(
        self, changes: Changes, paths: Sequence[str], revision: str, parent: str | None
    ) -> str:
        uploads = changes.uploads(paths)
        additions = self._uploader.send(uploads, revision)
        deletions = [CommitOperationDelete(p, is_folder=False) for p in paths if p not in uploads]
        commit = self.api.create_commit(
            self.repository,
            [*additions, *deletions],
            commit_message=self._title,
            repo_type="dataset",
            revision=revision,
            parent_commit=parent,
        )
        self._uploader.forget()
        return commit.oid

    def _check_arrived(self, snapshot: Snapshot) -> None:
        if differing := differing_files(self.release, snapshot):
            raise SonosetError(
                f"{differing[0]} did not arrive as it was verified, so {self.tag} was not tagged. "
                "The file changed during the upload, or the repository's .gitignore excludes it."
            )

    def _branch_commit(self) -> str | None:
        return self.api.dataset_info(self.repository, revision=BRANCH).sha

    def _start_progress(self, changes: Changes, paths: Sequence[str]) -> None:
        if waiting := len(self._uploader.unsent(changes.uploads(paths))):
            total = len(changes.additions)
            self.progress.start("Uploading", total, total - waiting)

    def _count_uploads(self, files: int) -> None:
        # Sending the same files to a new pull request is no progress, and must not go on for ever.
        self._uploaded += files
        if self._uploaded <= len(self.release.uploads):
            self._retries.reset()
        self.progress.advance(files)


def _validate_card(card: Path) -> None:
    try:
        DatasetCard.load(card).validate()
    except ValueError as error:
        raise InputError(f"The Hub refused the card: {' '.join(str(error).split())}") from error
