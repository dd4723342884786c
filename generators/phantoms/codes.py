"""One numbering of roles and tissues, whatever the labels of a volume are."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...schemas.phantoms import PhantomsRecipe
from ...schemas.tissues import MAX_LABEL, MIN_LABEL, ROLES, STANDARD_TISSUES

Codes = NDArray[np.uint8]

# A recipe lists the standard tissues first, so their codes are the same in every recipe.
WATER, CHEST, FAT, SKIN, TUMOR = map(
    (*ROLES, *STANDARD_TISSUES).index, ("water", "chest", "fat", "skin", "tumor")
)


def code_names(recipe: PhantomsRecipe) -> tuple[str, ...]:
    return (*ROLES, *recipe.all_tissues)


def encoder(table: Mapping[int, str], recipe: PhantomsRecipe) -> Callable[[NDArray[Any]], Codes]:
    """A function that turns the labels of this table into codes."""
    # Negative labels index it from its end.
    lookup = np.zeros(MAX_LABEL - MIN_LABEL + 1, dtype=np.uint8)
    lookup[list(table)] = [code_names(recipe).index(each) for each in table.values()]
    return lambda labels: lookup.take(labels.astype(np.intp))
