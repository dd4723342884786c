"""A labelled collection, with every file checked before any long work starts."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeVar

import numpy as np

from ...schemas.errors import InputError
from ...schemas.manifest import LeftOut
from ..readers.pictures import UnreadableImage
from ..world import World
from .images import decode_grey, decode_mask, is_drawn, is_two_tone, resize
from .labels import entries_from_table
from .layout import Entry, class_names, entries_from_folders, pair_masks, word_key
from .store import Store

MAX_IMAGES = 25_000
MAX_CLASSES = 1_000
_ASPECT_TOLERANCE = 0.02

Decoded = TypeVar("Decoded")


class Scan(NamedTuple):
    """What one look at an image and its masks has shown."""

    height: int
    width: int
    pixels_digest: str
    file_digests: dict[str, str]
    is_two_tone: bool


@dataclass(frozen=True)
class Collection:
    store: Store
    entries: Sequence[Entry]
    scans: Sequence[Scan]
    file_digests: Mapping[str, str]
    left_out: tuple[LeftOut, ...]
    from_table: bool

    def grey(self, name: str) -> np.ndarray:
        return self._read(name, decode_grey)

    def mask(self, entry: Entry, size: int) -> np.ndarray:
        """The union of an image's masks, as uint8 (size, size) of 0 and 255."""
        # Masks of one size are joined before they shrink, so that no seam opens between two.
        unions: dict[tuple[int, ...], np.ndarray] = {}
        for name in entry.masks:
            mask = self._read(name, decode_mask)
            unions[mask.shape] = mask | unions.get(mask.shape, False)
        merged = np.zeros((size, size), np.uint8)
        for union in unions.values():
            merged[resize(union, size, size) >= 0.5] = 255
        return merged

    def _read(self, name: str, decode: Callable[[bytes], Decoded]) -> Decoded:
        decoded, sha256 = _decode(self.store, name, decode)
        if sha256 != self.file_digests[name]:
            raise InputError(f"{name!r} in {self.store.source} changed during the run.")
        return decoded


def read_collection(source: Path, labels: Path | None, world: World) -> Collection:
    store, entries, left_out = world.on_root(lambda: _list(source, labels))
    scans = world.map(lambda entry: _scan(store, entry), entries, "Checking images")
    kept = []
    for entry, scan in zip(entries, scans, strict=True):
        if scan.is_two_tone and labels is None:
            left_out.append(LeftOut(source=entry.name, reason="two-tone, as a mask is"))
        else:
            kept.append((entry, scan))
    if not kept:
        raise InputError(f"{source} holds only masks: every image is two-tone.")
    usual = class_names(entry.label for entry, _ in kept)
    return Collection(
        store,
        [entry._replace(label=usual[entry.label]) for entry, _ in kept],
        [scan for _, scan in kept],
        {name: sha256 for _, scan in kept for name, sha256 in scan.file_digests.items()},
        tuple(sorted(left_out, key=lambda each: each.source)),
        from_table=labels is not None,
    )


def _list(source: Path, labels: Path | None) -> tuple[Store, list[Entry], list[LeftOut]]:
    store = Store.of(source)
    layout = pair_masks(list(store.places), lambda name: _decode(store, name, is_drawn)[0])
    if labels:
        entries = entries_from_table(labels, store.places, layout)
    else:
        entries = entries_from_folders(layout)
    if len(entries) > MAX_IMAGES:
        raise InputError(f"{source} holds {len(entries):,} images; the limit is {MAX_IMAGES:,}.")
    if len({word_key(entry.label) for entry in entries}) > MAX_CLASSES:
        raise InputError(f"{labels or source} has more than {MAX_CLASSES:,} classes.")
    used = {name for entry in entries for name in (entry.name, *entry.masks)}
    unlabelled = "not in the label table" if labels else "outside the class folders"
    left_out = [
        LeftOut(source=name, reason=unlabelled if name in layout else "an unused mask")
        for name in store.places
        if name not in used
    ]
    return store, entries, left_out


def _scan(store: Store, entry: Entry) -> Scan:
    digests = {}
    grey, digests[entry.name] = _decode(store, entry.name, decode_grey)
    height, width = grey.shape
    for name in entry.masks:
        mask, digests[name] = _decode(store, name, decode_mask)
        if abs(mask.shape[1] / mask.shape[0] * height / width - 1) > _ASPECT_TOLERANCE:
            raise InputError(
                f"The mask {name!r} is {mask.shape[1]} × {mask.shape[0]} pixels, which does not "
                f"fit the {width} × {height} of {entry.name!r}."
            )
    pixels = hashlib.sha256(f"{height} {width} ".encode() + grey.tobytes()).hexdigest()
    return Scan(height, width, pixels, digests, is_two_tone(grey))


def _decode(store: Store, name: str, decode: Callable[[bytes], Decoded]) -> tuple[Decoded, str]:
    try:
        data = store.read(name)
        return decode(data), hashlib.sha256(data).hexdigest()
    except UnreadableImage as error:
        raise InputError(f"{name!r} in {store.source} is {error}. Replace or remove it.") from error
