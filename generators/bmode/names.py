"""The names that rows are published under, and the private key back to the files.

An opaque name is a digest of the image's pixels, after cropping and blanking. No file name goes
into it, so no list of guessed names can undo it, and it needs no secret to be repeatable.
"""

import csv
import io
import itertools
import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from ..readers.tables import read_table
from .credits import PUBLIC_COLLECTIONS
from .scans import Scan
from .store import Store

_OPAQUE = re.compile(r"(image-[0-9a-f]{16})(?:-\d+)?")
_FORMULA_STARTS = ("=", "+", "-", "@", "'", "\t", "\r")


class KeyRow(NamedTuple):
    source: str
    file: str
    patient: str = ""
    patient_identifiers: str = ""
    """As `patient_key` spells them, with spaces between them."""
    left_out: str = ""


def opaque_name(scan: Scan) -> str:
    return f"image-{scan.pixels_digest[:16]}"


def opaque_stem(name: str) -> str | None:
    """The opaque name without the number that tells equal images apart. None for a real name."""
    return match[1] if (match := _OPAQUE.fullmatch(name)) else None


def published_names(
    scans: Sequence[Scan],
    store: Store,
    keep_names: bool,
    earlier: Mapping[int, str],
    taken: Iterable[str],
) -> list[str]:
    """Each scan's `source`. `earlier` gives those that another version has published."""
    public = {scan.name for scan in scans} if keep_names else _public_names(scans, store)
    names, used = dict(earlier), set(taken)

    def content(index: int) -> tuple[object, ...]:
        scan = scans[index]
        return (scan.entry.label or "", scan.mask_digest, scan.entry.carried, scan.name)

    for index in sorted(set(range(len(scans))) - names.keys(), key=content):
        scan = scans[index]
        if scan.name in public:
            names[index] = scan.name
            continue
        stem = opaque_name(scan)
        numbered = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
        names[index] = next(name for name in numbered if name not in used)
        used.add(names[index])
    return [names[index] for index in range(len(scans))]


def _public_names(scans: Sequence[Scan], store: Store) -> set[str]:
    """Those of a public collection's images, where they are still the collection's own."""
    public = set()
    for site in store.sites:
        own = [scan for scan in scans if store.site_of(scan.name) == site]
        names = [store.within_site(scan.name) for scan in own]
        # A folder that holds nothing but a public collection is not named after a patient.
        is_wholly_public = all(scan.collection for scan in own)
        folders = posixpath.commonprefix([name.split("/")[:-1] for name in names])
        shared = len(folders) if is_wholly_public else 0
        for scan, name in zip(own, names, strict=True):
            rest = "/".join(name.split("/")[shared:])
            if scan.collection and PUBLIC_COLLECTIONS[scan.collection].names.fullmatch(rest):
                public.add(scan.name)
    return public


def key_file(rows: Iterable[KeyRow]) -> bytes:
    """As CSV that a spreadsheet opens as UTF-8, and in which it runs no name as a formula."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(KeyRow._fields)
    writer.writerows(
        [f"'{cell}" if cell.startswith(_FORMULA_STARTS) else cell for cell in row] for row in rows
    )
    return text.getvalue().encode("utf-8-sig", errors="backslashreplace")


def read_key(path: Path) -> dict[str, KeyRow]:
    """The rows of images, by their published names."""
    rows = read_table(path, {name: (name,) for name in KeyRow._fields})
    plain = (KeyRow(**{name: cell.removeprefix("'") for name, cell in row.items()}) for row in rows)
    return {row.source: row for row in plain if row.source}
