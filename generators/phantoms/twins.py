"""Which rows of `test` take the inserted tumours of `test_tumor`."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ...schemas.columns import row_id
from ...schemas.errors import InputError
from ...schemas.phantoms import PhantomsRecipe
from ...schemas.recipe import TUMOR_SPLIT
from ..previous import Previous

DEFAULT_TWIN_COUNT = 100


class Twin(NamedTuple):
    row_index: int
    section: int


@dataclass(frozen=True)
class Twins:
    """A site is one place for a tumour in one twin. It gives a row for each diameter."""

    rows: Sequence[Twin]
    first_site: int
    row_count: int
    """Of `test_tumor`, with an earlier version's rows."""

    def candidates(self, site: int) -> Iterator[Twin]:
        """The site's own twin, and then the others in case that has no room."""
        for attempt in range(len(self.rows)):
            yield self.rows[(site - self.first_site + attempt) % len(self.rows)]


def choose_twins(upright: Iterable[Twin], recipe: PhantomsRecipe, kept: Previous | None) -> Twins:
    """Choose among the upright, tumour-free rows of `test`, first those that have no tumour yet."""
    sizes = len(recipe.tumor_diameters_wavelengths)
    taken = kept.column(TUMOR_SPLIT, "twin_id") if kept else []
    first_site, begun = divmod(kept.next_index(TUMOR_SPLIT) if kept else 0, sizes)
    wanted = DEFAULT_TWIN_COUNT * sizes if recipe.test_tumor is None else recipe.test_tumor
    rows = list(itertools.islice(upright, -(-wanted // sizes)))
    count = max(len(taken), len(rows) * sizes) if recipe.test_tumor is None else wanted
    if count > len(taken) and not rows:
        raise InputError("test_tumor needs a tumour-free row in test, and there is none.")

    # The last twin goes on if it has not had all its diameters.
    ranks = dict.fromkeys(taken, 2) | dict.fromkeys(taken[-1:] if begun else (), 0)
    rows.sort(key=lambda twin: ranks.get(row_id("test", twin.row_index), 1))
    return Twins(rows, first_site, count)
