"""The search for a patient that the names of B-mode files may hide.

A key that repeats in the names may be a patient, or may be a ward or a device. The files cannot
tell, so the run stops to ask, and proposes the pattern that is found here.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from ...schemas.bmode import FOLDS
from .patients import MIN_KEYS, PERSON_IN_NAME, patient_key
from .scan_names import (
    PROPERTY,
    TIMESTAMP,
    VIEW_WORDS,
    describes_image,
    original_name,
    telling_words,
    words_of,
)

_HASH = r"(?i)([0-9a-f]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"
_RECORD_NUMBER = re.compile(r"[1-9]\d{4}")
_MOST_FIELDS = 16
_MOST_IDENTIFIERS_PER_PATIENT = 3


class NamedImage(NamedTuple):
    site: str
    name: str
    """Within its source."""
    identity: object = None
    """Shared by the images that are known to be of one patient or case."""
    is_stated: bool = False
    """Whether the user has said who its patient is, in a table or with a pattern."""


class RepeatingKey(NamedTuple):
    pattern: str
    """A regular expression whose first group is the key."""
    keys: list[str]
    """Its distinct values, as they are written."""
    example: tuple[NamedImage, NamedImage]
    """Two images that share a value."""


def repeating_key(images: Iterable[NamedImage], classes: Collection[str]) -> RepeatingKey | None:
    """A part of the names that images share, although they are not known to be of one patient.

    Args:
        images: Those of all sources.
        classes: The class names, which repeat and are not people.
    """
    # The copies of one scan count once.
    originals = {(each.site, original_name(each.name)): each for each in images}
    class_words = {word for label in classes for word in words_of(label)}
    known = [each.identity for each in originals.values() if each.identity is not None]
    # Identifiers that never repeat may be those of images, and then count no patients.
    patients = len(set(known)) if len(set(known)) < len(known) else 0
    few_keys = None
    for pattern in _candidate_patterns([name for _, name in originals]):
        matches = dict(_keys_in(originals, pattern, class_words))
        keys: dict[str, dict[str | None, str]] = defaultdict(dict)
        for image, match in matches.items():
            keys[image.site].setdefault(patient_key(match[1]), match[1])
        for sharing in _sharing_a_key(matches, class_words, pattern == PERSON_IN_NAME):
            found = RepeatingKey(
                pattern, sorted(keys[sharing[0].site].values()), (sharing[0], sharing[1])
            )
            count = len(found.keys)
            # As many keys as there are classes, and too few for five folds, abbreviate the classes.
            is_class = count == len(classes) < FOLDS
            # Far fewer keys than the headers or a table's cases have patients are batches of them.
            is_batch = (
                patients
                and (count < FOLDS or count * _MOST_IDENTIFIERS_PER_PATIENT < patients)
                and all(each.identity is not None for each in sharing)
            )
            if pattern == PERSON_IN_NAME or (count >= FOLDS and not is_batch):
                return found
            if count >= MIN_KEYS and not (is_class or is_batch):
                few_keys = few_keys or found
    return few_keys


def _candidate_patterns(names: Collection[str]) -> Iterator[str]:
    """From the surest and the coarsest: a labelled number, each folder, each field of the name."""
    folders = max((name.count("/") for name in names), default=0)
    fields = max((len(re.split("[_ .-]+", name.split("/")[-1])) for name in names), default=0)
    yield PERSON_IN_NAME
    for depth in range(min(folders, _MOST_FIELDS)):
        # A folder's first field is coarser than its whole name, which may add a visit or a side.
        for folder in ("([^/_ .-]+)[^/]*", "[^/_ .-]+[_ .-]+([^/_ .-]+)[^/]*", "([^/]+)"):
            yield f"^{_repeated('[^/]+/', depth)}{folder}/"
    yield r"(?i)(?:^|/)(?:l|r|left|right)(\d+)[^/]*$"
    for field in range(min(fields, _MOST_FIELDS)):
        yield rf"(?:^|/){_repeated('[^/_ .-]+[_ .-]+', field)}([^/_ .-]+)[^/]*$"
    yield _HASH
    yield r"(?:^|/)([^/\d]*\d+)[^/]*$"
    yield r"(?:^|/)([^\W\d_]{2,})\d[^/]*$"


def _repeated(pattern: str, times: int) -> str:
    return pattern * times if times < 2 else f"(?:{pattern}){{{times}}}"


def _keys_in(
    originals: Mapping[tuple[str, str], NamedImage], pattern: str, class_words: Collection[str]
) -> Iterator[tuple[NamedImage, re.Match[str]]]:
    """Where the pattern takes what may be a patient: no time, no view, and no part of a hash."""
    regex = re.compile(pattern)
    for (_, name), image in originals.items():
        if not (match := regex.search(name)):
            continue
        start, end = match.span(1)
        if not (
            any(first < end and start < last for first, last in _spans(name, match.span(1)))
            or describes_image(match[1], class_words)
        ):
            yield image, match


def _spans(name: str, key: tuple[int, int]) -> Iterator[tuple[int, int]]:
    """The stretches of a name that a patient's key does not overlap. A whole hash may be one."""
    for regex in (TIMESTAMP, PROPERTY):
        yield from (each.span() for each in regex.finditer(name))
    for each in re.finditer(_HASH, name):
        if each.start() < key[0] or key[1] < each.end():
            yield each.span()


def _sharing_a_key(
    matches: Mapping[NamedImage, re.Match[str]], class_words: Collection[str], is_labelled: bool
) -> Iterator[list[NamedImage]]:
    """The sets of images that one key would join, and that nothing else joins."""
    # The numbers after a date are a counter if every date has a 0 or a 1.
    lowest: dict[str, int] = {}
    for match in matches.values():
        before, number = match.string[: match.start(1)], re.search(r"\d{1,9}", match[1])
        if number and (time := TIMESTAMP.search(before)):
            lowest[time[0]] = min(int(number[0]), lowest.get(time[0], 2))
    restarts_in_time = all(number < 2 for number in lowest.values())

    sharing: dict[object, dict[object, NamedImage]] = defaultdict(dict)
    other_words: dict[object, set[object]] = defaultdict(set)
    for image, match in matches.items():
        key, before = match[1], match.string[: match.start(1)]
        scope: object = None
        rest: object = image
        if re.search(r"\d", key) and not (is_labelled or _RECORD_NUMBER.search(key)):
            # A short number may be a counter, which starts again in each source, class and split.
            times = [each[0] for each in TIMESTAMP.finditer(before) if restarts_in_time]
            scope = (image.site, *times, *_numbering_scope(TIMESTAMP.sub("", before), class_words))
            rest = tuple(telling_words(f"{before}/{match.string[match.end(1) :]}", class_words))
        identity = rest if image.identity is None else image.identity
        sharing[scope, patient_key(key)].setdefault(identity, image)
        other_words[scope, patient_key(key)].add(rest)
    for shared, by_identity in sharing.items():
        images = list(by_identity.values())
        # Names that differ only in their class or split are numbered apart, whoever they show.
        if min(len(images), len(other_words[shared])) > 1 and not all(i.is_stated for i in images):
            yield images


def _numbering_scope(before: str, class_words: Collection[str]) -> list[str]:
    """What a plain counter runs within: `a/x_1` and `b/y_1` share a number, and no patient."""
    *folders, start = before.split("/")
    kept = [folder for folder in folders if VIEW_WORDS.isdisjoint(words_of(folder))]
    letters = [word for word in words_of(start) if word.isalpha() and word not in VIEW_WORDS]
    return telling_words("/".join([*kept, *letters]), class_words)
