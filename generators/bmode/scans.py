"""Reading one image file and its masks, which finds every fault before any long work starts."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from ...schemas.bmode import BmodeRecipe
from ..plan import content_digest
from ..public_collections import COLLECTIONS
from ..readers.dicom import NotAScan
from ..readers.masks import Mask, UnclearMask, is_drawn
from ..readers.pictures import resize
from ..sources.table import NO_LESION, UNANNOTATED, Assignment, Item, Source
from . import lesions
from .frames import Frame, as_grey, read_frames
from .text_check import text_marks

THUMBNAIL_SIDE = 16
"""Of a signature: too coarse to show anyone, and kept when the image is saved again."""
FINGERPRINT_DIGITS = 12
DRAWN = "of flat tones, as a mask is, and the mask of no image"
"""Why a picture gives no row. Its item's `data` is then the share of its pixels that are marked."""


class Scan:
    """The `data` of an item that can become a row. It holds no pixels."""

    def __init__(self, frame: Frame, grey: np.ndarray, masks: Sequence[Mask]) -> None:
        self.shape, self.header, self.color_share = grey.shape, frame.header, frame.color_share()
        is_redacted = frame.recipe.crop or frame.recipe.blank
        self.digest = pixels_digest(grey)
        whole = pixels_digest(as_grey(frame.picture)) if is_redacted else self.digest
        known = (e for e in COLLECTIONS.values() if whole[:FINGERPRINT_DIGITS] in e.fingerprints)
        self.collection = next(known, None)
        self.text_marks = b"" if self.collection else text_marks(grey)
        self.mask_backgrounds = [(mask.background, bool(mask.colors)) for mask in masks]
        """The background colour of each mask, and whether the mask holds a lesion."""
        self.mask_class = lesions.class_of(masks, frame.recipe)


class ScanReader(NamedTuple):
    recipe: BmodeRecipe
    source_names: dict[str, str]
    """Each source's own name, by its path."""

    def recipe_of(self, source: Source) -> BmodeRecipe:
        """With the settings of the line's `site`, or else with those of its source."""
        is_named = source.site in self.recipe.sites
        return self.recipe.at_site(source.site if is_named else self.source_names[source.file.root])

    def inspect(self, source: Source) -> list[Item]:
        try:
            return [_item(source, frame) for frame in self._frames(source)]
        except NotAScan as error:
            return [Item(omitted=str(error))]
        except UnclearMask as error:
            return [Item(omitted="with an unclear mask", problem=str(error))]

    def grey(self, line: Assignment) -> np.ndarray:
        return next(self._frames(line.source, line.item.depth)).grey()

    def grey_and_mask(self, line: Assignment) -> tuple[np.ndarray, np.ndarray]:
        """The mask is as it is stored."""
        frame = next(self._frames(line.source, line.item.depth))
        masks = lesions.read_masks(line.source, frame)
        return frame.grey(), lesions.merged(masks, self.recipe.image_size)

    def _frames(self, source: Source, only: int | None = None) -> Iterator[Frame]:
        return read_frames(source.file.read(), self.recipe_of(source), only)


def _item(source: Source, frame: Frame) -> Item:
    grey, header, size = frame.grey(), frame.header, frame.recipe.image_size
    if not (header or source.companions or source.use == "yes") and is_drawn(frame.picture):
        return Item(omitted=DRAWN, data=float(np.mean(grey != grey[0, 0])))
    masks = lesions.read_masks(source, frame)
    scan = Scan(frame, grey, masks)
    stated = source.mask if source.mask in ("", UNANNOTATED) else NO_LESION
    return Item(
        digest=scan.digest,
        part="" if frame.number is None else f"#{frame.number}",
        mask_digest=pixels_digest(lesions.merged(masks, size)) if masks else stated,
        signature=np.rint(resize(grey, THUMBNAIL_SIDE, THUMBNAIL_SIDE)).astype(np.uint8).tobytes(),
        ties=(f"study {header.study_uid}",) if header and header.study_uid else (),
        depth=frame.number or 0,
        public_name=scan.collection.own_name(source.file.name) if scan.collection else "",
        data=scan,
    )


def scans_among(lines: Iterable[Assignment]) -> list[Assignment]:
    """The lines whose files are here, and show a scan."""
    return [line for line in lines if isinstance(line.item.data, Scan)]


def pixels_digest(pixels: np.ndarray) -> str:
    return content_digest("{} {} ".format(*pixels.shape), pixels)
