"""The sections of all volumes, of which a rank holds only a bounded part."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace

from ...schemas.errors import InputError
from ...schemas.phantoms import PhantomsRecipe
from ..files import SourceFile
from ..world import World
from .codes import Codes
from .section import unpack
from .survey import Survey, survey_volume

LIBRARY_BYTES = 32 * 2**20


def survey_volumes(
    files: Sequence[SourceFile], recipe: PhantomsRecipe, world: World
) -> list[Survey]:
    """Each volume is read by one rank, which shares its sections if there is room for them."""

    def survey(file: SourceFile) -> Survey:
        found = survey_volume(file, recipe)
        has_room = found.packed_bytes * len(files) <= LIBRARY_BYTES
        return found if has_room else replace(found, packed=None)

    return world.map(survey, files, "Reading volumes")


class Library:
    """Keeps the sections of the volumes that were used last, and reads the others again."""

    def __init__(self, surveys: Sequence[Survey], recipe: PhantomsRecipe) -> None:
        self.surveys = [replace(survey, packed=None) for survey in surveys]
        self._recipe = recipe
        self._held = OrderedDict(
            (volume, survey.packed) for volume, survey in enumerate(surveys) if survey.packed
        )

    def codes(self, volume: int, section: int) -> Codes:
        if volume not in self._held:
            self._read(volume)
        self._held.move_to_end(volume)
        shape = self.surveys[volume].sections["shape"][section]
        return unpack(self._held[volume][section], tuple(shape))

    def pools(self, volumes: Sequence[int]) -> list[list[int]]:
        """These volumes in runs, each of which can be held at once."""
        pools: list[list[int]] = []
        room = 0
        for volume in volumes:
            if self.surveys[volume].packed_bytes > room:
                pools.append([])
                room = LIBRARY_BYTES
            pools[-1].append(volume)
            room -= self.surveys[volume].packed_bytes
        return pools

    def _read(self, volume: int) -> None:
        survey = self.surveys[volume]
        room = LIBRARY_BYTES - survey.packed_bytes
        while self._held and sum(self.surveys[each].packed_bytes for each in self._held) > room:
            self._held.popitem(last=False)
        again = survey_volume(survey.file, self._recipe)
        if not again.packed or again.digest != survey.digest:
            raise InputError(f"{survey.file.name} changed while the dataset was being made.")
        self._held[volume] = again.packed
