"""Which split each of a user's maps belongs to."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...schemas.errors import InputError
from ...schemas.maps import MapsRecipe
from ...schemas.recipe import SPLITS
from ..plan import seeded_rng

_WORDS = {
    word + ending: number
    for number, words in enumerate(("train training", "validation valid val", "test testing"))
    for word in words.split()
    for ending in ("", "set", "data")
}


def named_splits(names: Sequence[str]) -> list[int] | None:
    """Each file's index into `SPLITS`, if folders or file names give them."""
    paths = [name.lower().removesuffix(".npy").split("/") for name in names]
    whole = [_innermost([part] for part in path) for path in paths]
    loose = [
        _innermost(re.findall("[a-z]+", part) for part in path) if split is None else split
        for path, split in zip(paths, whole, strict=True)
    ]
    # One word within a name, as in test_disc.npy, says little. It says more beside train_a.npy,
    # and as the mark that tells maps_test.npy from maps.npy.
    stems = {"/".join(path) for path in paths}
    endings = (re.fullmatch("(.*?)[^a-z]+([a-z]+)", stem) for stem in stems)
    is_marked = any(each and each[1] in stems and each[2] in _WORDS for each in endings)
    if set(whole) == {None} and len(set(loose) - {None}) < 2 and not is_marked:
        return None
    if None in loose:
        raise InputError(
            f"Other maps are named by their split, but {names[loose.index(None)]} is not. "
            f"Move it into a folder called {', '.join(SPLITS[:2])} or {SPLITS[2]}."
        )
    return [split for split in loose if split is not None]


def _innermost(parts: Iterable[Sequence[str]]) -> int | None:
    """The split of the last part whose words name just one: train_test/ names none."""
    named = ({_WORDS[word] for word in words if word in _WORDS} for words in parts)
    return [None, *(splits.pop() for splits in named if len(splits) == 1)][-1]


def dealt_splits(groups: NDArray[Any], recipe: MapsRecipe) -> NDArray[np.int8]:
    """Each map's index into `SPLITS`, dealing whole groups at random in the recipe's shares."""
    distinct, group_of = np.unique(groups, return_inverse=True)
    fractions = (recipe.validation_fraction, recipe.test_fraction)
    validation, test = (max(each > 0, round(each * len(distinct))) for each in fractions)
    train = len(distinct) - validation - test
    if train < 0 and sum(fractions) == 1 and test > 1:
        test, train = test - 1, 0  # Both shares were rounded up.
    if train < (sum(fractions) < 1):
        raise InputError(f"{len(distinct)} distinct map(s) are too few for the recipe's splits.")
    numbers = np.repeat(np.arange(len(SPLITS), dtype=np.int8), (train, validation, test))
    return seeded_rng(recipe.seed, "maps").permutation(numbers)[group_of]


def first_straddler(groups: NDArray[Any], splits: NDArray[np.int8]) -> tuple[int, int] | None:
    """Two maps of one group that lie in different splits."""
    _, first, group_of = np.unique(groups, return_index=True, return_inverse=True)
    strays = np.flatnonzero(splits != splits[first[group_of]])
    return (int(first[group_of[strays[0]]]), int(strays[0])) if strays.size else None
