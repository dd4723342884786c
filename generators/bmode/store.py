"""The image files of a folder or a zip, read in place."""

import functools
import re
import unicodedata
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ...schemas.errors import InputError
from ..readers.listing import find_files, is_litter
from ..readers.pictures import IMAGE_SUFFIXES, MAX_IMAGE_BYTES, UnreadableImage, read_image_bytes

MAX_FILES = 200_000
MAX_ZIP_RATIO = 100
_SMALL_ZIP_BYTES = 256 * 2**20


@dataclass(frozen=True)
class Store:
    source: Path
    places: Mapping[str, str]
    """By relative name, in order: each file's path, or its name in the zip."""
    zipped: bool

    @classmethod
    def of(cls, source: Path) -> Self:
        """A zip, a folder of images, or a folder that holds just one zip of them."""
        if source.is_file():
            store = cls(source, _list_zip(source), True)
        else:
            files = find_files([source], (*IMAGE_SUFFIXES, ".zip"))
            images = [file for file in files if not file.name.lower().endswith(".zip")]
            if len(files) == 1 and not images:
                return cls.of(Path(files[0].path))
            store = cls(source, dict(images), False)
        if not store.places:
            raise InputError(f"{source} holds no image, such as a PNG, JPEG, BMP or TIFF file.")
        if len(store.places) > MAX_FILES:
            raise InputError(f"{source} holds more than {MAX_FILES:,} image files.")
        return store

    def read(self, name: str) -> bytes:
        if not self.zipped:
            return read_image_bytes(self.places[name])
        try:
            with self._archive.open(self.places[name]) as member:
                # With a size, the read stops there even if the zip's listing lied.
                return member.read(MAX_IMAGE_BYTES)
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError) as error:
            raise UnreadableImage(f"damaged ({error})") from error

    @functools.cached_property
    def _archive(self) -> zipfile.ZipFile:
        return _open_zip(self.source)


def _open_zip(path: Path) -> zipfile.ZipFile:
    try:
        # macOS writes UTF-8 names without saying so.
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError as error:
        raise InputError(f"The names in {path} are not UTF-8. Unpack it first.") from error
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise InputError(f"{path} is neither a folder nor a whole zip ({error}).") from error


def _list_zip(path: Path) -> dict[str, str]:
    with _open_zip(path) as archive:
        members = archive.infolist()
    images: dict[str, zipfile.ZipInfo] = {}
    for member in members:
        written = unicodedata.normalize("NFC", member.filename).replace("\\", "/")
        parts = [part for part in written.split("/") if part not in ("", ".")]
        if ".." in parts or (parts and re.match(r"/|[A-Za-z]:/", written)):
            raise InputError(f"{path} holds a name that points outside it: {written!r}.")
        if any(map(is_litter, parts)) or not written.lower().endswith(IMAGE_SUFFIXES):
            continue
        name = "/".join(parts)
        if images.setdefault(name, member) is not member:
            raise InputError(f"{path} holds two files named {name!r}.")
        if member.flag_bits & 1:
            raise InputError(f"{path} needs a password. Unpack it first.")
        # Python unpacks the other methods without a bound on memory.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{path} is not compressed with Deflate. Unpack it first.")
        if member.file_size > MAX_IMAGE_BYTES:
            raise InputError(f"{name!r} in {path} is larger than {MAX_IMAGE_BYTES // 2**20} MiB.")
    unpacked = sum(member.file_size for member in images.values())
    if unpacked > max(_SMALL_ZIP_BYTES, MAX_ZIP_RATIO * path.stat().st_size):
        raise InputError(f"{path} unpacks to more than {MAX_ZIP_RATIO} times its size.")
    return {name: images[name].filename for name in sorted(images)}
