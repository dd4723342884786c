"""Who the patient of a B-mode image is, from a table, a file's name or a DICOM header."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence

from ..readers.tables import heading_key
from .scan_names import LEADING_ZEROS, telling_words, word_key, words_of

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
AS_ABOVE = frozenset({"", '"', "''", "”", "〃", "^", "ditto", "same", "as above"})
"""What a cell may hold, or a merged cell seems to hold, in place of the value above it."""
PERSON_IN_NAME = r"(?i)(?<![a-z])(?:patient|pat|pt|subject|subj|sub|mrn)[ _-]?(\d+)"
_SIDE_OR_VISIT = re.compile(
    r"(?<=\d)(?:[\s_.-]*(?:[lr]t?|left|right|pre|post|(?:visit|session|ses|v)[\s_.-]*\d+))+$"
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


def patient_key(written: str) -> str | None:
    """One key for all the ways in which an identifier is typed, or None if none is given.

    Joining two patients is safe and parting one is not, so `P-007` and `p7` are one.
    """
    key = _without_accents(written).replace(" ", "")
    if key in NOT_GIVEN:
        return None
    key = re.sub(r"(?<=[^\W\d_])[\W_]+|[\W_]+(?=[^\W\d_])", "", key)
    return LEADING_ZEROS.sub("", key)


def patient_keys(written: str) -> list[str]:
    """Its `patient_key`, and those that join `P7_L` to `P7_R`, and `Doe, Jane` to `Jane Doe`."""
    if not patient_key(written):
        return []
    plain = _without_accents(written)
    other = _SIDE_OR_VISIT.sub("", plain)
    if not re.search(r"\d", plain):
        other = " ".join(sorted(words_of(plain)))
    return list(dict.fromkeys(filter(None, map(patient_key, (plain, other)))))


def _without_accents(written: str) -> str:
    return re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFD", word_key(written)))


def name_patients(match: re.Match[str] | None, classes: Collection[str]) -> list[str]:
    """The keys that a pattern has taken from a name. `IMG` or a class is no patient."""
    written = (match[1] or "") if match else ""
    class_words = {word for label in classes for word in words_of(label) if len(word) > 2}
    return patient_keys(written) if telling_words(written, class_words) else []


def header_patients(patient_id: str, name: str, birth_date: str) -> list[str]:
    """The keys of a DICOM header. What an anonymiser writes into every file names no one.

    A patient may have had two IDs, so her name with her date of birth is a key too.
    """
    ids, names = (
        [key for key in patient_keys(written) if not _PLACEHOLDER.fullmatch(key)]
        for written in (patient_id, name)
    )
    return [*ids, *(key + birth_date for key in names if birth_date or not ids)]


def looks_like_identifier(name: str) -> bool:
    """Whether a folder's name may be a record number or a patient's, and so unfit to publish."""
    number = re.search(r"(?<!\d)(?!(?:19|20)\d\d(?!\d))\d{3,}", name)
    return bool(number or re.search(rf"{PERSON_IN_NAME}|^p[ _-]?\d+$", name))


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
