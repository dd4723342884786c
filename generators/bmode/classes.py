"""Each image's class, from its folder or its name, and the checks on a collection's classes."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from ...schemas.errors import InputError
from ..splits.patients import looks_like_identifier
from ..splits.scan_names import (
    IMAGE_FOLDER,
    SPLIT_FOLDER,
    TIMESTAMP,
    describes_image,
    word_key,
    words_of,
)
from .entries import Entry

MAX_CLASSES = 1_000
USUAL_CLASSES = ("benign", "malignant", "normal")
_CLASS_WORD = re.compile(
    r"(non|ab|pre)?(benig|malig|normal|cancer|cyst|tumou?r|lesion|fibro|health|suspic).*|.{3,}omas?"
    r"|mass(es)?|positive|negative|invasive|ductal|lobular|[dl]cis|i[dl]c|in|situ|no[nt]?|simple"
    r"|complex|solid|probably|other|cases|images|breast|[abc]"
)
_NUMBERED_CLASS = re.compile(r"(bi.?rads|class|category|grade|type|stage).?(\d+[abc]?|[a-z]{1,3})")
_MOST_CLASSES_OF_ANY_NAME = 3
_MOST_NUMBERED_CLASSES = 10
_MOST_IMAGES_OF_A_PATIENT = 10


def classes_by_pattern(names: Iterable[str], pattern: re.Pattern[str]) -> dict[str, str]:
    """The pattern's first group, for the names in which it is found."""
    return {name: match[1] for name in names if (match := pattern.search(name)) and match[1]}


def classes_by_layout(
    names: Sequence[str], known: Collection[str], *, folders_are_explained: bool = False
) -> dict[str, str]:
    """The classes that the folders or names of one source give. Empty if they give none.

    Args:
        names: The images' names within the source.
        known: Classes that the recipe or another dataset lists.
        folders_are_explained: Whether the user has said what else the folders may stand for.
    """
    known = {word_key(label) for label in known}
    folders, odd_pair = _side_by_side(names)
    labels = {word_key(label) for label in folders.values()}
    if folders and not odd_pair and (labels <= known or _pass_for_classes(labels)):
        return folders
    words = {name: _class_words(name, known or USUAL_CLASSES) for name in names}
    if all(len(found) == 1 for found in words.values()):
        return {name: found.pop() for name, found in words.items()}
    if folders_are_explained or not (odd_pair or len(labels) > 1) or all(map(_is_view, labels)):
        return {}
    if odd_pair:
        raise InputError(
            f"The folders of {odd_pair[0]!r} and {odd_pair[1]!r} do not lie side by side, so it is "
            "unclear which folder is the class. Give one folder for each class, --class-pattern "
            "REGEX or --labels TABLE."
        )
    first, second = sorted(set(folders.values()))[:2]
    raise InputError(
        f"The {len(labels):,} folders such as {first!r} and {second!r} may be classes or patients, "
        "and the names of classes are published. If they are classes, list them in the recipe's "
        "`classes`. Otherwise give --labels TABLE, or --patient-pattern '([^/]+)/[^/]+$'."
    )


def _side_by_side(names: Sequence[str]) -> tuple[dict[str, str], tuple[str, str] | None]:
    """Each image's innermost folder, and two images whose folders have different parents.

    Images beside or above the commonest parent's folders, such as a cover picture, have none.
    """
    places = {
        name: tuple(
            part
            for part in name.split("/")[:-1]
            if not (IMAGE_FOLDER.fullmatch(part) or SPLIT_FOLDER.fullmatch(part))
        )
        for name in names
    }
    parents = Counter(place[:-1] for place in places.values() if place)
    parent = parents.most_common(1)[0][0] if parents else ()
    folders = {name: place[-1] for name, place in places.items() if place and place[:-1] == parent}
    for name, place in places.items():
        if name not in folders and place != parent[: len(place)]:
            return folders, (name, next(iter(folders)))
    return folders, None


def _pass_for_classes(labels: Collection[str]) -> bool:
    """A folder for each patient looks like a folder for each class, but for the names."""
    if len(labels) < 2 or any(map(looks_like_identifier, labels)) or all(map(_is_view, labels)):
        return False
    return len(_unfamiliar(labels)) <= _MOST_CLASSES_OF_ANY_NAME


def _is_view(folder: str) -> bool:
    """Whether it holds one side, visit, day or batch, and so no class."""
    return bool(TIMESTAMP.fullmatch(folder)) or (
        len(folder) > 1 and describes_image(folder) and not _NUMBERED_CLASS.fullmatch(folder)
    )


def _unfamiliar(labels: Collection[str]) -> list[str]:
    """Those that hold more than the words of a diagnosis, as `Smith_benign` does."""
    if len(labels) <= _MOST_NUMBERED_CLASSES and all(len(label) <= 2 for label in labels):
        return []
    return [
        label
        for label in labels
        if not _NUMBERED_CLASS.fullmatch(word_key(label))
        # A leading number, as in 0_benign, fixes the order of a few classes.
        and not all(map(_CLASS_WORD.fullmatch, words_of(re.sub(r"^\d[\W_]+(?=\w)", "", label))))
    ]


def _class_words(name: str, classes: Collection[str]) -> set[str]:
    """The classes that the innermost such part of the path names."""
    for part in reversed(word_key(name).split("/")):
        found = {
            label
            for label in classes
            if re.search(rf"(?<![a-z])(?<!non[ _-])(?<!not[ _-]){re.escape(label)}(?![a-z])", part)
        }
        if found:
            return found
    return set()


def class_spellings(labels: Iterable[str], known: Iterable[str] = ()) -> dict[str, str]:
    """For each label as written, the known or else the commonest spelling of its class."""
    counts = Counter(labels)
    usual = {word_key(label): label for label in known}
    for label in sorted(sorted(counts, reverse=True), key=lambda label: -counts[label]):
        usual.setdefault(word_key(label), label)
    return {label: usual[word_key(label)] for label in counts}


def ordered_classes(entries: Sequence[Entry], known: Sequence[str], *, closed: bool) -> list[str]:
    """The `known` classes and then the new ones, which a `closed` list does not allow."""
    counts = Counter(entry.label for entry in entries if entry.label is not None)
    new = sorted(counts.keys() - set(known), key=_class_order)
    if len(new) > MAX_CLASSES:
        raise InputError(f"The collection has more than {MAX_CLASSES:,} classes.")
    first = {entry.label: entry.line or repr(entry.name) for entry in reversed(entries)}
    if new and closed:
        raise InputError(
            f"{first[new[0]]}: the class {new[0]!r} is none of {', '.join(map(repr, known))}. "
            "Correct it, or leave its images out with --exclude."
        )
    if single := [label for label in new if counts[label] == 1]:
        places = "; ".join(f"{first[label]}: {label!r}" for label in single[:10])
        raise InputError(
            f"A class of one image is most likely a typing mistake. {places}. Correct it or, "
            "if it is meant, list all classes in the recipe's `classes`."
        )
    rare = [each for each in _unfamiliar(new) if counts[each] <= _MOST_IMAGES_OF_A_PATIENT]
    if len(rare) > _MOST_CLASSES_OF_ANY_NAME and not all(map(str.isdecimal, rare)):
        raise InputError(
            f"{first[rare[0]]}: {len(rare):,} classes such as {rare[0]!r} have few images each, "
            "as free text or patients would, and the names of classes are published. If they are "
            "classes, list them in the recipe's `classes`."
        )
    return [*known, *new]


def _class_order(label: str) -> tuple[int, str]:
    """Classes 0, 1, 2, … 10 keep their numbers as their indices."""
    return (len(label), label) if label.isdecimal() else (2**31, label.casefold())
