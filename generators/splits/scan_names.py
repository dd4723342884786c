"""What the names of B-mode files say about copies and splits, and the words that name no one."""

import re
import unicodedata
from collections.abc import Sequence

from .groups import Pair, pairs_sharing

GAP = r"[\s_.-]"
IMAGE_FOLDER = re.compile(r"images?|imgs?|originals?", re.IGNORECASE)
SPLIT_FOLDER = re.compile(
    rf"(?:(train(?:ing)?)|(val(?:id(?:ation)?)?)|(test(?:ing)?))(?:{GAP}?(?:set|data))?",
    re.IGNORECASE,
)
_ROBOFLOW_ENDING = re.compile(r"(?:_(?:png|jpe?g|bmp|tiff?|webp))?\.rf\.[0-9a-z]{20,}", re.I)
_EDIT = (
    r"aug(?:ment(?:ed|ation)?)?|[hv]?flip(?:ped|lr|ud)?|mirror(?:ed)?|rot(?:ate|ated|ation)?"
    r"|copy|zoom(?:ed)?|crop(?:ped)?|sharpen(?:ed)?|blur(?:red)?|nois[ey]|orig(?:inal)?"
)
_EDIT_MARKS = re.compile(
    rf"(?:{GAP}+(?:{_EDIT})(?:{GAP}*\(?\d{{1,3}}\)?)?)+$|^(?:(?:{_EDIT})\d{{0,3}}{GAP}+)+(?=[a-z])",
    re.IGNORECASE,
)
_SUFFIX = re.compile(r"\.[a-z][a-z0-9]{1,4}$", re.IGNORECASE)


def word_key(word: str) -> str:
    """The same for words that differ in case, width, invisible characters or a full stop."""
    spaced = " ".join(unicodedata.normalize("NFKC", word).casefold().split())
    return "".join(filter(str.isprintable, spaced)).rstrip(".")


def without_suffix(name: str) -> str:
    """DICOM files are often named by numbers with dots between them, and those are no suffix."""
    return _SUFFIX.sub("", name)


def given_split(words: Sequence[str]) -> str | None:
    """The split that the last such word names, as `valid` or `test_set` does."""
    for word in reversed(words):
        if match := SPLIT_FOLDER.fullmatch(word):
            return ("train", "validation", "test")[(match.lastindex or 1) - 1]
    return None


def original_name(name: str) -> str:
    """The name without its suffix, and without the marks that augmenting tools add to a copy."""
    folder, slash, stem = without_suffix(name).rpartition("/")
    stem = _ROBOFLOW_ENDING.sub("", stem)
    return folder + slash + (_EDIT_MARKS.sub("", stem) or stem)


def copies_by_name(names: Sequence[str]) -> list[Pair]:
    """Link `x_aug_1.png` and `x_png.rf.<hash>.jpg` to `x.png`, however the pixels were changed.

    Split folders are looked through, since that is where such copies leak. Two plain names are
    never linked: `train/1.png` and `test/1.png` are numbered apart.
    """

    def key(name: str) -> tuple[str, ...]:
        parts = original_name(name).casefold().split("/")
        return tuple(part for part in parts if not SPLIT_FOLDER.fullmatch(part))

    keys = [key(name) for name in names]
    edited = {
        each
        for each, name in zip(keys, names, strict=True)
        # A stem with no number, such as Roboflow's `image`, is shared by unrelated uploads.
        if original_name(name) != without_suffix(name) and re.search(r"\d", "".join(each[-2:]))
    }
    return pairs_sharing(each if each in edited else None for each in keys)
