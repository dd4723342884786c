"""Authors and licences, from the Open Images metadata that lies beside the photos."""

import itertools
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ...schemas.manifest import Credit
from ..readers.tables import read_table

METADATA_NAMES = (
    "metadata/image_ids.csv",
    "image_ids.csv",
    "image_ids_and_rotation.csv",
    "train-images-boxable-with-rotation.csv",
    "validation-images-with-rotation.csv",
    "test-images-with-rotation.csv",
)
OPEN_IMAGES_URL = "https://storage.googleapis.com/openimages/web/index.html"
OPEN_IMAGES_CITATION = (
    "Kuznetsova et al., The Open Images Dataset V4, International Journal of Computer Vision "
    "128 (2020), doi:10.1007/s11263-020-01316-z"
)
_CREATIVE_COMMONS = re.compile(r"(?:creativecommons-org-licenses|^cc)-(by(?:-nc|-sa|-nd)*-\d-\d)")
_PUBLIC_DOMAIN = re.compile(r"^cc-?0|creativecommons-org-publicdomain-zero")
OPEN_IMAGES_ID = re.compile("[0-9a-f]{16}")


class Attribution(NamedTuple):
    author: str | None = None
    title: str | None = None
    licence: str | None = None
    link: str | None = None

    @property
    def is_complete(self) -> bool:
        return bool(self.author and self.licence)


def read_attributions(
    photo_paths: Sequence[str], sources: Sequence[Path]
) -> dict[str, Attribution]:
    """By photo path. The tables list whole splits, so they are streamed and only matches kept."""
    paths_by_id: dict[str, list[str]] = {}
    for path in photo_paths:
        paths_by_id.setdefault(_image_id(path), []).append(path)
    homes = {Path(os.path.abspath(home)) for home in set(map(os.path.dirname, photo_paths))}
    folders = homes | {home.parent for home in homes} | {Path(os.path.abspath(s)) for s in sources}
    found = {}
    # Sorted, a folder comes before those below it, so the nearest table has the last word.
    for folder, name in itertools.product(sorted(folders), METADATA_NAMES):
        if not os.path.isfile(table := folder / name):
            continue
        for row in read_table(
            table,
            required={"id": ["ImageID"]},
            optional={
                "author": ["Author"],
                "title": ["Title"],
                "licence": ["License", "Licence"],
                "link": ["OriginalLandingURL"],
            },
        ):
            for path in paths_by_id.get(row["id"], ()):
                attribution = Attribution(*(row[name] or None for name in Attribution._fields))
                # Cameras number their files alike, so a table speaks for its own folder alone.
                is_below = Path(os.path.abspath(path)).is_relative_to(folder)
                if is_below and (attribution.is_complete or path not in found):
                    found[path] = attribution
    return found


def photo_credits(photos: Iterable[tuple[str, Attribution]]) -> tuple[Credit, ...]:
    """From each photo's name and attribution: one credit for each collection and licence."""
    return tuple(
        sorted(
            {_credit(name, attribution.licence) for name, attribution in photos},
            key=lambda credit: (credit.licence is None, credit.name, credit.licence),
        )
    )


def _credit(name: str, licence: str | None) -> Credit:
    if not licence:
        return Credit(name="Photos that came without a licence")
    if not OPEN_IMAGES_ID.fullmatch(_image_id(name)):
        return Credit(name="The photos' authors, named in the rows", licence=_hub_licence(licence))
    return Credit(
        name="Open Images, and each photo's author as named in its row",
        licence=_hub_licence(licence),
        url=OPEN_IMAGES_URL,
        citation=OPEN_IMAGES_CITATION,
    )


def _image_id(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]


def _hub_licence(written: str) -> str:
    """From a licence's address, or its name, such as CC BY 4.0."""
    words = re.sub(r"[\W_]+", "-", written.lower())
    if match := _CREATIVE_COMMONS.search(words):
        return f"cc-{match[1][:-2]}.{match[1][-1]}"
    return "cc0-1.0" if _PUBLIC_DOMAIN.search(words) else "other"
