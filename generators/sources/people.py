"""Comparing the identifiers of people. Joining two people is safe, and parting one is not."""

import re
import unicodedata

BLANK = frozenset({"", "na", "n/a", "nan", "null", "-", "–", "—", "?"})
NOT_GIVEN = BLANK | {"none", "unknown", "notavailable"}
_SIDE_OR_VISIT = re.compile(
    r"(?<=\d)(?:[\s_.-]*(?:[lr]t?|left|right|pre|post|(?:visit|session|ses|v)[\s_.-]*\d+))+$"
)
_PLACEHOLDER = re.compile(r"anon[a-z]*|removed|redacted|(?:no|patient)?(?:id|name)|0|x+")


def word_key(word: str) -> str:
    """The same for words that differ in case, width, invisible characters or a full stop."""
    spaced = " ".join(unicodedata.normalize("NFKC", word).casefold().split())
    return "".join(filter(str.isprintable, spaced)).rstrip(".")


def words_of(text: str) -> list[str]:
    """Its runs of letters and its runs of digits, in lower case."""
    return re.findall(r"[^\W\d_]+|\d+", text.casefold())


def person_keys(written: str) -> list[str]:
    """The keys of an identifier, which are none for one such as `unknown`.

    `P-007`, `p7` and `P7_left` share a key, and so do `Müller, Anna` and `Anna Muller`.
    """
    plain = re.sub(r"[\u0300-\u036f]", "", unicodedata.normalize("NFD", word_key(written)))
    if plain.replace(" ", "") in NOT_GIVEN:
        return []
    has_digits = re.search(r"\d", plain)
    other = _SIDE_OR_VISIT.sub("", plain) if has_digits else " ".join(sorted(words_of(plain)))
    return sorted({_compact(plain), _compact(other)} - {""})


def header_keys(patient_id: str, name: str, birth_date: str) -> list[str]:
    """The keys of a DICOM header. What an anonymiser writes into every file names no one.

    A patient may have had two IDs, so her name with her date of birth is a key too.
    """
    ids, names = (
        [key for key in person_keys(written) if not _PLACEHOLDER.fullmatch(key)]
        for written in (patient_id, name)
    )
    return [*ids, *(key + birth_date for key in names if birth_date or not ids)]


def _compact(text: str) -> str:
    """Without spaces, leading zeros, or punctuation beside a letter."""
    joined = re.sub(r"(?<=[^\W\d_])[\W_]+|[\W_]+(?=[^\W\d_])", "", text.replace(" ", ""))
    return re.sub(r"(?<!\d)0+(?=\d)", "", joined)
