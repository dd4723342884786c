"""What file and folder names say: which files are masks, whose they are, and each image's class."""

import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from ...schemas.errors import InputError

_GAP = r"[\s_.-]"
_MASK_WORD = re.compile(rf"{_GAP}*(?<![a-z])masks?(?![a-z]){_GAP}*")
# These words also occur in the names of images, so they count only beside an image without them,
# and only for a file whose pixels are a mask's.
_MASK_ENDING = re.compile(
    rf"{_GAP}+(?:seg|segmentation|gt|anno|label|tumou?r|lesion|other){_GAP}?\d*$"
)
_MASK_FOLDER = re.compile(
    rf"(?:(.*?){_GAP}+)??(?:masks?|gt|ground{_GAP}?truths?|segmentations?|annotations?|labels?)"
)
_WITH = re.compile(rf"{_GAP}(with|and){_GAP}")
_IMAGE_FOLDER = re.compile(r"images?|imgs?|originals?", re.IGNORECASE)
_SPLIT_FOLDER = re.compile(
    rf"(train(ing)?|val(id(ation)?)?|test(ing)?)({_GAP}?(set|data))?", re.IGNORECASE
)


class Entry(NamedTuple):
    """One image, with what its folder or its row in a table says of it."""

    name: str
    label: str
    masks: tuple[str, ...] = ()
    patient: str | None = None


Layout = dict[str, tuple[str, ...]]
"""The masks of each file that is not itself a mask."""


def pair_masks(names: Sequence[str], is_drawn: Callable[[str], bool] = lambda _: True) -> Layout:
    """Masks are `x_mask.png`, `x_mask_1.png`, `mask_x.png`, or lie in a folder such as `masks`."""
    # The folders that hold everything may have any name, and Dataset_BUSI_with_GT holds both kinds.
    shared = len(PurePosixPath(posixpath.commonpath(list(map(posixpath.dirname, names)))).parts)
    keys: dict[str, tuple[str, ...]] = {}
    masks = set()
    for name in names:
        path = PurePosixPath(name.casefold())
        place = []
        for folder in path.parent.parts[shared:]:
            if (match := _MASK_FOLDER.fullmatch(folder)) and not _WITH.search(folder):
                masks.add(name)
                folder = match[1] or "images"
            if not _IMAGE_FOLDER.fullmatch(folder):
                place.append(folder)
        before, *after = _MASK_WORD.split(path.stem, maxsplit=1)
        if after:
            masks.add(name)
        keys[name] = (*place, before or "".join(after))
    image_keys = {keys[name] for name in names if name not in masks}
    namesakes = defaultdict(list)
    for key in image_keys:
        for depth in range(len(key) - 1):
            namesakes[(*key[:depth], key[-1])].append(key)
    by_key = defaultdict(list)
    for name in names:
        *place, stem = keys[name]
        shortened = (*place, _MASK_ENDING.sub("", stem))
        if shortened != keys[name] and shortened in image_keys and is_drawn(name):
            by_key[shortened].append(name)
            masks.add(name)
        elif name in masks:
            # One folder of masks may serve all class folders, where only one image has that name.
            below = [] if keys[name] in image_keys else namesakes[keys[name]]
            by_key[below[0] if len(below) == 1 else keys[name]].append(name)
    return {name: tuple(by_key.get(keys[name], ())) for name in names if name not in masks}


def entries_from_folders(layout: Layout) -> list[Entry]:
    """The images of the class folders. Those beside or above these folders have no class."""
    places = {
        name: tuple(
            part
            for part in name.split("/")[:-1]
            if not (_IMAGE_FOLDER.fullmatch(part) or _SPLIT_FOLDER.fullmatch(part))
        )
        for name in layout
    }
    parents = Counter(place[:-1] for place in places.values() if place)
    parent = parents.most_common(1)[0][0] if parents else ()
    entries = []
    for name, place in places.items():
        if place and place[:-1] == parent:
            entries.append(Entry(name, place[-1], layout[name]))
        elif place != parent[: len(place)]:
            other = next(name for name, place in places.items() if place and place[:-1] == parent)
            raise InputError(
                f"The folders of {name!r} and {other!r} do not lie side by side, so it is unclear "
                "which folder is the class. Give one folder for each class, or --labels TABLE."
            )
    if len({word_key(entry.label) for entry in entries}) < 2:
        raise InputError(
            "The source does not have two or more class folders with images in them. "
            "Give the folder that holds one folder for each class, or --labels TABLE."
        )
    return entries


def word_key(word: str) -> str:
    """The same for words that differ in case, width, invisible characters or a full stop."""
    spaced = " ".join(unicodedata.normalize("NFKC", word).casefold().split())
    return "".join(filter(str.isprintable, spaced)).rstrip(".")


def class_names(labels: Iterable[str]) -> dict[str, str]:
    """For each label as written, the commonest spelling of those with the same `word_key`."""
    counts = Counter(labels)
    usual: dict[str, str] = {}
    for label in sorted(sorted(counts, reverse=True), key=lambda label: -counts[label]):
        usual.setdefault(word_key(label), label)
    return {label: usual[word_key(label)] for label in counts}
