"""How many rows each split gets, and which photos make them. All of this runs on rank 0."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ...schemas.errors import InputError
from ...schemas.photos import PhotosRecipe
from ...schemas.recipe import SPLITS
from ..splits.assignment import split_shares
from ..splits.photo_groups import Numbers, PhotoDealer, lend, stage_end
from .catalogue import Photo
from .earlier import EarlierPhotos
from .survey import PhotoSurvey

HELD_OUT_PER_TRAINING_ROW = 1 / 8


class Allotment(NamedTuple):
    """A split's new rows use its new photos once each, and then all its photos in turn."""

    rows: int
    new_rows: int
    new_photos: int
    photos: int
    """Those that new rows can use: the new ones, and then an earlier version's."""
    spare_photos: int
    """Examined photos of its own that its rows do not need. Negative if it has borrowed some."""


class PhotoSelection:
    """Call `next_stop` after each step of the survey until it asks for no more, then `allot`."""

    def __init__(self, recipe: PhotosRecipe, survey: PhotoSurvey, earlier: EarlierPhotos) -> None:
        self._recipe, self.survey, self.earlier = recipe, survey, earlier
        self.shares = split_shares(recipe.validation_fraction, recipe.test_fraction)
        self._dealer = PhotoDealer(self.shares, recipe.seed, {})
        self._pools: dict[str, Numbers] = {}
        self.chosen: dict[str, Numbers] = {}
        """The groups that make each split's new rows."""
        self.members: dict[int, list[int]] = {}
        """The files of each group that has several."""

    @property
    def unwanted(self) -> set[int]:
        """The files that this version excludes, or an earlier one withheld."""
        return {*self.survey.excluded_numbers, *self.earlier.withheld_files}

    def next_stop(self) -> int:
        """How many files must have been examined next. The survey is over if they have been."""
        survey, earlier = self.survey, self.earlier
        if not survey.examined:
            return self._stop_at(max(survey.leading_count, self._files_needed(self.shares)))
        if not earlier.locate(survey):
            return survey.file_count
        if not self._pools:
            self._dealer = PhotoDealer(self.shares, self._recipe.seed, earlier.kept_photos())
        placed = np.array(list(earlier.files), np.int64)
        self._dealer.deal(survey.checksums, survey.usable, survey.links, placed)
        barred = [*earlier.files, *earlier.namesakes, *self.unwanted]
        self._pools = self._dealer.pools(np.array(barred, np.int64))
        yields = {
            split: max(len(pool), 0.5) / survey.examined for split, pool in self._pools.items()
        }
        rows = self._new_rows()
        if all(count is not None and count <= len(self._pools[s]) for s, count in rows.items()):
            return survey.examined
        # Copies and an earlier version's photos can make the estimate far too high.
        return self._stop_at(min(self._files_needed(yields), 2 * survey.examined))

    def allot(self) -> dict[str, Allotment]:
        """Choose the photos, once the survey is over."""
        new_rows, kept_rows = self._new_rows(), self.earlier.kept_rows()
        filled = [split for split in SPLITS if new_rows[split] != 0 or kept_rows[split]]
        pools, allotments = lend(self._pools, filled), {}
        for split, total in self._totals().items():
            if split not in filled:
                continue
            count = new_rows[split]
            if count is None and split != "train" and len(filled) > 1:
                # Borrowing would put training photos on this side, though no count asks for them.
                count = max(1, len(self._pools[split]))
            self.chosen[split] = new = pools[split][:count]
            photos = len(new) + len(self.earlier.reusable(split, self.survey))
            if not photos and (new_rows[split] or not self.earlier.dataset):
                raise self._shortage(split, len(filled))
            rows = kept_rows[split] + len(new) if total is None else total
            spare = len(self._pools[split]) - len(new)
            allotments[split] = Allotment(rows, rows - kept_rows[split], len(new), photos, spare)
        groups, others = self._dealer.groups, defaultdict(list)
        for number in np.flatnonzero(groups != np.arange(len(groups))).tolist():
            others[int(groups[number])].append(number)
        self.members = {group: [group, *files] for group, files in others.items()}
        return allotments

    def photos(self, split: str) -> Iterator[Photo]:
        """The photos that `Allotment.photos` counts, in their order of use."""
        yield from map(self.representative, self.chosen[split])
        for old, number in self.earlier.reusable(split, self.survey):
            found = self.survey.catalogue.photo(number)
            yield found._replace(name=old.name, attribution=old.attribution)

    def representative(self, group: int) -> Photo:
        """Of the files that the group was dealt with, the largest whose author is known."""
        files = [group]
        if group in self.members:
            end, first_groups = stage_end(group + 1), self._dealer.first_groups
            files = [n for n in self.members[group] if n < end and first_groups[n] == group]
        return min(
            map(self.survey.catalogue.photo, files),
            key=lambda photo: (not photo.attribution.is_complete, -photo.pixels, photo.name),
        )

    def withheld(self) -> tuple[str, ...]:
        """`PhotosDetails.withheld`, since a later version may lack the originals of the copies."""
        groups, unwanted = self._dealer.groups, list(self.unwanted)
        taken = np.concatenate([groups[[*self.earlier.files, *unwanted]], *self.chosen.values()])
        copies = (self.members[group] for group in taken[np.isin(taken, list(self.members))])
        checksums = self.survey.checksums[list(itertools.chain(unwanted, *copies))]
        return tuple(sorted({*self.earlier.withheld, *(f"{n:016x}" for n in checksums if n)}))

    def _totals(self) -> dict[str, int | None]:
        """Each split's rows. None stands for its kept rows and one for each new photo."""
        recipe, kept_rows, totals = self._recipe, self.earlier.kept_rows(), {}
        for split in SPLITS:
            count, kept = getattr(recipe, split), kept_rows[split]
            if count and not self.shares[split] and not kept:
                raise InputError(
                    f"{split} is to have {count:,} rows, but the recipe's validation_fraction and "
                    "test_fraction give it no photos."
                )
            if count is None and not self.shares[split]:
                count = kept
            elif count is None and recipe.train:
                count = max(kept, math.ceil(recipe.train * HELD_OUT_PER_TRAINING_ROW))
            totals[split] = count
        return totals

    def _new_rows(self) -> dict[str, int | None]:
        kept = self.earlier.kept_rows()
        return {s: None if n is None else max(0, n - kept[s]) for s, n in self._totals().items()}

    def _files_needed(self, photos_per_file: dict[str, float]) -> float:
        return max(
            math.inf if rows is None else rows / (photos_per_file[split] or math.inf)
            for split, rows in self._new_rows().items()
        )

    def _stop_at(self, needed: float) -> int:
        count = self.survey.file_count
        return min(stage_end(math.ceil(min(max(needed, self.survey.examined + 1), count))), count)

    def _shortage(self, split: str, split_count: int) -> InputError:
        survey, count = self.survey, sum(map(len, self._pools.values()))
        if not survey.usable.any() and survey.problems:
            first = min(survey.problems, key=lambda entry: entry.source)
            return InputError(f"None of the images can be used. {first.source}: {first.reason}.")
        if self.earlier.dataset:
            return InputError(
                f"No photo is left for {split}: those that {self.earlier.dataset} uses stay in "
                f"their splits, and the sources hold {count:,} others. Add photos."
            )
        if survey.excluded:
            return InputError(
                f"Every photo of {split} is excluded. Add photos, or leave it out with --{split} 0."
            )
        return InputError(
            f"{split_count} splits need {split_count} different photos, since none may be in two, "
            f"and the sources hold {count}. Add photos, or leave a split out with --test 0."
        )
