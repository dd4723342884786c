"""Authors and licences, from the Open Images metadata that lies beside the photos."""

import itertools
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ...schemas.licences import identify_licence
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
OPEN_IMAGES_ID = re.compile("[0-9a-f]{16}")


class Attribution(NamedTuple):
    """Each field is "" where it is not known."""

    author: str = ""
    title: str = ""
    licence: str = ""
    link: str = ""

    @property
    def is_complete(self) -> bool:
        return bool(self.author and self.licence)


def read_attributions(
    homes: Iterable[Path], sources: Sequence[Path]
) -> Iterator[tuple[Path, Iterator[tuple[str, Attribution]]]]:
    """The folder and the rows of each table near the photos, from the outermost folder inwards.

    `homes` are the absolute folders that hold photos. A row is an image's id and its attribution.
    """
    folders = {each for home in homes for each in (home, home.parent)}
    folders |= {Path(os.path.abspath(source)) for source in sources}
    for folder, name in itertools.product(sorted(folders), METADATA_NAMES):
        if os.path.isfile(table := folder / name):
            yield folder, _rows(table)


def _rows(table: Path) -> Iterator[tuple[str, Attribution]]:
    optional = {
        "author": ["Author"],
        "title": ["Title"],
        "licence": ["License", "Licence"],
        "link": ["OriginalLandingURL"],
    }
    for row in read_table(table, required={"id": ["ImageID"]}, optional=optional):
        yield row["id"], Attribution(*(row[name] or "" for name in Attribution._fields))


def photo_credits(photos: Iterable[tuple[str, str]]) -> tuple[Credit, ...]:
    """One credit for each collection and licence, from each photo's name and written licence."""
    kinds = {(bool(OPEN_IMAGES_ID.fullmatch(image_id(name))), terms) for name, terms in photos}
    return tuple(
        sorted(
            set(itertools.starmap(_credit, kinds)),
            key=lambda credit: (credit.licence is None, credit.name, credit.licence),
        )
    )


def _credit(is_open_images: bool, written: str) -> Credit:
    if not written:
        return Credit(name="Photos that came without a licence")
    licence = identify_licence(written)
    if not is_open_images:
        return Credit(name="The photos' authors, named in the rows", licence=licence)
    return Credit(
        name="Open Images, and each photo's author as named in its row",
        licence=licence,
        url=OPEN_IMAGES_URL,
        citation=OPEN_IMAGES_CITATION,
    )


def image_id(path: str) -> str:
    return os.path.splitext(os.path.basename(path))[0]
