"""One look at each image and its masks, which finds every fault before any long work starts."""

import hashlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...schemas.bmode import BmodeRecipe
from ..readers.dicom import NoPixels
from ..readers.pictures import UnreadableImage, exif_orientation, resize
from ..splits.patients import header_patients
from .credits import known_collection
from .entries import Entry, Patient
from .frames import Frame, ImageFile, Redaction
from .images import as_grey, is_two_tone
from .masks import BLACK, Mask, UnclearMask, color_code, decode_mask, is_among, turned
from .omissions import Omission
from .outlines import filled
from .store import Store

THUMBNAIL_SIDE = 16
_ASPECT_TOLERANCE = 0.02
_ULTRASOUND = ("US", "OT", "SC", "")
"""The modalities of scans, and of scans that were captured from a screen."""
_ASK_COLORS = (
    'Say which colours mark a lesion: put lesion_colors = ["#rrggbb", 255] into the recipe.'
)
_ASK_ORIENTATION = (
    "Were the masks drawn on the upright picture, as a viewer shows it, or on the stored pixels? "
    "Give --masks-drawn-on upright or --masks-drawn-on stored."
)


class Scan(NamedTuple):
    """One frame that can become a row. Sizes and digests are those after cropping and blanking."""

    entry: Entry
    name: str
    """The file's name, with `#frame` for a frame of a clip."""
    frame: int
    height: int
    width: int
    pixels_digest: str
    mask_digest: str
    file_digests: dict[str, str]
    thumbnail: np.ndarray
    """Of the `bmode` map, by which an earlier version's row is recognised."""
    color_share: float
    collection: str | None
    """The public collection that holds these pixels."""
    is_two_tone: bool
    mask_fills: tuple[tuple[int, bool], ...]
    """The background colour of each mask, and whether the mask holds a lesion."""
    study: str | None
    """None unless the file is DICOM."""
    has_region: bool

    def with_entry(self, **changes: Any) -> "Scan":
        return self._replace(entry=self.entry._replace(**changes))


class _Unusable(Exception):
    """Its arguments are the fields of an `Omission` after the name."""


@dataclass(frozen=True)
class ScanReader:
    store: Store
    recipe: BmodeRecipe

    def inspect(self, entry: Entry) -> list[Scan] | Omission:
        try:
            return list(self._scans(entry))
        except NoPixels:
            return Omission(entry.name, "DICOM that holds no image")
        except UnreadableImage as error:
            return Omission(entry.name, "unreadable image", f"it is {error}")
        except _Unusable as error:
            return Omission(entry.name, *error.args)

    def grey(self, scan: Scan) -> np.ndarray:
        return self._frame(scan)[1].grey()

    def grey_and_mask(self, scan: Scan) -> tuple[np.ndarray, np.ndarray]:
        """The mask is uint8 at the stored size: 255 in any lesion, and 0 elsewhere."""
        file, frame = self._frame(scan)
        masks = self._masks(
            scan.entry, lambda name: self.store.read_unchanged(name, scan.file_digests[name])
        )
        size = self.recipe.image_size
        merged = np.zeros((size, size), np.uint8)
        for lesion in self._lesions(scan.entry, masks, file, frame):
            merged[resize(lesion, size, size) >= 0.5] = 255
        return frame.grey(), merged

    def _frame(self, scan: Scan) -> tuple[ImageFile, Frame]:
        name = scan.entry.name
        file = ImageFile.of(self.store.read_unchanged(name, scan.file_digests[name]))
        return file, file.frame(scan.frame, Redaction.of(self.recipe, self.store.site_of(name)))

    def _scans(self, entry: Entry) -> Iterator[Scan]:
        digests = {}

        def read(name: str) -> bytes:
            data = self.store.read(name)
            digests[name] = hashlib.sha256(data).hexdigest()
            return data

        file = ImageFile.of(read(entry.name))
        header = file.dicom
        if header and header.modality not in _ULTRASOUND:
            raise _Unusable("DICOM that is not ultrasound")
        if file.frame_count > 1 and (entry.masks or entry.outlines):
            raise _Unusable("misfitting mask", "it is a clip, and its mask is of one unknown frame")
        if header:
            keys = header_patients(header.patient_id, header.patient_name, header.birth_date)
            found = (Patient(key, "dicom") for key in keys)
            entry = entry._replace(patients=(*entry.patients, *found))
        masks = self._masks(entry, read)
        entry = entry._replace(label=entry.label or self._class_of(masks))
        redaction = Redaction.of(self.recipe, self.store.site_of(entry.name))
        size = self.recipe.image_size
        for index in file.spaced_frames(self.recipe.frames_per_clip):
            frame = file.frame(index, redaction)
            grey = frame.grey()
            digest = pixels_digest(grey)
            is_whole = grey.shape[::-1] == frame.picture.size and not frame.blank
            lesions = self._lesions(entry, masks, file, frame)
            yield Scan(
                entry,
                entry.name if file.frame_count == 1 else f"{entry.name}#{index}",
                index,
                grey.shape[0],
                grey.shape[1],
                digest,
                "".join(pixels_digest(np.packbits(each, axis=1)) for each in lesions),
                digests,
                thumbnail(np.rint(resize(grey, size, size))),
                frame.color_share(),
                known_collection(digest if is_whole else pixels_digest(as_grey(frame.picture))),
                not header and is_two_tone(as_grey(frame.picture)),
                tuple((mask.background, bool(mask.colors)) for mask in masks.values()),
                header.study_uid if header else None,
                bool(header and header.region and redaction.dicom_region),
            )

    def _masks(self, entry: Entry, read: Callable[[str], bytes]) -> dict[str, Mask]:
        colors = self.recipe.lesion_colors or tuple(self.recipe.mask_classes)
        lesion_colors = {color_code(each) for each in colors}
        if not self.recipe.lesion_colors:
            lesion_colors.discard(BLACK)
        masks = {}
        for name in entry.masks:
            try:
                masks[name] = decode_mask(read(name), lesion_colors)
            except UnclearMask as error:
                raise _Unusable(
                    "unclear mask", f"in its mask {name!r}, {error}", _ASK_COLORS
                ) from None
            except UnreadableImage as error:
                raise _Unusable("unreadable mask", f"its mask {name!r} is {error}") from None
        return masks

    def _class_of(self, masks: dict[str, Mask]) -> str | None:
        if not (classes := self.recipe.mask_classes):
            return None
        colors = [color for mask in masks.values() for color in mask.colors] or [BLACK]
        found = [label for color, label in classes.items() if is_among(color_code(color), colors)]
        if not (found and masks):
            raise _Unusable("no class", "it has no mask of a colour that mask_classes lists")
        return found[-1]

    def _lesions(
        self, entry: Entry, masks: dict[str, Mask], file: ImageFile, frame: Frame
    ) -> list[np.ndarray]:
        """The masks, upright and cropped as the frame is: one union for each of their sizes."""
        width, height = frame.picture.size
        left, top, right, bottom = frame.box
        orientation = 1 if file.dicom else exif_orientation(file.data)
        if entry.outlines:
            masks = masks | {
                "outlines": Mask(filled(entry.outlines, height, width), BLACK, (), False)
            }
        # Masks of one size are joined before they shrink, so that no seam opens between two.
        unions: dict[tuple[int, ...], np.ndarray] = {}
        for name, mask in masks.items():
            lesion = mask.lesion
            if orientation > 1 and not mask.is_turned:
                lesion = self._upright(lesion, orientation, height, width)
            if lesion.shape != (bottom - top, right - left):
                if not _fits(lesion, height, width):
                    raise _Unusable(
                        "misfitting mask",
                        f"its mask {name!r} is {lesion.shape[1]} × {lesion.shape[0]} pixels, "
                        f"which does not fit its {width} × {height}",
                    )
                rows = np.rint(np.array([top, bottom]) * lesion.shape[0] / height).astype(int)
                columns = np.rint(np.array([left, right]) * lesion.shape[1] / width).astype(int)
                lesion = lesion[slice(*rows), slice(*columns)]
            unions[lesion.shape] = lesion | unions.get(lesion.shape, False)
        return list(unions.values())

    def _upright(self, lesion: np.ndarray, orientation: int, height: int, width: int) -> np.ndarray:
        """For a mask without an EXIF tag, of an image with one. Its shape may tell which it is."""
        readings = {"upright": lesion, "stored": turned(lesion, orientation)}
        fitting = [each for each in readings.values() if _fits(each, height, width)]
        if len(fitting) < 2 or np.array_equal(fitting[0], fitting[1]):
            return [*fitting, lesion][0]
        if not self.recipe.masks_drawn_on:
            problem = "an EXIF tag turns it, and its mask has no such tag"
            raise _Unusable("unclear mask", problem, _ASK_ORIENTATION)
        return readings[self.recipe.masks_drawn_on]


def pixels_digest(pixels: np.ndarray) -> str:
    return hashlib.sha256("{} {} ".format(*pixels.shape).encode() + pixels.tobytes()).hexdigest()


def thumbnail(bmode: np.ndarray) -> np.ndarray:
    return resize(bmode, THUMBNAIL_SIDE, THUMBNAIL_SIDE)


def _fits(mask: np.ndarray, height: int, width: int) -> bool:
    return abs(mask.shape[1] / mask.shape[0] * height / width - 1) <= _ASPECT_TOLERANCE
