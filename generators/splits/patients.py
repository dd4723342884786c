"""Who the patient of a B-mode image is, and the signs that a collection hides one.

A key that repeats in the file names or in a column may be a patient, or may be a date or a device.
The files cannot tell, so the functions here find such a key, and the run stops to ask.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from ...schemas.bmode import FOLDS
from ..readers.tables import heading_key
from .scan_names import IMAGE_FOLDER, SPLIT_FOLDER, original_name, word_key

MIN_KEYS = 3
"""Fewer distinct values than this tell sites or sides apart, and not people."""

_NUMBER_WORDS = ("", "id", "uid", "number", "no", "nr", "num", "code", "identifier", "name")
_PERSON_WORDS = (
    *("patient", "subject", "participant", "person", "pt"),
    *("paciente", "patiente", "patientin", "patienten", "paziente", "pacjent", "пациент", "患者"),
)
PERSON_HEADINGS = (
    *(f"{person} {word}" for person in _PERSON_WORDS for word in _NUMBER_WORDS),
    *("patients", "pid", "pat id", "mrn", "id patient", "id paciente", "medical record number"),
    *("hospital number", "hospital no", "nhs number"),
)
CASE_HEADINGS = tuple(f"case {word}" for word in _NUMBER_WORDS)
"""A case is at most one patient, and a patient may have several."""
NOT_GIVEN = frozenset(
    {"", "na", "n/a", "nan", "null", "-", "–", "—", "?", "none", "unknown", "notavailable"}
)
_PLACEHOLDER = re.compile(r"anon[a-z]*|removed|redacted|(?:no|patient)?(?:id|name)|0|x+")
_IDENTIFYING_HEADING = re.compile(
    r"(patient|subject|participant|person)(?!.*(age|sex|gender)$)"
    r"|^(study|exam|accession|record|lesion|visit|series)?(u?id|number|no)$"
)
_DESCRIBING_HEADING = re.compile(
    r"(^|[^a-z])(age|sex|gender|bi.?rads|acr|class\w*|label|categor\w*|diagnos\w*|\w*patholog\w*"
    r"|histolog\w*|interpretation|verification|grade|stage|(sub)?type|tissue|composition|density"
    r"|signs|symptoms|shape|margins?|echo\w*|posterior|halo|calcifications?|skin|orientation"
    r"|side|laterality|view|quadrant|clock|location|device|scanner|machine|manufacturer|vendor"
    r"|model|probe|transducer|frequency|depth|doppler|marks|combined|resolution|width|height|size"
    r"|pixels?|spacing|area|diameter|bbox|[xy](min|max|\d)?|[wh]|split|set|k?fold|frame|slice"
    r"|site|cent(er|re)|year|score|notes?|comments?)([^a-z]|$)"
)
_VIEW_WORDS = {
    *("l", "r", "lt", "rt", "left", "right", "long", "trans", "rad", "arad", "sag", "cc", "mlo"),
    *("pre", "post", "before", "after", "baseline", "followup", "visit", "session"),
    *("view", "bmode", "doppler"),
}
_PERSON_IN_NAME = r"(?i)(?<![a-z])(?:patient|pat|pt|subject|subj|sub|mrn)[ _-]?(\d+)"
_HASH = re.compile(r"[0-9a-f]{16,}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_MOST_FIELDS = 6


def patient_key(written: str) -> str | None:
    """One key for all the ways in which an identifier is typed, or None if none is given.

    Joining two patients is safe and parting one is not, so `P-007` and `p7` are one.
    """
    key = word_key(written).replace(" ", "")
    if key in NOT_GIVEN:
        return None
    key = re.sub(r"(?<=[^\W\d_])[\W_]+|[\W_]+(?=[^\W\d_])", "", key)
    return re.sub(r"(?<!\d)0+(?=\d)", "", key)


def header_patient(patient_id: str, name: str, birth_date: str) -> str | None:
    """The patient of a DICOM header. What an anonymiser writes into every file names no one."""
    for written, rest in ((patient_id, ""), (name, birth_date)):
        if (key := patient_key(written)) and not _PLACEHOLDER.fullmatch(key):
            return key + rest
    return None


def looks_like_identifier(name: str) -> bool:
    """Whether a folder's name may be a record number or a patient's, and so unfit to publish."""
    number = re.search(r"(?<!\d)(?!(?:19|20)\d\d(?!\d))\d{3,}", name)
    return bool(number or re.search(rf"{_PERSON_IN_NAME}|^p[ _-]?\d+$", name))


def may_identify_patients(heading: str, values: Sequence[str], groups: Sequence[str]) -> bool:
    """Whether a column joins rows that `groups` keeps apart, and is not known to describe them."""
    groups_by_value = defaultdict(set)
    for value, group in zip(values, groups, strict=True):
        if key := patient_key(value):
            groups_by_value[key].add(group)
    if all(len(each) == 1 for each in groups_by_value.values()):
        return False
    if _IDENTIFYING_HEADING.search(heading_key(heading)):
        return True
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold()
    is_measured = any(re.fullmatch(r"-?\d+[.,]0*[1-9]\d*", value) for value in values)
    return len(groups_by_value) >= MIN_KEYS and not (
        is_measured or _DESCRIBING_HEADING.search(words)
    )


class RepeatingKey(NamedTuple):
    pattern: str
    """A regular expression whose first group is the key."""
    keys: int
    """How many distinct values it has."""
    example: tuple[str, str]
    """Two names that share a value."""


def repeating_key(cases: Mapping[str, str | None], classes: Collection[str]) -> RepeatingKey | None:
    """The first part of the names that several images share, as one patient's images would.

    Args:
        cases: By each image's name within its source, the case that a table gives it, if any.
        classes: The class names, which repeat and are not people.
    """
    class_words = {word for label in classes for word in _words(label)}
    # The copies of one scan share a name, and a hash shares its first digits by chance.
    originals = {
        original_name(name): name for name in cases if not _HASH.search(original_name(name))
    }
    for pattern in _candidate_patterns():
        regex = re.compile(pattern)
        keys = set()
        sharing: dict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
        for original, name in originals.items():
            match = regex.search(original)
            if not match or _is_vocabulary(match[1], class_words):
                continue
            key, before, after = match[1], original[: match.start(1)], original[match.end(1) :]
            if pattern == _PERSON_IN_NAME:
                scope, rest = "", original
            else:
                scope = _numbering_scope(before, class_words) if re.search(r"\d", key) else ""
                rest = " ".join(_telling_words(f"{before}/{after}", class_words))
            keys.add(patient_key(key))
            sharing[scope, patient_key(key) or ""].setdefault(cases[name] or f"/{rest}", name)
        shared = [list(names.values()) for names in sharing.values() if len(names) > 1]
        # As many keys as there are classes, and too few for five folds, abbreviate the classes.
        are_many = len(keys) >= MIN_KEYS and not len(keys) == len(classes) < FOLDS
        if shared and (are_many or pattern == _PERSON_IN_NAME):
            return RepeatingKey(pattern, len(keys), (shared[0][0], shared[0][1]))
    return None


def _candidate_patterns() -> Iterator[str]:
    """From the surest and the coarsest: a labelled number, each folder, each field of the name."""
    yield _PERSON_IN_NAME
    for depth in range(_MOST_FIELDS):
        yield rf"^{_repeated('[^/]+/', depth)}([^/]+)/"
    for field in range(_MOST_FIELDS):
        yield rf"(?:^|/){_repeated('[^/_ .-]+[_ .-]+', field)}([^/_ .-]+)[^/]*$"
    yield r"(?:^|/)([^/\d]*\d+)[^/]*$"
    yield r"(?:^|/)([A-Za-z]{2,})\d[^/]*$"


def _repeated(pattern: str, times: int) -> str:
    return pattern * times if times < 2 else f"(?:{pattern}){{{times}}}"


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", text.casefold())


def _telling_words(text: str, class_words: Collection[str]) -> list[str]:
    """Without those of classes, splits and image folders, within which files are numbered anew."""
    return [
        word
        for part in text.split("/")
        if not (SPLIT_FOLDER.fullmatch(part) or set(_words(part)) <= set(class_words))
        for word in _words(part)
        if not (word.isalpha() and word in class_words)
        and not (IMAGE_FOLDER.fullmatch(word) or SPLIT_FOLDER.fullmatch(word))
    ]


def _is_vocabulary(key: str, class_words: Collection[str]) -> bool:
    """Whether the key is a class, a view such as `left` or `visit2`, or a single letter."""
    words = _telling_words(key, class_words)
    letters = {word for word in words if word.isalpha()}
    return (
        not words or (bool(letters) and letters <= _VIEW_WORDS) or (len(key) == 1 and key.isalpha())
    )


def _numbering_scope(before: str, class_words: Collection[str]) -> str:
    """What a plain counter runs within: `a/x_1` and `b/y_1` share a number, and no patient."""
    *folders, start = before.split("/")
    kept = [folder for folder in folders if _VIEW_WORDS.isdisjoint(_words(folder))]
    letters = [word for word in _words(start) if word.isalpha() and word not in _VIEW_WORDS]
    return " ".join(_telling_words("/".join([*kept, *letters]), class_words))
