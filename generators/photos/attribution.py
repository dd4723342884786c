"""Authors and licences, from the Open Images metadata that lies beside the photos."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ...schemas.licences import identify_licence
from ...schemas.manifest import Credit
from ..public_collections import COLLECTIONS
from ..readers.tables import read_table
from ..sources.groups import group_by
from ..sources.table import Source

LISTINGS = {
    "train": "train-images-boxable-with-rotation.csv",
    "validation": "validation-images-with-rotation.csv",
    "test": "test-images-with-rotation.csv",
}
"""The official table of each split of Open Images."""
METADATA_NAMES = ("metadata/image_ids.csv", "image_ids.csv", "image_ids_and_rotation.csv")
OPEN_IMAGES = COLLECTIONS["open-images"]
_HEADINGS = {
    "author": ["Author"],
    "title": ["Title"],
    "licence": ["License", "Licence"],
    "link": ["OriginalLandingURL"],
}
_OTHER_AUTHORS = Credit(name="The photos' authors, named in the rows")
_UNATTRIBUTED = dict.fromkeys(_HEADINGS, "")


def state_attributions(lines: Sequence[Source]) -> None:
    """Fill each line's `values`. A complete row of a nearer table wins."""
    by_id = group_by(lines, lambda line: Path(line.file.name).stem)
    homes = {os.path.dirname(line.file.path) for line in lines}
    folders = {*homes, *map(os.path.dirname, homes), *(line.file.root for line in lines)}
    for line in lines:
        line.values = _UNATTRIBUTED
    for folder in sorted(folders - {""}):
        tables = (Path(folder, name) for name in (*METADATA_NAMES, *LISTINGS.values()))
        for table in filter(Path.is_file, tables):
            for _, row in read_table(table, {"id": ["ImageID"]}, _HEADINGS):
                for line in by_id.get(row.pop("id"), ()):
                    # Cameras number their files alike, so a table applies only below its folder.
                    is_below = line.file.path.startswith(os.path.join(folder, ""))
                    if is_below and (is_attributed(row) or line.values is _UNATTRIBUTED):
                        line.values = row


def is_attributed(values: Mapping[str, str]) -> bool:
    return bool(values.get("author") and values.get("licence"))


def is_from_open_images(name: str, values: Mapping[str, str]) -> bool:
    """Whether the photo has one of that collection's names, and its row in the metadata."""
    return bool(values.get("licence") and OPEN_IMAGES.names.fullmatch(Path(name).stem))


def photo_credits(photos: Iterable[tuple[str, Mapping[str, str]]]) -> tuple[Credit, ...]:
    """One credit for each collection and licence, from each photo's name and attribution."""
    kinds = {(is_from_open_images(*photo), photo[1]["licence"] or "") for photo in photos}
    credits = {_credit(*kind) for kind in kinds}
    return tuple(sorted(credits, key=lambda each: (not each.licence, each.name, each.licence)))


def _credit(is_open_images: bool, written: str) -> Credit:
    if not written:
        return Credit(name="Photos that came without a licence")
    credit = OPEN_IMAGES.credit if is_open_images else _OTHER_AUTHORS
    return credit.model_copy(update={"licence": identify_licence(written)})
