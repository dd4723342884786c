"""Authors and licences, from the Open Images metadata that lies beside the photos."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from ...schemas.manifest import Credit
from ..tables import read_table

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
_CREATIVE_COMMONS = re.compile(r"creativecommons\.org/licenses/(by[a-z-]*)/(\d\.\d)")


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
        paths_by_id.setdefault(os.path.splitext(os.path.basename(path))[0], []).append(path)
    homes = {Path(os.path.abspath(home)) for home in set(map(os.path.dirname, photo_paths))}
    folders = homes | {home.parent for home in homes} | {source.absolute() for source in sources}
    tables = {folder / name for folder in folders for name in METADATA_NAMES}
    found = {}
    for table in sorted(table for table in tables if os.path.isfile(table)):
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
                if attribution.is_complete or path not in found:
                    found[path] = attribution
    return found


def photo_credits(attributions: Iterable[Attribution]) -> tuple[Credit, ...]:
    licences = {_hub_licence(each.licence) if each.licence else None for each in attributions}
    credits = [
        Credit(
            name="Open Images, and each photo's author as named in its row",
            licence=licence,
            url=OPEN_IMAGES_URL,
            citation=OPEN_IMAGES_CITATION,
        )
        for licence in sorted(filter(None, licences))
    ]
    if None in licences:
        credits.append(Credit(name="Photos that came without a licence"))
    return tuple(credits)


def _hub_licence(address: str) -> str:
    match = _CREATIVE_COMMONS.search(address)
    return f"cc-{match[1]}-{match[2]}" if match else "other"
