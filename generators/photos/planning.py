"""The plan of a photos dataset: which photo makes which row, and how it becomes a map."""

import hashlib
import itertools
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from ...schemas.errors import InputError
from ...schemas.manifest import LeftOut, Provenance
from ...schemas.photos import PhotosDetails, PhotosRecipe, photo_columns
from ..plan import Plan, Row, digest, seeded_rng
from ..readers.pictures import read_image_bytes
from ..splits.shares import share_photos, split_rows
from ..world import World
from .attribution import Attribution, photo_credits, read_attributions
from .crop import Cropper
from .survey import Photo, Survey, survey_photos

CROP_ATTEMPTS = 8


def plan_photos(recipe: PhotosRecipe, sources: Sequence[Path], world: World) -> Plan:
    cropper = Cropper.of(recipe.acquisition)
    counts_follow_photos = recipe.train is None or (
        recipe.train == 0 and None in (recipe.validation, recipe.test)
    )
    wanted = None if counts_follow_photos else sum(split_rows(recipe, 0).values())
    survey = survey_photos(sources, wanted, recipe.seed, cropper, world)
    if not survey.copies:
        first = survey.left_out[0]
        raise InputError(f"None of the images can be used. {first.source}: {first.reason}.")
    rows = split_rows(recipe, len(survey.copies))
    shares = share_photos(rows, len(survey.copies))
    chosen = world.on_root(lambda: _attributed(survey, sum(shares.values()), sources))
    remaining = iter(chosen)
    photos = {split: list(itertools.islice(remaining, share)) for split, share in shares.items()}
    water, inside = recipe.acquisition.water_map(), recipe.acquisition.region.mask()

    def make_rows(split: str, indices: range) -> Iterator[Row]:
        for index in indices:
            photo, attribution = photos[split][index % len(photos[split])]
            speeds, draws = _draw(photo, recipe, cropper, seeded_rng(recipe.seed, split, index))
            sound_speed = water.copy()
            sound_speed[inside] = speeds
            yield {
                "source": photo.name,
                "group": photo.sha256,
                "sound_speed": sound_speed,
                **draws,
                **attribution._asdict(),
            }

    examined = [(photo.name, photo.sha256) for each in survey.copies for photo in each]
    attributions = [attribution for _, attribution in chosen]
    altered = list(_altered_copies(survey, chosen))
    left_out = sorted([*survey.left_out, *altered], key=lambda entry: entry.source)
    names = [entry.source for entry in left_out]
    return Plan(
        columns=photo_columns(recipe),
        split_rows=rows,
        rows=make_rows,
        inputs_digest=digest([survey.file_count, examined, names, attributions]),
        provenance=Provenance(
            credits=photo_credits((photo.name, attribution) for photo, attribution in chosen),
            left_out=tuple(left_out),
            unattributed_photos=sum(not each.is_complete for each in attributions),
            details=PhotosDetails(
                files=survey.file_count,
                examined=len(examined) + len(survey.left_out),
                copies=len(examined) - len(survey.copies) - len(altered),
                altered_copies=len(altered),
                photos=shares,
            ),
        ),
    )


def _attributed(
    survey: Survey, count: int, sources: Sequence[Path]
) -> list[tuple[Photo, Attribution]]:
    """The first `count` photos. Of several copies, the largest with a known author stands."""

    def rank(pair: tuple[Photo, Attribution]) -> tuple[bool, int, str]:
        photo, attribution = pair
        return not attribution.is_complete, -math.prod(photo.size), photo.name

    copies = survey.copies[:count]
    known = read_attributions([photo.path for each in copies for photo in each], sources)
    pairs = ([(photo, known.get(photo.path, Attribution())) for photo in each] for each in copies)
    return [min(each, key=rank) for each in pairs]


def _altered_copies(survey: Survey, chosen: list[tuple[Photo, Attribution]]) -> Iterator[LeftOut]:
    """Unlike equal bytes, a likeness is a judgement, so each is named for the user to see."""
    for (kept, _), files in zip(chosen, survey.copies, strict=False):
        for photo in files:
            if photo.sha256 != kept.sha256:
                yield LeftOut(source=photo.name, reason=f"the same picture as {kept.name}")


def _draw(
    photo: Photo, recipe: PhotosRecipe, cropper: Cropper, rng: np.random.Generator
) -> tuple[np.ndarray, Row]:
    """The speeds at the nodes inside the ring, and the draws that made them."""
    data = _unchanged_bytes(photo)
    span = recipe.max_speed_m_s - recipe.min_speed_m_s
    scale, lift = rng.uniform(np.nextafter(0, 1), 1), rng.uniform()
    offset = lift * (1 - scale) * span if recipe.random_offset else 0.0
    # A crop can land on blank sky. The survey has seen that the largest one does not.
    crops = [cropper.draw(photo.size, recipe.min_crop_fraction, rng) for _ in range(CROP_ATTEMPTS)]
    for crop in [*crops, cropper.largest(photo.size)]:
        brightness = cropper.brightness(cropper.red_channel(data, crop), photo.size, crop)
        if brightness is not None:
            break
    assert brightness is not None
    return recipe.min_speed_m_s + offset + scale * span * brightness, {
        "scale": scale,
        "offset_m_s": offset,
        "rotation_deg": crop.rotation_deg,
        "crop_x_px": crop.x_px,
        "crop_y_px": crop.y_px,
        "crop_diameter_px": crop.diameter_px,
    }


def _unchanged_bytes(photo: Photo) -> bytes:
    try:
        data = read_image_bytes(photo.path)
    except OSError as error:
        raise InputError(
            f"{photo.path} can no longer be read ({error.strerror}). "
            "Restore it, and the same command resumes."
        ) from error
    if hashlib.sha256(data).hexdigest() != photo.sha256:
        raise InputError(f"{photo.path} has changed during the run.")
    return data
