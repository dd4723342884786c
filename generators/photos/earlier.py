"""The photos of the version that `--extend` names, and the files that hold them now."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from ...schemas.errors import InputError
from ...schemas.photos import PhotosDetails
from ...schemas.phrases import first_few
from ..previous import Previous
from .attribution import Attribution
from .survey import PhotoSurvey, short_checksum


class OldPhoto(NamedTuple):
    name: str
    sha256: str
    split: str
    rows: int
    """0 if it is excluded, from this version or an earlier one."""
    attribution: Attribution


class EarlierPhotos:
    """Every photo that an earlier version used. Without an earlier version there are none."""

    def __init__(self, previous: Previous | None) -> None:
        self.dataset = previous.name if previous else ""
        self.photos = _old_photos(previous) if previous else []
        details = previous.manifest.provenance.details if previous else None
        self.withheld = details.withheld if isinstance(details, PhotosDetails) else ()
        self.withheld_files: set[int] = set()
        """The numbers of the files that have the bytes of a `withheld` one, and of no old photo."""
        self.files: dict[int, OldPhoto] = {}
        """By the number of each file that has an old photo's bytes."""
        self.namesakes: dict[int, str] = {}
        """New photos under an old photo's name, whose rows could not be told from the old ones."""

    @property
    def kept(self) -> list[OldPhoto]:
        return [photo for photo in self.photos if photo.rows]

    def kept_photos(self) -> Counter[str]:
        return Counter(photo.split for photo in self.kept)

    def kept_rows(self) -> Counter[str]:
        return Counter(photo.split for photo in self.kept for _ in range(photo.rows))

    def locate(self, survey: PhotoSurvey) -> bool:
        """Find the photos' files by their bytes. False if more files must be examined for that.

        Call this after each step of the survey, since a renamed file can lie anywhere in its order.
        """
        excluded = set(survey.checksums[survey.excluded_numbers].tolist())
        self.photos = [
            photo._replace(rows=0)
            if photo.name in survey.excluded or short_checksum(photo.sha256) in excluded
            else photo
            for photo in self.photos
        ]
        by_checksum = {short_checksum(photo.sha256): photo for photo in self.photos}
        self.files = {n: by_checksum[int(survey.checksums[n])] for n in survey.find(by_checksum)}
        withheld = survey.find(map(short_checksum, self.withheld))
        self.withheld_files = set(withheld) - self.files.keys()
        if missing := sorted(photo.name for photo in set(self.kept) - set(self.files.values())):
            if survey.examined < survey.file_count:
                return False
            raise InputError(
                f"{self.dataset} uses {first_few(missing)}, and the sources hold no "
                "file with the same bytes, so new photos cannot be checked for being copies. "
                "Give the old photos as a source too, or drop their rows with --exclude."
            )
        names = {photo.name for photo in self.photos}
        self.namesakes = {
            number: file.name
            for number, file in enumerate(survey.catalogue.files(range(survey.leading_count)))
            if file.name in names and number not in self.files and survey.usable[number]
        }
        return True

    def reusable(self, split: str, survey: PhotoSurvey) -> list[tuple[OldPhoto, int]]:
        """The split's photos and their files, from the one with the fewest rows."""
        files = {
            photo: number
            for number, photo in self.files.items()
            if photo.rows and photo.split == split and survey.usable[number]
        }
        return sorted(files.items(), key=lambda pair: (pair[0].rows, pair[0].sha256))

    def among(self, numbers: Iterable[int]) -> list[OldPhoto]:
        """One old photo from each split that these files touch, if possible one that has rows."""
        old = (self.files[each] for each in numbers if each in self.files)
        return list({photo.split: photo for photo in sorted(old, key=lambda p: p.rows)}.values())


def _old_photos(previous: Previous) -> list[OldPhoto]:
    rows: Counter[str] = Counter()
    known = {}
    for split in previous.tables:
        groups = previous.column(split, "group")
        rows.update(groups)
        cells = (previous.column(split, name) for name in Attribution._fields)
        for group, *own in zip(groups, *cells, strict=True):
            known[group] = Attribution(*(cell or "" for cell in own))
    unknown = Attribution()
    return [
        OldPhoto(old.source, old.group, old.split, rows[old.group], known.get(old.group, unknown))
        for old in previous.placements
    ]
