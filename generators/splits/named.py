"""The splits that the names of a user's folders and files give."""

import re
from collections.abc import Iterable, Sequence

from ...schemas.errors import InputError
from ...schemas.recipe import SPLITS

_WORDS = {
    word + ending: number
    for number, words in enumerate(("train training", "validation valid val", "test testing"))
    for word in words.split()
    for ending in ("", "set", "data")
}


def named_splits(names: Sequence[str], *, required: bool = False) -> list[int] | None:
    """Each file's index into `SPLITS`, if folders or file names give them."""
    paths = [re.sub(r"\.[a-z0-9]+(\.gz)?$", "", name.lower()).split("/") for name in names]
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
    if set(whole) <= {None} and len(set(loose) - {None}) < 2 and not (is_marked or required):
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
