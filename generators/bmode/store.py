"""The files of one or more folders and zips, read in place."""

import functools
import hashlib
import os
import re
import unicodedata
import zipfile
import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Self

from ...schemas.errors import InputError
from ..readers.dicom import DICOM_SUFFIXES, HEAD_BYTES, is_dicom
from ..readers.listing import find_files, is_litter, portable_name
from ..readers.pictures import IMAGE_SUFFIXES, MAX_IMAGE_BYTES, UnreadableImage, read_image_bytes

MAX_FILES = 200_000
MAX_ZIP_RATIO = 100
SCAN_SUFFIXES = (*IMAGE_SUFFIXES, *DICOM_SUFFIXES)
_KEY_FILE = re.compile(r"\.key(\.\d+)?\.csv$")
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm")
_NEVER_A_PICTURE = re.compile(
    r"(\.(txt|md|rst|json|xml|ya?ml|toml|ini|cfg|log|html?|py|ipynb|m|r|sh|bat|docx?|exe|dll|csv)"
    r"|(^|/)(readme|licen[cs]e|copying|dicomdir))$",
    re.IGNORECASE,
)
_SMALL_ZIP_BYTES = 256 * 2**20
_PNG_AND_JPEG = (b"\x89PNG", b"\xff\xd8\xff")


class _Place(NamedTuple):
    path: str
    """Of the file, or of the zip that holds it."""
    member: str | None = None


@dataclass(frozen=True)
class Store:
    """Files go by their relative names, which start with their site if the dataset has sites."""

    sites: Mapping[str, Path]
    """The sources by their own names."""
    has_sites: bool
    places: Mapping[str, _Place]
    """Of every file, in the order of their names."""
    images: tuple[str, ...]

    @classmethod
    def of(cls, *sources: Path, has_sites: bool = False) -> Self:
        """Each source is a zip, a folder of images, or a folder that holds just one zip of them."""
        sites = dict(zip(_site_names(sources), sources, strict=True))
        has_sites = has_sites or len(sites) > 1
        places: dict[str, _Place] = {}
        images = []
        for site, source in sites.items():
            own, pictures = _list(source)
            prefix = f"{site}/" if has_sites else ""
            places |= {prefix + name: place for name, place in own.items()}
            images += [prefix + name for name in pictures]
        if len(images) > MAX_FILES:
            raise InputError(f"The sources hold more than {MAX_FILES:,} image files.")
        return cls(sites, has_sites, dict(sorted(places.items())), tuple(sorted(images)))

    @property
    def tables(self) -> list[str]:
        return [name for name in self.places if _is_table(name)]

    @property
    def unread(self) -> list[str]:
        """Files that may hold pictures, in a format that is not read."""
        read = {*self.images, *self.tables}
        return [name for name in self.places if not (name in read or _NEVER_A_PICTURE.search(name))]

    def site_of(self, name: str) -> str:
        return name.partition("/")[0] if self.has_sites else next(iter(self.sites))

    def within_site(self, name: str) -> str:
        return name.partition("/")[2] if self.has_sites else name

    def read(self, name: str) -> bytes:
        path, member = self.places[name]
        if member is None:
            try:
                return read_image_bytes(path)
            except (FileNotFoundError, PermissionError) as error:
                raise UnreadableImage(f"not readable ({error.strerror})") from error
        # With a size, the read stops there even if the zip's listing lied.
        return _read_member(self._archive(path), member, MAX_IMAGE_BYTES)

    def read_unchanged(self, name: str, sha256: str) -> bytes:
        data = self.read(name)
        if hashlib.sha256(data).hexdigest() != sha256:
            raise InputError(f"{name!r} changed during the run.")
        return data

    @functools.cached_property
    def _archive(self) -> Callable[[str], zipfile.ZipFile]:
        return functools.cache(_open_zip)

    def __getstate__(self) -> dict[str, object]:
        """Each rank opens the zips for itself."""
        return {key: value for key, value in vars(self).items() if key != "_archive"}


def _site_names(sources: Sequence[Path]) -> list[str]:
    """Each source's own name, without `.zip`, and numbered if an earlier source has it too."""
    resolved = [source.resolve() for source in sources]
    for index, inner in enumerate(resolved):
        for outer in (*resolved[:index], *resolved[index + 1 :]):
            if inner.is_relative_to(outer):
                raise InputError(f"The source {sources[index]} is given twice, or inside another.")
    uses: Counter[str] = Counter()
    names = []
    for source in sources:
        name = re.sub(r"(?i)\.zip$", "", portable_name(Path(os.path.abspath(source)).name))
        uses[name] += 1
        names.append(name if uses[name] == 1 else f"{name}-{uses[name]}")
    return names


def _is_table(name: str) -> bool:
    return name.lower().endswith(_TABLE_SUFFIXES) and not _KEY_FILE.search(name)


def _is_image(name: str, head: Callable[[], bytes]) -> bool:
    """Scanners write DICOM files without a suffix, so the content decides where the name cannot."""
    if name.lower().endswith(SCAN_SUFFIXES):
        return True
    if _NEVER_A_PICTURE.search(name) or _is_table(name):
        return False
    try:
        start = head()
    except (OSError, UnreadableImage):
        return False
    return start.startswith(_PNG_AND_JPEG) or is_dicom(start)


def _list(source: Path) -> tuple[dict[str, _Place], list[str]]:
    """All files of one source, and the names of its images."""
    if source.is_file():
        places, images = _list_zip(source)
    else:
        files = dict(find_files([source], [""]))
        places = {name: _Place(path) for name, path in files.items()}
        images = [
            name for name, path in files.items() if _is_image(name, functools.partial(_head, path))
        ]
        zips = [name for name in files if name.lower().endswith(".zip")]
        if len(zips) == 1 and not images:
            # A download is often a zip of images beside its label table.
            inside, images = _list_zip(Path(places.pop(zips[0]).path))
            places |= inside
    if not images:
        raise InputError(f"{source} holds no image, such as a PNG, JPEG, TIFF or DICOM file.")
    return places, images


def _head(path: str) -> bytes:
    with open(path, "rb") as file:
        return file.read(HEAD_BYTES)


def _read_member(archive: zipfile.ZipFile, member: str, size: int) -> bytes:
    try:
        with archive.open(member) as file:
            return file.read(size)
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError) as error:
        raise UnreadableImage(f"damaged ({error})") from error


def _open_zip(path: Path | str) -> zipfile.ZipFile:
    try:
        # macOS writes UTF-8 names without saying so.
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError as error:
        raise InputError(f"The names in {path} are not UTF-8. Unpack it first.") from error
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise InputError(f"{path} is neither a folder nor a whole zip ({error}).") from error


def _list_zip(path: Path) -> tuple[dict[str, _Place], list[str]]:
    with _open_zip(path) as archive:
        members = _checked_members(path, archive)
        images = [
            name
            for name, member in members.items()
            if _is_image(
                name, functools.partial(_read_member, archive, member.filename, HEAD_BYTES)
            )
        ]
    read = [*images, *filter(_is_table, members)]
    for name in read:
        if members[name].file_size > MAX_IMAGE_BYTES:
            raise InputError(f"{name!r} in {path} is larger than {MAX_IMAGE_BYTES // 2**20} MiB.")
    unpacked = sum(members[name].file_size for name in read)
    if unpacked > max(_SMALL_ZIP_BYTES, MAX_ZIP_RATIO * path.stat().st_size):
        raise InputError(f"{path} unpacks to more than {MAX_ZIP_RATIO} times its size.")
    return {name: _Place(str(path), member.filename) for name, member in members.items()}, images


def _checked_members(path: Path, archive: zipfile.ZipFile) -> dict[str, zipfile.ZipInfo]:
    members: dict[str, zipfile.ZipInfo] = {}
    for member in archive.infolist():
        written = unicodedata.normalize("NFC", member.filename).replace("\\", "/")
        parts = [part for part in written.split("/") if part not in ("", ".")]
        if ".." in parts or (parts and re.match(r"/|[A-Za-z]:/", written)):
            raise InputError(f"{path} holds a name that points outside it: {written!r}.")
        if any(map(is_litter, parts)) or written.endswith("/"):
            continue
        name = "/".join(parts)
        if members.setdefault(name, member) is not member:
            raise InputError(f"{path} holds two files named {name!r}.")
        if member.flag_bits & 1:
            raise InputError(f"{path} needs a password. Unpack it first.")
        # Python unpacks the other methods without a bound on memory.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"{path} is not compressed with Deflate. Unpack it first.")
    return members
