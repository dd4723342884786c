"""Which of a collection's files are masks, and whose masks they are."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from ..splits.scan_names import GAP, IMAGE_FOLDER, LEADING_ZEROS, without_suffix

_MASK_WORD = re.compile(rf"{GAP}*(?<![a-z])(?:masks?|masken?|masque|m[aá]scara)(?![a-z]){GAP}*")
# These words also occur in the names of images, so they count only beside an image without them,
# and only for a file whose pixels are a mask's.
_DRAWING = r"seg|segm|segmentation|gt|anno|annotation|labels?|roi|contour|outline|msk|m"
_OTHER_REGION = r"other|skin|fat|muscle|gland|shadow|background"
_MASK_ENDING = re.compile(
    rf"{GAP}+(?:{_DRAWING}|tumou?r|lesion|mass|nodule|({_OTHER_REGION})){GAP}?\d*$"
)
_MASK_BEGINNING = re.compile(rf"^(?:{_DRAWING})(?:{GAP}+|(?=\d))")
_IMAGE_SUFFIX = re.compile(r"\.(?:png|jpe?g|bmp|tiff?|dcm)(?![a-z])")
_MASK_FOLDER = re.compile(
    rf"(?:(.*?){GAP}+)??(?:masks?|gt|ground{GAP}?truths?|segmentations?|annotations?|labels?)"
)
_WITH = re.compile(rf"{GAP}(with|and){GAP}")
_IMAGE_WORD = re.compile(rf"{GAP}*(?<![a-z])(?:image|img|us|scan|bmode|_0000)$")
_LEADING_WORD = re.compile(rf"^[a-z]+(?:{GAP}+|(?=\d))")
_MOST_FOLDERS_TO_SAMPLE = 50

_Key = tuple[str, ...]
"""A file's folders and then its stem, without the words that tell a mask from an image."""


class Layout(NamedTuple):
    masks: dict[str, tuple[str, ...]]
    """The lesion masks of each file that is not itself a mask."""
    unpaired: list[str]
    """Masks that belong to no image."""
    other_regions: list[str]
    """Masks such as `x_other1.png`, which mark something besides the lesion."""


def pair_masks(names: Sequence[str], is_drawn: Callable[[str], bool]) -> Layout:
    """Masks are `x_mask.png` or `mask_x.png`, or lie in a folder of masks under the image's name.

    `is_drawn` tells from a file's pixels whether it is a mask, where its name leaves that open.
    """
    keys, masks = _keys(names)
    masks |= _in_drawn_folders([name for name in names if name not in masks], is_drawn)
    image_keys = {keys[name] for name in names if name not in masks}
    uses = Counter(keys[name] for name in names if name not in masks)
    other_regions = []
    for name in names:
        *place, stem = keys[name]
        if name in masks and keys[name] in image_keys:
            continue
        ending = _MASK_ENDING.search(stem)
        shortened = (*place, stem[: ending.start()] if ending else _MASK_BEGINNING.sub("", stem))
        # x.png may also be the mask of x.jpg.
        has_image = uses[shortened] > (shortened == keys[name])
        if (name in masks and ending) or (name not in masks and has_image and is_drawn(name)):
            keys[name] = shortened
            masks.add(name)
            if ending and ending[1]:
                other_regions.append(name)
    images = [name for name in names if name not in masks]
    masks.difference_update(other_regions)
    by_key = defaultdict(list)
    for name in names:
        if name in masks:
            by_key[keys[name]].append(name)
    image_keys = {keys[name] for name in images}
    for mask_key, image_key in _loose_pairs(by_key.keys(), image_keys).items():
        by_key[image_key] += by_key.pop(mask_key)
    return Layout(
        {name: tuple(by_key.get(keys[name], ())) for name in images},
        [name for key, group in by_key.items() if key not in image_keys for name in group],
        other_regions,
    )


def _keys(names: Sequence[str]) -> tuple[dict[str, _Key], set[str]]:
    """Each file's key, and the files whose names say that they are masks."""
    # The folders that hold everything may have any name, and Dataset_BUSI_with_GT holds both kinds.
    shared = len(posixpath.commonprefix([name.split("/")[:-1] for name in names]))
    keys, infixed, masks = {}, {}, set()
    for name in names:
        *folders, stem = without_suffix(name).casefold().split("/")
        place = []
        for folder in folders[shared:]:
            if (match := _MASK_FOLDER.fullmatch(folder)) and not _WITH.search(folder):
                masks.add(name)
                folder = match[1] or "images"
            if not IMAGE_FOLDER.fullmatch(folder):
                place.append(folder)
        before, *after = _MASK_WORD.split(_IMAGE_SUFFIX.sub("", stem), maxsplit=1)
        if after:
            masks.add(name)
        keys[name] = (*place, before or "".join(after))
        if before and after and re.match(_OTHER_REGION, after[0]):
            keys[name] = (*place, f"{before}_{after[0]}")
        elif before and after:
            infixed[name] = [(*place, f"{before}{gap}{after[0]}") for gap in "_- "]
    # In x_mask_1 the number counts the masks of x. In us_mask_7 it is part of the image's name.
    images = {key for name, key in keys.items() if name not in masks}
    for name, others in infixed.items():
        keys[name] = next((key for key in (keys[name], *others) if key in images), keys[name])
    return keys, masks


def _in_drawn_folders(names: Sequence[str], is_drawn: Callable[[str], bool]) -> set[str]:
    """The files of folders such as `roi`, whose name says nothing and whose pixels are masks'."""
    folders = defaultdict(list)
    for name in names:
        folders[posixpath.dirname(name)].append(name)
    if not 1 < len(folders) <= _MOST_FOLDERS_TO_SAMPLE:
        return set()
    drawn = {
        name
        for files in folders.values()
        if all(map(is_drawn, files[:: max(1, len(files) // 3)]))
        for name in files
    }
    return drawn if len(drawn) < len(names) else set()


def _loose_pairs(mask_keys: Iterable[_Key], image_keys: set[_Key]) -> Mapping[_Key, _Key]:
    """For masks whose key is no image's: the one image without a mask that they can belong to.

    That covers one folder of masks for all class folders, `mask_007.png` for `us_7.png`, and a
    bare `mask.png` in the folder of one image.
    """
    mask_keys = list(mask_keys)
    places = {key[:-1] for key in image_keys}
    folders = {folder for place in places for folder in place}
    exact, loose, by_folder = defaultdict(list), defaultdict(list), defaultdict(list)
    for key in sorted(image_keys.difference(mask_keys)):
        exact[key[-1]].append(key)
        stems = (key[-1], _LEADING_WORD.sub("", key[-1]), _IMAGE_WORD.sub("", key[-1]))
        for stem in {LEADING_ZEROS.sub("", each) for each in stems}:
            loose[stem].append(key)
        by_folder[key[:-1]].append(key)
    pairs = {}
    for key in mask_keys:
        if key in image_keys:
            continue
        stem, named = _MASK_BEGINNING.sub("", key[-1]), folders.intersection(key[:-1])
        similar = loose[LEADING_ZEROS.sub("", stem)] if key[-1] else by_folder[key[:-1]]
        for namesakes in (exact[key[-1]], exact[stem], similar):
            if fitting := [each for each in namesakes if named <= set(each[:-1])]:
                if len(fitting) == 1:
                    pairs[key] = fitting[0]
                break
    return pairs
