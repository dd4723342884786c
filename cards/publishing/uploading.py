"""Sending large files to the Hub's storage, over Xet or Git LFS, ahead of their commit."""

import contextlib
import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import quote

import httpx2
from huggingface_hub import CommitOperationAdd, HfApi, constants, errors
from huggingface_hub.utils import build_hf_headers, get_session, hf_raise_for_status

from ...generators.full_disk import full_disk_error, naming_full_disk
from ...schemas.errors import InputError
from .release import Upload
from .retries import TemporaryError

FILES_PER_BATCH = 32
"""A batch costs two of the 1,000 calls that a free account has in five minutes."""

_XET_STATUS = re.compile(r"HTTP status \w+ error \((\d{3})")


@dataclass
class Uploader:
    api: HfApi
    repository: str
    report: Callable[[int], None]
    """Is told the number of files in each batch that arrives."""
    _sent: dict[tuple[str, str], CommitOperationAdd] = field(default_factory=dict)

    def unsent(self, uploads: Mapping[str, Upload]) -> list[str]:
        return [p for p, each in uploads.items() if (p, each.record.sha256) not in self._sent]

    def send(self, uploads: Mapping[str, Upload], revision: str) -> list[CommitOperationAdd]:
        """Upload the files not yet sent, and return the operations that commit all of them."""
        keys = {path: (path, each.record.sha256) for path, each in uploads.items()}
        waiting = iter(self.unsent(uploads))
        while paths := list(itertools.islice(waiting, FILES_PER_BATCH)):
            batch = {keys[path]: CommitOperationAdd(path, uploads[path].file) for path in paths}
            with naming_full_disk(constants.HF_XET_CACHE), self._explained_errors(revision):
                self.api.preupload_lfs_files(
                    self.repository,
                    batch.values(),
                    repo_type="dataset",
                    revision=revision,
                    free_memory=False,
                )
            self._sent |= batch
            self.report(len(batch))
        return [self._sent[key] for key in keys.values()]

    def forget(self) -> None:
        """Call after a commit: the client refuses to use an operation twice."""
        self._sent.clear()

    @contextlib.contextmanager
    def _explained_errors(self, revision: str) -> Iterator[None]:
        try:
            yield
        except (errors.HfHubHTTPError, errors.OfflineModeIsEnabled):
            raise
        except (OSError, RuntimeError, ValueError) as error:
            reason = " ".join(str(error.__cause__ or error).split())
            if status := _XET_STATUS.search(reason):
                raise self._xet_refusal(int(status[1]), revision) from None
            if isinstance(error.__cause__, errors.HfHubHTTPError):
                raise error.__cause__ from None
            if full_disk_error(error):
                raise
            if isinstance(error, ValueError) and re.search("Xet V2|LFS batch API", reason):
                raise InputError(reason) from error
            raise TemporaryError(f"{self.repository}: an upload failed ({reason}).") from error

    def _xet_refusal(self, status: int, revision: str) -> errors.HfHubHTTPError:
        """The HTTP error behind `hf_xet`'s ConnectionError, which keeps nothing but the status.

        Asking for a storage token again gets the Hub's reason and waiting time, if it was that
        request which failed.
        """
        route = f"api/datasets/{self.repository}/xet-write-token/{quote(revision, safe='')}"
        request = httpx2.Request("GET", f"{self.api.endpoint}/{route}")
        response, reason = httpx2.Response(status, request=request), None
        with contextlib.suppress(httpx2.TransportError):
            try:
                hf_raise_for_status(get_session().get(request.url, headers=build_hf_headers()))
            except errors.HfHubHTTPError as error:
                if error.response.status_code == status:
                    response, reason = error.response, error.server_message
        return errors.HfHubHTTPError(str(status), response=response, server_message=reason)
