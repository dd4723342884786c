"""The pull request in which a large version is put together, out of the main branch's sight."""

from dataclasses import dataclass
from typing import Literal, Self

from huggingface_hub import Discussion, HfApi

DESCRIPTION = (
    "`sonoset publish` uploads a version here in several commits, and merges it when whole."
)


@dataclass(frozen=True)
class PullRequest:
    api: HfApi
    discussion: Discussion

    @classmethod
    def resume_or_open(cls, api: HfApi, repository: str, purpose: str, content: str) -> Self:
        """The user's unfinished pull request for this `purpose` and `content`, or a new one.

        Those for the same purpose with other content are closed, since they can never be merged.
        """
        title, user = f"{purpose} ({content})", api.whoami(cache=True)["name"]
        listed = api.get_repo_discussions(
            repository, author=user, discussion_type="pull_request", repo_type="dataset"
        )
        found = None
        for each in [each for each in listed if each.status in ("draft", "open")]:
            # Anyone may open a pull request on a public repository, under any title.
            if each.author != user or not each.title.startswith(f"{purpose} ("):
                continue
            if each.title == title and not found:
                found = each
            else:
                cls(api, each).set_status("closed")
        found = found or api.create_pull_request(
            repository, title, description=DESCRIPTION, repo_type="dataset"
        )
        return cls(api, found)

    @property
    def revision(self) -> str:
        return f"refs/pr/{self.discussion.num}"

    def set_status(self, status: Literal["open", "closed"]) -> None:
        self.api.change_discussion_status(
            self.discussion.repo_id, self.discussion.num, status, repo_type="dataset"
        )

    def merge(self) -> None:
        if self.discussion.status == "draft":
            self.set_status("open")
        self.api.merge_pull_request(
            self.discussion.repo_id, self.discussion.num, repo_type="dataset"
        )
