"""Which images are copies of each other, or of those in another dataset."""

import numpy as np

from ...schemas.bmode import FOLDS
from ...schemas.errors import InputError
from ..copies.scan_copies import find_duplicates
from ..copies.thumbnails import near_pairs
from ..plan import Row
from ..readers.pictures import resize
from ..source_kind import ParallelMap
from ..sources.groups import Pair, group_by, join, pairs_sharing
from ..sources.table import Assignment, Table
from .scans import Scan, ScanReader

Known = dict[int, int]
"""By its place in the table, the group of copies in which an earlier search put a line."""

SAVED_AGAIN_GREY_LEVELS = 3
MOST_COPIES_OF_ONE = 8
"""A group of copies is trusted up to this size, and beyond it while it fits in one fold."""


class StoredImage:
    """The `data` of an item whose file is gone, from its row."""

    def __init__(self, row: Row) -> None:
        self.pixels, self.name = row["bmode"], row["source"]
        self.shape = row["height_px"], row["width_px"]
        """Of the original, before it was resized."""


def find_copies(
    table: Table, reference: list[StoredImage], known: Known, reader: ScanReader, each: ParallelMap
) -> list[Pair]:
    """The `reference` images are numbered after the table's lines."""
    data = [*(line.item.data for line in table), *reference]
    images = [at for at, own in enumerate(data) if isinstance(own, Scan | StoredImage)]

    def read(number: int) -> np.ndarray:
        if isinstance(own := data[images[number]], Scan):
            return reader.grey(table[images[number]])
        return np.rint(resize(own.pixels, *own.shape)).astype(np.uint8)

    shapes, threshold = [data[at].shape for at in images], reader.recipe.duplicate_threshold
    found = find_duplicates(read, shapes, [known.get(at, 0) for at in images], threshold, each)
    pairs = [(images[a], images[b]) for a, b in found]
    _refuse_huge_group(table, join(len(data), pairs))
    # Opaque and public names follow from the pixels, so they show equal ones at any threshold.
    names = [line.item.public_name or f"image-{line.item.digest}" for line in table]
    equal = pairs_sharing([name] for name in (*names, *(image.name for image in reference)))
    pairs += [pair for pair in equal if pair[1] >= len(table)]
    # A withdrawn image may be gone, with only its thumbnail left in the key.
    if gone := {at for at, line in enumerate(table) if line.item.signature} - set(images):
        near = near_pairs([line.item.signature for line in table], "u1", SAVED_AGAIN_GREY_LEVELS)
        pairs += [pair for pair in near if gone & set(pair)]
    return pairs + pairs_sharing([row["duplicate_group"] for row in line.rows] for line in table)


def duplicate_columns(shown: Table) -> dict[Assignment, Row]:
    """The columns that describe each line's copies, among those that share its split's group."""
    columns: dict[Assignment, Row] = {}
    for copies in group_by(shown, lambda each: (each.copy_group, each.group)).values():
        stored = [each.rows[0]["duplicate_group"] for each in copies if each.rows]
        shared = {
            "duplicate_group": stored[0] if stored else min(each.name for each in copies),
            "duplicate_count": len(copies) - 1,
            "duplicate_in_other_fold": len({each.fold for each in copies}) > 1,
            "label_conflict": len({each.source.label for each in copies}) > 1,
        }
        columns |= {line: shared.copy() for line in copies}
    return columns


def _refuse_huge_group(table: Table, groups: np.ndarray) -> None:
    """So many copies of one picture are more likely a false match, which would ruin the folds."""
    active = [at for at, line in enumerate(table) if line.is_active]
    for members in group_by(active, lambda at: groups[at]).values():
        files = {table[at].item.digest: table[at].source.file.name for at in members}
        names = sorted(set(files.values()))
        if len(names) > max(MOST_COPIES_OF_ONE, len(active) / FOLDS):
            raise InputError(
                f"{len(names):,} of {len(active):,} images, such as {names[0]!r} and {names[1]!r}, "
                "seem to be copies of one picture, which is more than a fold holds. If they are, "
                "mark the spare ones with use = no in a table. If not, raise duplicate_threshold."
            )
