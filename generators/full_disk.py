"""Recognising a full disk, however a library reports it, and naming the path that was full."""

import contextlib
import errno
import os
from collections.abc import Iterator
from pathlib import Path

# pyarrow and hf_xet give only the system's words, and `datasets` checks the space beforehand.
_SIGNS = {os.strerror(code): code for code in (errno.ENOSPC, errno.EDQUOT)}
_SIGNS["Not enough disk space"] = errno.ENOSPC


def full_disk_error(error: BaseException) -> OSError | None:
    """The full disk or quota behind `error`, with its path if that is known. Otherwise None."""
    behind = full_disk_error(error.__cause__) if error.__cause__ else None
    for sign, code in _SIGNS.items():
        if getattr(error, "errno", None) == code or sign in str(error):
            path = getattr(error, "filename", None) or (behind and behind.filename)
            return OSError(code, os.strerror(code), path)
    return behind


@contextlib.contextmanager
def naming_full_disk(path: Path | str) -> Iterator[None]:
    """Name `path` if the disk fills inside the block, and the error names no path of its own."""
    try:
        yield
    except Exception as error:
        if full := full_disk_error(error):
            raise OSError(full.errno, full.strerror, full.filename or str(path)) from error
        raise
