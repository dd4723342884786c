"""Retrying the Hub's temporary failures with exponential backoff."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn, TypeVar

import httpx2
import tenacity
from huggingface_hub import errors
from huggingface_hub.utils import get_session, parse_ratelimit_headers

from ...schemas.errors import SonosetError
from ...schemas.progress import Progress
from ..dataset.hub_errors import explained_hub_errors
from .snapshot import ANSWER_SECONDS

Result = TypeVar("Result")

MAX_RETRIES = 5
RATE_LIMIT_SECONDS = 75
"""The wait for a rate limit that gives no time. All retries then outlast the 5-minute window."""
LONGEST_WAIT_SECONDS = 600

# 409 and 412: someone else, or an earlier attempt, made the tag or moved the branch first.
_TEMPORARY_STATUSES = (408, 409, 412, 429, 500, 502, 503, 504)


class TemporaryError(SonosetError):
    """A failure that another attempt may not meet, unless its cause says otherwise."""


@dataclass
class Retries:
    """Retry with exponential backoff. Any progress resets the count."""

    subject: str
    cache: Path
    progress: Progress
    failures: int = 0

    def reset(self) -> None:
        self.failures = 0

    def run(self, attempt: Callable[[], Result]) -> Result:
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(lambda error: _least_wait(error) is not None),
            wait=lambda state: max(_least_wait(_error(state)) or 0, 2**self.failures),
            stop=lambda state: (
                self.failures == MAX_RETRIES or state.upcoming_sleep > LONGEST_WAIT_SECONDS
            ),
            before_sleep=self._announce,
            retry_error_callback=_give_up,
        )
        return retrying(self._attempt, attempt)

    def _attempt(self, attempt: Callable[[], Result]) -> Result:
        # By default the client waits for ever, and `create_commit` takes no timeout.
        session = get_session()
        previous, session.timeout = session.timeout, httpx2.Timeout(ANSWER_SECONDS)
        try:
            with explained_hub_errors(self.subject, self.cache):
                return attempt()
        finally:
            session.timeout = previous

    def _announce(self, state: tenacity.RetryCallState) -> None:
        self.failures += 1
        reason = str(_error(state)).rstrip(".")
        self.progress.note(f"{reason}. Trying again in {state.upcoming_sleep:g} s.")


def _give_up(state: tenacity.RetryCallState) -> NoReturn:
    raise SonosetError(
        f"{str(_error(state)).rstrip('.')}. Run the same command again later: it continues where "
        "this one stopped."
    ) from _error(state)


def _error(state: tenacity.RetryCallState) -> BaseException:
    assert state.outcome
    return state.outcome.exception() or AssertionError("only a failed attempt is retried")


def _least_wait(error: BaseException) -> float | None:
    """How many seconds the Hub asks us to wait, or None if waiting will not help."""
    for cause in _causes(error):
        if isinstance(cause, errors.OfflineModeIsEnabled):
            return None
        if isinstance(cause, errors.HfHubHTTPError):
            return _wait_for(cause.response)
        if isinstance(cause, httpx2.TransportError | ConnectionError):
            return 0
    # A proxy's error page reaches `create_commit` as broken JSON, before the status is looked at.
    return 0 if isinstance(error, TemporaryError | json.JSONDecodeError) else None


def _wait_for(response: httpx2.Response) -> float | None:
    if response.status_code not in _TEMPORARY_STATUSES:
        return None
    limit = parse_ratelimit_headers(response.headers)
    if limit and limit.remaining == 0:
        return limit.reset_in_seconds + 1
    if (seconds := response.headers.get("Retry-After", "")).isdecimal():
        return int(seconds)
    return RATE_LIMIT_SECONDS if response.status_code == 429 else 0


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__
