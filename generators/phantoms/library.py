"""The sections of all volumes, on every rank, in bounded memory."""

import tempfile
import weakref
from collections.abc import Collection, Sequence

from ...schemas.errors import InputError, SonosetError
from ...schemas.phantoms import PhantomsRecipe
from ..readers.listing import SourceFile
from ..world import World
from .codes import Codes
from .section import unpack
from .survey import VolumeSurvey, survey_volume

MEMORY_BYTES = 32 * 2**20


class Library:
    """Packed sections, which move to a nameless temporary file once they outgrow memory."""

    def __init__(self) -> None:
        self._store = tempfile.SpooledTemporaryFile(MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._store.close)
        self._starts: dict[str, int] = {}
        self._size = 0

    def read_volumes(
        self,
        files: Sequence[SourceFile],
        excluded: Collection[str],
        recipe: PhantomsRecipe,
        world: World,
    ) -> list[VolumeSurvey]:
        """Call on every rank. Each volume is read by one rank, which sends its sections to all.

        An excluded file is read only so that its copies can be recognised, and may be unreadable.
        """

        def read(file: SourceFile) -> tuple[int, VolumeSurvey] | None:
            try:
                survey, packed = survey_volume(file, recipe)
            except InputError:
                if file.name in excluded:
                    return None
                raise
            self._add(survey, packed)
            return world.rank, survey

        found = [each for each in world.map(read, files, "Reading volumes") if each]
        world.on_each(lambda: self._exchange(found, world))
        return [survey for _, survey in found]

    def codes(self, survey: VolumeSurvey, number: int) -> Codes:
        start = int(survey.sections["end"][number - 1]) if number else 0
        section = survey.sections[number]
        return unpack(self._read(survey, start, int(section["end"])), tuple(section["shape"]))

    def _exchange(self, found: Sequence[tuple[int, VolumeSurvey]], world: World) -> None:
        failure = None
        for reader, survey in found:
            if not (world.comm and survey.sections.size):
                continue
            size = int(survey.sections["end"][-1])
            own = self._read(survey, 0, size) if world.rank == reader else b""
            packed = world.broadcast(own, reader)
            try:
                self._add(survey, packed)
            except SonosetError as error:
                # The other ranks are waiting for this one in the next broadcast.
                failure = error
        if failure:
            raise failure

    def _add(self, survey: VolumeSurvey, packed: bytes) -> None:
        if survey.digest in self._starts:
            return
        try:
            self._store.seek(self._size)
            self._store.write(packed)
            self._store.flush()
        except OSError as error:
            raise SonosetError(
                f"The sections of these volumes do not fit in the temporary folder ({error}). "
                "Set TMPDIR to a folder with more room."
            ) from error
        self._starts[survey.digest] = self._size
        self._size += len(packed)

    def _read(self, survey: VolumeSurvey, start: int, end: int) -> bytes:
        self._store.seek(self._starts[survey.digest] + start)
        return self._store.read(end - start)
