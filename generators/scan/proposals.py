"""Proposals for the cells that no evidence fills.

A person confirms each one, so these stay short and plain, and are not taught particular layouts.
"""

import itertools
import posixpath
import re
from collections.abc import Collection, Mapping, Sequence

from ..readers.listing import without_suffix
from ..sources.groups import group_by
from ..sources.people import NOT_GIVEN, word_key, words_of
from ..sources.table import UNANNOTATED, UNKNOWN, Source, Table
from .conventions import class_words, named_split, stem_of, unexplained_folders

MIN_PEOPLE = 3
"""Fewer distinct values than this more likely tell sides or sites apart."""
MOST_CLASS_FOLDERS = 4
"""More folders than this more likely hold a person each."""
_DESCRIPTIVE_HEADING = re.compile(
    r"(?i)^(?!.*(?:folder|number|[\W_](?:id|no)\b)).*"
    r"((?<![a-z])age(?![a-z])|bi.?rads|device|histolog|diagnos|size|width|height|resolution|fold)"
)


def people_by_name(lines: Sequence[Source], classes: Collection[str] = ()) -> list[str]:
    """The first part of the names that takes several values, or else their first word.

    A bare number that never repeats is taken for a counter, since grouping is the safer mistake.
    """
    ignored, names = class_words(classes), []
    for line, folders in zip(lines, unexplained_folders(lines, classes), strict=True):
        # With its slash, a folder's number is no bare one.
        words = [f"{word}/" for word in re.findall(r"[^\W_]+", " ".join(folders).casefold())]
        words += words_of(posixpath.basename(stem_of(line.file.name)))
        names.append([word.lstrip("0") or "0" for word in words if word.rstrip("/") not in ignored])
    for least in (MIN_PEOPLE, 2):
        for parts in itertools.zip_longest(*names, fillvalue="other"):
            is_counter = len(set(parts)) == len(parts) and all(map(str.isdecimal, parts))
            if len(set(parts)) >= least and not is_counter:
                return [part.rstrip("/") or "0" for part in parts]
    return [next(filter(str.isalpha, each), "everyone") for each in names]


def repeating_columns(lines: Sequence[Source]) -> list[str]:
    """The headings of the other columns that may hold people, those with most values first."""
    counts = {}
    for heading in dict.fromkeys(heading for line in lines for heading in line.columns):
        cells = [word_key(line.columns.get(heading, "")) for line in lines]
        given = [cell for cell in cells if cell not in NOT_GIVEN]
        if MIN_PEOPLE <= len(set(given)) < len(given) and not _DESCRIPTIVE_HEADING.search(heading):
            counts[heading] = len(set(given))
    return sorted(counts, key=lambda heading: -counts[heading])


def propose_people(lines: Sequence[Source], classes: Collection[str] = ()) -> None:
    """A name like that of a line whose person is known gets that person, if there is only one."""
    found = people_by_name(lines, classes)
    known: dict[str, str] = {}
    for own, line in zip(found, lines, strict=True):
        if line.identifiers:
            known[own] = line.person if known.get(own, line.person) == line.person else UNKNOWN
    headings = repeating_columns(lines) if len(set(found)) < MIN_PEOPLE else []
    for own, line in zip(found, lines, strict=True):
        if not line.person and headings and line.columns.get(headings[0]):
            line.propose(f"the column {headings[0]!r} repeats", person=line.columns[headings[0]])
        elif not line.person:
            line.propose("a part of its name", person=known.get(own, own))


def propose_classes(lines: Sequence[Source], classes: Collection[str], *, are_needed: bool) -> None:
    """From a word of a diagnosis in the name or the table, or else from the folders.

    Unless classes `are_needed`, the lines may be a dataset of masks alone.
    """
    words = [_class_word(line, class_words(classes)) for line in lines]
    folders = [own[-1] if own else "" for own in unexplained_folders(lines, classes)]
    pairs = {(folder, line.person) for folder, line in zip(folders, lines, strict=True)}
    are_people = len(pairs) == len(set(folders)) and all(line.identifiers for line in lines)
    are_classes = 1 < len(set(folders)) <= MOST_CLASS_FOLDERS and not are_people
    for line, word, folder in zip(lines, words, folders, strict=True):
        # A line that says `use = yes` and has no class has answered the question of its folder.
        if line.label or not (are_needed or all(words) or (are_classes and not line.use)):
            continue
        if word:
            line.propose("a word in its name or its table", label=word)
        elif folder and are_classes:
            line.propose("its folder", label=folder)
        else:
            line.propose("write a `label` and `yes`, or list its folder under `classes`", use="no")


def _class_word(line: Source, classes: Collection[str]) -> str:
    text = " ".join(words_of(" ".join([line.file.name, *line.columns.values()])))
    words = re.sub(r"\bno[nt] \w+", "", text).split()
    return next((word for word in words if word in classes), "")


def propose_masks(images: Sequence[Source], marked_shares: Mapping[str, float]) -> None:
    """Give each picture of flat tones to the image with its numbers and the nearest name.

    Of equally near images, the first wins. Of several pictures for one image, the one that marks
    least is taken, since the others may show organs.
    """
    by_numbers = group_by(images, lambda image: numbers_in(image.file.name))
    by_folder = group_by(images, lambda image: posixpath.dirname(image.file.name))
    words = {image.file.name: set(words_of(image.file.name)) for image in images}
    for mask in sorted(marked_shares, key=lambda name: marked_shares[name] or 1):
        beside, own = by_folder[posixpath.dirname(mask)], set(words_of(mask))
        candidates = beside if len(beside) == 1 else by_numbers[numbers_in(mask)]
        image = min(candidates, key=lambda each: len(words[each.file.name] ^ own), default=None)
        if image and image.mask in ("", UNANNOTATED):
            image.propose("a picture of flat tones has a similar name", mask=mask)


def numbers_in(name: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", posixpath.basename(stem_of(name)))))


def propose_splits(table: Table) -> None:
    """From a word in the name, if some files have a split already or the words give several."""
    found = [named_split(words_of(without_suffix(each.source.file.name))) for each in table]
    if any(each.source.split for each in table) or (len(set(found)) > 1 and found.count("") < 2):
        for each, split in zip(table, found, strict=True):
            if not (each.source.split or each.split):
                each.source.propose("other files have a split", split=split or "train")
