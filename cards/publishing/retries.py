"""Which of the Hub's failures pass, and how long to wait for that."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import httpx2
from huggingface_hub import errors
from huggingface_hub.utils import get_session, parse_ratelimit_headers

from ...schemas.errors import SonosetError
from ...schemas.progress import Progress
from ..dataset.hub_errors import explained_hub_errors
from .snapshot import ANSWER_SECONDS

Result = TypeVar("Result")

WAIT_SECONDS = (1, 2, 4, 8, 16)
LONGEST_WAIT_SECONDS = 600
"""Twice the window of the Hub's rate limits."""

# 409 and 412: someone else, or an earlier try, made the tag or moved the branch first.
_PASSING_STATUSES = (408, 409, 412, 429, 500, 502, 503, 504)
_PASSING_ERRORS = (httpx2.TransportError, ConnectionError, json.JSONDecodeError)


class UploadError(SonosetError):
    """A transfer that broke off. The client's two transfer methods both raise RuntimeError."""


@dataclass
class Patience:
    """Tries again and again, as long as there is progress in between."""

    subject: str
    progress: Progress
    failures: int = 0

    def renew(self) -> None:
        self.failures = 0

    def insist(self, attempt: Callable[[], Result]) -> Result:
        while True:
            try:
                with explained_hub_errors(self.subject):
                    return _with_timeout(attempt)
            except (SonosetError, *_PASSING_ERRORS) as error:
                asked = _wait_asked_by(error)
                if asked is None:
                    raise
                if self.failures == len(WAIT_SECONDS) or asked > LONGEST_WAIT_SECONDS:
                    raise SonosetError(
                        f"{str(error).rstrip('.')}. Run the same command again later: it "
                        "continues where this one stopped."
                    ) from error
                seconds = max(asked, WAIT_SECONDS[self.failures])
                self.failures += 1
                self.progress.note(f"{str(error).rstrip('.')}. Trying again in {seconds:g} s.")
                time.sleep(seconds)


def _with_timeout(attempt: Callable[[], Result]) -> Result:
    """By default the client waits for ever, and `create_commit` takes no timeout."""
    session = get_session()
    previous, session.timeout = session.timeout, httpx2.Timeout(ANSWER_SECONDS)
    try:
        return attempt()
    finally:
        session.timeout = previous


def _wait_asked_by(error: BaseException) -> float | None:
    """None if waiting will not help."""
    for cause in _causes(error):
        if isinstance(cause, errors.OfflineModeIsEnabled):
            return None
        if isinstance(cause, errors.HfHubHTTPError):
            if cause.response.status_code not in _PASSING_STATUSES:
                return None
            limit = parse_ratelimit_headers(cause.response.headers)
            if limit and limit.remaining == 0:
                return limit.reset_in_seconds + 1
            seconds = cause.response.headers.get("Retry-After", "")
            return int(seconds) if seconds.isdecimal() else 0
        if isinstance(cause, _PASSING_ERRORS) and not isinstance(cause, json.JSONDecodeError):
            return 0
    # A proxy's error page reaches `create_commit` as broken JSON, before the status is looked at.
    return 0 if isinstance(error, UploadError | json.JSONDecodeError) else None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
