"""What the card and the manifest say about the selected photos."""

import hashlib
import itertools
from collections.abc import Iterator, Mapping

from ...schemas.manifest import LeftOut, Provenance
from ...schemas.photos import PhotosDetails
from .attribution import photo_credits
from .catalogue import Photo
from .earlier import OldPhoto
from .selection import Allotment, PhotoSelection


def describe(
    selection: PhotoSelection, allotments: Mapping[str, Allotment]
) -> tuple[Provenance, str]:
    """The provenance, and a digest of the inputs."""
    survey, earlier = selection.survey, selection.earlier
    digest = hashlib.sha256(f"{survey.file_count} {survey.digest.hexdigest()}".encode())
    unattributed = 0

    def names_and_licences() -> Iterator[tuple[str, str]]:
        nonlocal unattributed
        new = map(selection.representative, itertools.chain(*selection.chosen.values()))
        photo: Photo | OldPhoto
        for photo in itertools.chain[Photo | OldPhoto](new, earlier.kept):
            unattributed += not photo.attribution.is_complete
            digest.update(repr((photo.name, *photo.attribution)).encode())
            yield photo.name, photo.attribution.licence

    credits = photo_credits(names_and_licences())
    altered, kept = list(_altered_copies(selection)), earlier.kept_photos()
    details = PhotosDetails(
        files=survey.file_count,
        examined=survey.examined,
        copies=survey.equal_files,
        altered_copies=len(altered),
        photos={s: each.new_photos + kept[s] for s, each in allotments.items() if each.rows},
        crops_sought=True,
        shares=selection.shares,
        lent_photos=sum(max(0, -each.spare_photos) for each in allotments.values()),
        inherited_leaks=tuple(_inherited_leaks(selection)),
        withheld=selection.withheld(),
    )
    withheld = (survey.catalogue.photo(number).name for number in earlier.withheld_files)
    reasons = {
        **dict.fromkeys(withheld, "an earlier version excluded it, or left it out as a copy"),
        **dict.fromkeys(
            earlier.namesakes.values(), "an earlier version had another photo of this name"
        ),
        **{each.source: each.reason for each in (*altered, *survey.problems)},
    }
    names = sorted(reasons.keys() - survey.excluded)
    left_out = (LeftOut(source=name, reason=reasons[name]) for name in names)
    provenance = Provenance(
        credits=credits, left_out=tuple(left_out), unattributed_photos=unattributed, details=details
    )
    return provenance, digest.hexdigest()


def notes(details: PhotosDetails, allotments: Mapping[str, Allotment]) -> Iterator[str]:
    """What the user should know before the rows are solved."""
    if counts := ", ".join(f"{count:,} in {split}" for split, count in details.photos.items()):
        yield f"Photos: {counts}."
    spare = sum(max(0, each.spare_photos) for each in allotments.values())
    if spare and any(each.new_rows > each.new_photos for each in allotments.values()):
        yield (
            f"Some photos make several rows, while other splits leave {spare:,} unused. "
            "The recipe's validation_fraction and test_fraction set the shares."
        )
    if details.lent_photos:
        yield (
            f"Photos borrowed from a split that has no rows: {details.lent_photos:,}. "
            "To give that split rows later, use --extend, which keeps them where they are."
        )
    for first, second in details.inherited_leaks[:3]:
        yield (
            f"The earlier version has {first} and its copy {second} in different splits. "
            "Remove one with --exclude."
        )


def _altered_copies(selection: PhotoSelection) -> Iterator[LeftOut]:
    """Unlike equal bytes, a likeness is a judgement, so each such copy is named."""
    catalogue, excluded = selection.survey.catalogue, set(selection.survey.excluded_numbers)
    unwanted = selection.unwanted
    for group, files in selection.members.items():
        old = selection.earlier.among(files)
        if old:
            original: Photo | OldPhoto = old[0]
        elif barred := excluded.intersection(files) or unwanted.intersection(files):
            original = catalogue.photo(min(barred))
        else:
            original = selection.representative(group)
        places = " and ".join(f"{photo.name} in {photo.split}" for photo in old)
        reason = f"the same picture as {places if len(old) > 1 else original.name}"
        for number in files:
            is_own = number in excluded or number in selection.earlier.files
            if not is_own and (photo := catalogue.photo(number)).sha256 != original.sha256:
                yield LeftOut(source=photo.name, reason=reason)


def _inherited_leaks(selection: PhotoSelection) -> Iterator[tuple[str, str]]:
    for files in selection.members.values():
        names = sorted(photo.name for photo in selection.earlier.among(files) if photo.rows)
        yield from ((names[0], other) for other in names[1:])
