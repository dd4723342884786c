"""The plan of a photos dataset: survey the files, select each split's photos, and make rows."""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path

from ...schemas.errors import SonosetError
from ...schemas.photos import PhotosDetails, PhotosRecipe, photo_columns
from ..exclusions import NO_EXCLUSIONS, Exclusions
from ..plan import Plan, Row
from ..previous import Previous
from ..world import World
from .crop import Cropper
from .earlier import EarlierPhotos
from .mapping import RowMaker
from .provenance import describe, notes
from .roster import PhotoRoster
from .selection import PhotoSelection
from .survey import PhotoSurvey


def plan_photos(
    recipe: PhotosRecipe,
    sources: Sequence[Path],
    world: World,
    *,
    previous: Previous | None = None,
    exclude: Exclusions = NO_EXCLUSIONS,
) -> Plan:
    """Plan a dataset whose sound-speed maps are crops of photos. Call on every rank.

    Args:
        recipe: The row counts, the splits' shares of the photos, and the range of speeds in m/s.
        sources: Image files, or folder trees of them.
        world: The ranks, which share the decoding and the search for copies.
        previous: The version to extend. Its photos must be among the sources.
        exclude: The photos to leave out, together with their copies.

    Returns:
        A plan whose rows hold `sound_speed`, of shape (N, N) in m/s, its draws and its attribution.
    """
    earlier = EarlierPhotos(previous if world.is_root else None)
    with (
        contextlib.closing(PhotoSurvey(Cropper.of(recipe), world)) as survey,
        _explaining_full_disk(),
    ):
        survey.list_files(sources, exclude, [photo.name for photo in earlier.photos])
        selection = PhotoSelection(recipe, survey, earlier)
        while (stop := world.on_root(selection.next_stop)) > survey.examined:
            survey.examine(stop)
        allotments = world.on_root(selection.allot)
        world.on_root(lambda: survey.catalogue.attribute(sources))
        provenance, inputs_digest = world.on_root(lambda: describe(selection, allotments))
        rosters = {split: PhotoRoster(selection.photos(split), world) for split in allotments}
    # An old photo may have been excluded under the name that its file has now.
    withdrawn = {photo.name for photo in earlier.photos if not photo.rows}
    assert isinstance(provenance.details, PhotosDetails)
    for note in notes(provenance.details, allotments):
        world.progress.note(note)
    maker = RowMaker(recipe, survey.cuttings)

    def make_rows(split: str, indices: range) -> Iterator[Row]:
        allotment, first = allotments[split], previous.next_index(split) if previous else 0
        for index in indices:
            photo = rosters[split][(index - first) % allotment.photos]
            is_first = index - first < allotment.new_photos
            yield maker.first_row(photo) if is_first else maker.further_row(photo, split, index)

    return Plan(
        columns=photo_columns(recipe),
        split_rows={split: allotment.rows for split, allotment in allotments.items()},
        rows=make_rows,
        inputs_digest=inputs_digest,
        provenance=provenance,
        excluded=world.broadcast(survey.excluded | withdrawn),
    )


@contextlib.contextmanager
def _explaining_full_disk() -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        raise SonosetError(
            f"The list of photos cannot be kept in the temporary folder ({error}). "
            "Set TMPDIR to a folder with 3 kB of room for each photo."
        ) from error
