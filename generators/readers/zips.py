"""Zips, which are read in place and never unpacked to the disk."""

import functools
import os
import re
import unicodedata
import zipfile

from ...schemas.errors import InputError, UnreadableFile, unreadable_as

MAX_FILE_BYTES = 256 * 2**20
MAX_COMPRESSION_RATIO = 100


def check_bytes(count: int) -> None:
    if count > MAX_FILE_BYTES:
        raise UnreadableFile(f"larger than {MAX_FILE_BYTES // 2**20} MiB")


def list_members(path: str) -> dict[str, str]:
    """Each file's name in the zip, by the same name in composed Unicode with forward slashes."""
    members: dict[str, str] = {}
    listing = _archive(path, os.stat(path).st_mtime_ns).infolist()
    unpacked = sum(member.file_size for member in listing)
    if unpacked > max(MAX_FILE_BYTES, MAX_COMPRESSION_RATIO * os.path.getsize(path)):
        raise InputError(f"{path} unpacks to more than {MAX_COMPRESSION_RATIO} times its size.")
    for member in listing:
        name = unicodedata.normalize("NFC", member.filename).replace("\\", "/").removeprefix("./")
        if ".." in name.split("/") or re.match(r"/|[A-Za-z]:/", name):
            raise InputError(f"{path} holds a name that points outside it: {name!r}.")
        # Python unpacks the other methods without a bound on memory.
        is_deflated = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        if member.flag_bits & 1 or not is_deflated:
            raise InputError(f"{path} needs a password, or is not Deflate. Unpack it first.")
        if name in members:
            raise InputError(f"{path} holds two files named {name!r}.")
        if os.path.basename(name):
            members[name] = member.filename
    return members


def read_member(path: str, member: str, first_bytes: int | None) -> bytes:
    """The read stops at the size in the zip's listing, whatever follows."""
    archive = _archive(path, os.stat(path).st_mtime_ns)
    with unreadable_as("damaged"), archive.open(member) as file:
        check_bytes(first_bytes or archive.getinfo(member).file_size)
        return file.read(first_bytes or MAX_FILE_BYTES)


@functools.lru_cache(16)
def _archive(path: str, _changed_at: int) -> zipfile.ZipFile:
    with unreadable_as(f"{path} is neither a folder nor a whole zip with names in UTF-8."):
        # macOS writes UTF-8 names without saying so.
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
