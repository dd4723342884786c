"""HTTP downloads, retried with exponential backoff."""

import io
from collections.abc import Iterator
from typing import BinaryIO

import httpx2
import tenacity

from ...schemas import Progress, SonosetError
from ...schemas.errors import UnreadableFile
from ..readers.pictures import decode_picture
from ..readers.zips import MAX_FILE_BYTES

ATTEMPTS = 7
FIRST_WAIT_SECONDS = 0.5
TIMEOUT_SECONDS = 30.0
MAX_LISTING_BYTES = 4 * 10**9

_MEGABYTE = 10**6


class _Unavailable(SonosetError):
    """The source has no such file, or one that is too large."""


class _Busy(SonosetError):
    """The server cannot answer now, and may later."""


def open_client(connections: int) -> httpx2.Client:
    return httpx2.Client(
        # Ranges and sizes count the bytes as sent, so nothing may be compressed on the way.
        headers={"Accept-Encoding": "identity"},
        follow_redirects=True,
        timeout=TIMEOUT_SECONDS,
        limits=httpx2.Limits(max_connections=connections, max_keepalive_connections=connections),
    )


def download_photo(client: httpx2.Client, url: str) -> bytes | None:
    """The photo's bytes, or None if the source has no usable photo there.

    Any other failure is an error. Skipping the photo would make the choice depend on the network.
    """
    try:
        for attempt in _attempts(url):
            with attempt, client.stream("GET", url) as response:
                _save(response, photo := io.BytesIO(), MAX_FILE_BYTES, Progress())
                decode_picture(photo.getvalue(), shrink=8)
    except (_Unavailable, UnreadableFile):
        return None
    return photo.getvalue()


def download_listing(client: httpx2.Client, url: str, file: BinaryIO, progress: Progress) -> None:
    """Download a large file into `file`, resuming from the last byte after a dropped connection."""
    version: str | None = None
    for attempt in _attempts(url):
        rest = {"Range": f"bytes={file.tell()}-", "If-Range": version} if version else {}
        with attempt, client.stream("GET", url, headers=rest) as response:
            if response.status_code == httpx2.codes.OK:
                file.truncate(file.seek(0))
                version = response.headers.get("ETag")
                size = int(response.headers.get("Content-Length", 0))
                progress.start("Fetching the list of photos (MB)", size // _MEGABYTE)
            _save(response, file, MAX_LISTING_BYTES, progress)


def _save(response: httpx2.Response, file: BinaryIO, most_bytes: int, progress: Progress) -> None:
    if response.status_code in (httpx2.codes.NOT_FOUND, httpx2.codes.GONE):
        raise _Unavailable(f"{response.url} does not exist.")
    if not response.is_success:
        is_busy = response.is_server_error or response.status_code in (408, 429)
        failure = _Busy if is_busy else SonosetError
        raise failure(f"{response.url} answered {response.status_code} {response.reason_phrase}.")
    if response.headers.get("Content-Type", "").startswith("text/html"):
        raise SonosetError(
            f"{response.url} answered with a web page. Does this network ask you to sign in?"
        )
    for chunk in response.iter_bytes():
        before = file.tell() // _MEGABYTE
        file.write(chunk)
        progress.advance(file.tell() // _MEGABYTE - before)
        if file.tell() > most_bytes:
            raise _Unavailable(f"{response.url} is larger than {most_bytes // _MEGABYTE:,} MB.")


def _attempts(url: str) -> Iterator[tenacity.AttemptManager]:
    """Each is a context manager, and another follows if its block meets a temporary failure."""
    try:
        yield from tenacity.Retrying(
            retry=tenacity.retry_if_exception_type((httpx2.TransportError, _Busy, UnreadableFile))
            & tenacity.retry_if_not_exception_type(httpx2.UnsupportedProtocol),
            stop=tenacity.stop_after_attempt(ATTEMPTS),
            wait=tenacity.wait_random_exponential(FIRST_WAIT_SECONDS, min=FIRST_WAIT_SECONDS),
            reraise=True,
        )
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        reason = str(error).rstrip(".") or type(error).__name__
        raise SonosetError(f"{url} could not be fetched: {reason}.") from error
