"""One numbering of roles and tissues, whatever the labels of a volume are."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...schemas.errors import InputError
from ...schemas.phantoms import PhantomsRecipe
from ...schemas.tissues import MAX_LABEL, MIN_LABEL, ROLES, TISSUES

Codes = NDArray[np.uint8]

# A recipe lists the standard tissues first, so their codes are the same in every recipe.
WATER, CHEST, SKIN, TUMOR = map((*ROLES, *TISSUES).index, ("water", "chest", "skin", "tumor"))
_UNKNOWN = 255


def code_names(recipe: PhantomsRecipe) -> tuple[str, ...]:
    return (*ROLES, *recipe.tissues)


class Encoder:
    """Turns the labels of one volume into codes, and refuses any that its table lacks."""

    def __init__(self, name: str, table: Mapping[int, str], recipe: PhantomsRecipe) -> None:
        self._name, self._table = name, table
        # Negative labels index it from its end.
        self._lookup = np.full(MAX_LABEL - MIN_LABEL + 1, _UNKNOWN, dtype=np.uint8)
        self._lookup[list(table)] = [code_names(recipe).index(each) for each in table.values()]

    def __call__(self, labels: NDArray[Any]) -> Codes:
        if float(labels.min()) >= MIN_LABEL and float(labels.max()) <= MAX_LABEL:
            codes = self._lookup.take(labels.astype(np.intp))
            if codes.max() != _UNKNOWN:
                return codes
        unknown = np.setdiff1d(labels, list(self._table))
        raise InputError(
            f"{self._name} holds the unknown label {unknown[0]:g}; its table has only "
            f"{', '.join(map(str, sorted(self._table)))}. Give each label's tissue under [labels] "
            "in a recipe."
        )
