"""Finding enough distinct, usable photos, without opening many more than the rows need."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...schemas.errors import InputError
from ...schemas.manifest import LeftOut
from ..plan import seeded_rng
from ..readers.listing import SourceFile, find_files
from ..readers.pictures import IMAGE_SUFFIXES, UnreadableImage, picture_size, read_image_bytes
from ..splits.photo_copies import fingerprint, first_copies
from ..world import World
from .crop import Cropper

LEAST_EXAMINED = 1000
"""A small folder is examined whole, so that every bad file in it is named."""
LEAST_BATCH = 64
UNREAD_SUFFIXES = (".heic", ".heif")
"""Photos that Pillow cannot decode. They are listed all the same, so that they are named."""


class Photo(NamedTuple):
    name: str
    path: str
    sha256: str
    size: tuple[int, int]
    fingerprint: bytes


@dataclass
class Survey:
    file_count: int
    copies: list[list[Photo]] = field(default_factory=list)
    """The files of each distinct photo, in seeded order."""
    left_out: list[LeftOut] = field(default_factory=list)


def survey_photos(
    sources: Sequence[Path], wanted: int | None, seed: int, cropper: Cropper, world: World
) -> Survey:
    """Collective. Examine files in seeded order until `wanted` photos are found, or all of them."""
    shuffled: list[SourceFile] = []  # Only the root holds the whole listing.

    def list_files() -> int:
        shuffled.extend(find_files(sources, (*IMAGE_SUFFIXES, *UNREAD_SUFFIXES)))
        seeded_rng(seed, "photo order").shuffle(shuffled)
        return len(shuffled)

    def next_batch(count: int) -> list[SourceFile]:
        return world.on_root(lambda: [shuffled.pop() for _ in range(min(count, len(shuffled)))])

    survey = Survey(world.on_root(list_files))
    if not survey.file_count:
        raise InputError(f"No image files were found in {', '.join(map(str, sources))}.")
    wanted = survey.file_count if wanted is None else wanted
    batch = next_batch(max(wanted, LEAST_EXAMINED))
    by_checksum: dict[str, list[Photo]] = {}
    while batch:
        for found in world.map(lambda file: _examine(file, cropper), batch, "Reading photos"):
            if isinstance(found, LeftOut):
                survey.left_out.append(found)
            else:
                by_checksum.setdefault(found.sha256, []).append(found)
        survey.copies = _merged(list(by_checksum.values()), world)
        missing = wanted - len(survey.copies)
        # Each batch has all photos compared anew, so batches grow where most files are copies.
        least = max(LEAST_BATCH, (len(by_checksum) - len(survey.copies)) // 4)
        batch = next_batch(max(missing, least)) if missing > 0 else []
    survey.left_out.sort(key=lambda entry: entry.source)
    return survey


def _merged(equal_files: list[list[Photo]], world: World) -> list[list[Photo]]:
    """Collective. Join the lists whose files differ in their bytes and show the same photo."""
    firsts = world.on_root(lambda: first_copies([files[0].fingerprint for files in equal_files]))
    merged: dict[int, list[Photo]] = {}
    for first, files in zip(firsts, equal_files, strict=True):
        merged.setdefault(first, []).extend(files)
    return list(merged.values())


def _examine(file: SourceFile, cropper: Cropper) -> Photo | LeftOut:
    try:
        data = read_image_bytes(file.path)
        size = picture_size(data)
        crop = cropper.largest(size)
        red = cropper.red_channel(data, crop)
        if cropper.brightness(red, size, crop) is None:
            return LeftOut(source=file.name, reason="flat: no contrast in its red channel")
    except UnreadableImage as error:
        return LeftOut(source=file.name, reason=str(error))
    except OSError as error:
        # The whole message would put a local path in the card.
        return LeftOut(source=file.name, reason=f"cannot be read ({error.strerror})")
    return Photo(file.name, file.path, hashlib.sha256(data).hexdigest(), size, fingerprint(red))
