"""How many rows, and how many of the photos, each split gets."""

import math

from ...schemas.errors import InputError
from ...schemas.photos import PhotosRecipe

HELD_OUT_PER_TRAINING_ROW = 1 / 8


def split_rows(recipe: PhotosRecipe, photo_count: int) -> dict[str, int]:
    """As asked. Counts that are not given follow 8:1:1, by default with one row to a photo."""
    if recipe.train:
        default = math.ceil(recipe.train * HELD_OUT_PER_TRAINING_ROW)
    else:
        default = max(1, round(photo_count / 10))
    validation = default if recipe.validation is None else recipe.validation
    test = default if recipe.test is None else recipe.test
    asked = (recipe.validation or 0) + (recipe.test or 0)
    if recipe.train is None and asked and validation + test >= photo_count:
        raise InputError(
            f"At one row to a photo, validation and test use up all {photo_count:,} photos. "
            "Give --train N, and photos are reused with new draws."
        )
    train = max(1, photo_count - validation - test) if recipe.train is None else recipe.train
    return {"train": train, "validation": validation, "test": test}


def share_photos(rows: dict[str, int], photo_count: int) -> dict[str, int]:
    """In proportion to the rows, and at most one photo to a row.

    A small split still gets a tenth of the photos, or its score would rest on one or two.
    """
    rows = {split: count for split, count in rows.items() if count}
    if photo_count < len(rows):
        raise InputError(
            f"{len(rows)} splits need {len(rows)} different photos, since none may be in two, "
            f"and the sources hold {photo_count}. Add photos, or leave a split out with --test 0."
        )
    shares = {}
    photos_left, rows_left = min(photo_count, sum(rows.values())), sum(rows.values())
    for split in sorted(rows, key=lambda split: rows[split]):
        least = min(rows[split], max(1, photo_count // 10))
        shares[split] = min(max(least, photos_left * rows[split] // rows_left), photos_left)
        photos_left -= shares[split]
        rows_left -= rows[split]
    return {split: shares[split] for split in rows}
