"""The dataset whose sound-speed maps are crops of photos."""

import math
import posixpath
from collections import Counter

from ...schemas.photos import photo_columns
from ...schemas.recipe import SPLITS
from ..copies.photo_codes import photo_code, thumbnail
from ..copies.photo_copies import find_photo_copies
from ..plan import Row
from ..readers.pictures import IMAGE_SUFFIXES
from ..scan.user_tables import UserTables
from ..source_kind import Description, ParallelMap, SourceKind
from ..sources.groups import Pair
from ..sources.rows import RowPlan, Slot
from ..sources.shares import split_shares
from ..sources.table import Item, Source, Table
from .attribution import is_attributed, is_from_open_images, photo_credits, state_attributions
from .crop import PhotoFile
from .mapping import Photo, RowMaker

HELD_OUT_PER_TRAINING_ROW = 1 / 8
MOST_KEPT_CROP_BYTES = 64 * 2**20
"""Of the first photos' crops, which are kept so that those photos are decoded only once."""


class Photos(SourceKind):
    noun, on_unusable, keeps_copies = "photo", "skip", False
    # Pillow cannot decode HEIC. Such photos are listed all the same, so that they are named.
    suffixes = (*IMAGE_SUFFIXES, ".heic", ".heif")

    def set_up(self) -> None:
        self._maker = RowMaker(self.recipe)
        self._shares = split_shares(self.recipe.validation_fraction, self.recipe.test_fraction)
        self._thumbnails: dict[str, bytes] = {}
        """Of the photos that this process has read, by their digests."""

    def row_counts(self) -> dict[str, int | None]:
        """With a count for `train` alone, the other splits get a share of that."""
        counts, previous = super().row_counts(), self.previous
        for split in (each for each in SPLITS if counts[each] is None and counts["train"]):
            implied = math.ceil(self.recipe.train * HELD_OUT_PER_TRAINING_ROW)
            kept = previous.row_count(split) if previous else 0
            counts[split] = max(implied, kept) if self._shares[split] else None
        return counts

    def files_needed(self) -> int | None:
        """Enough for each split's share to hold its rows, with three standard deviations spare."""
        wanted = [(n, self._shares[s]) for s, n in self.row_counts().items() if self._shares[s]]
        needed = [(n + 3 * math.sqrt(n)) / share for n, share in wanted if n is not None]
        return math.ceil(max(needed)) if len(needed) == len(wanted) else None

    def state(self, lines: dict[str, Source], tables: UserTables) -> None:
        state_attributions(list(lines.values()))
        # This runs on rank 0 alone, so the lines themselves must tell the others.
        for line in list(lines.values())[: MOST_KEPT_CROP_BYTES // self._maker.cropper.inside.size]:
            line.companions = ("keep the first crop",)

    def inspect(self, source: Source, share: slice) -> list[Item]:
        if share.start:
            return []
        opened, cropper = PhotoFile(source.file), self._maker.cropper
        digest, attempts = opened.sha256[:16], cropper.attempts(opened.size, opened.sha256)
        if not (disc := cropper.cut(opened.red, opened.size, attempts)):
            return [Item(omitted="flat, with no contrast in its red channel")]
        small = thumbnail(opened.first_picture)
        self._thumbnails[digest] = small.tobytes()
        photo = Photo(opened.sha256, opened.size, disc if source.companions else None)
        is_public = is_from_open_images(source.file.name, source.values)
        name = posixpath.basename(source.file.name) if is_public else ""
        rank = not is_attributed(source.values), -math.prod(opened.size)
        return [Item(digest, signature=photo_code(small), rank=rank, public_name=name, data=photo)]

    def links(self, table: Table, each: ParallelMap) -> list[Pair]:
        places = {line.item.digest: index for index, line in enumerate(table)}
        own = {places[key]: small for key, small in self._thumbnails.items() if key in places}
        return find_photo_copies([line.item.signature for line in table], own)

    def describe(self, rows: RowPlan, each: ParallelMap) -> Description:
        self._thumbnails.clear()
        shown = rows.shown()
        photos = [(line.name, line.source.values or line.rows[0]) for line in shown]
        return Description(
            photo_columns(self.recipe),
            {"photos": Counter(sorted(line.split for line in shown)), "shares": self._shares},
            photo_credits(photos),
            sum(not is_attributed(values) for _, values in photos),
        )

    def row(self, slot: Slot) -> Row:
        line, repeat = slot.line, (slot.split, slot.number) if slot.is_repeat else ()
        group = line.rows[0]["group"] if line.rows else line.item.data.sha256
        return self._maker.row(line.source.file, line.item.data, repeat) | {"group": group}
