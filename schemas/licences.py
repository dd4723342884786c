"""Licences: recognising one as it is written, what it allows, and its name on the Hub.

A licence is held as a lower-case identifier, such as `cc-by-sa-2.0`.
"""

import re
from collections.abc import Iterable

OTHER = "other"
"""Terms that were stated, and that sonoset does not recognise."""
UNKNOWN = "unknown"
BY_PERMISSION = "by-permission"
"""The publisher's statement that the source's owner allows derivatives to be published."""
PUBLIC_DOMAIN = "public-domain"

_OPEN_LICENCES = (
    *("cc0-1.0", "pddl", "odc-by", "odbl", "etalab-2.0", "unlicense", "gfdl"),
    *("cdla-permissive-1.0", "cdla-permissive-2.0", "cdla-sharing-1.0"),
    *("mit", "isc", "apache-2.0", "afl-3.0", "mpl-2.0", "bsd", "bsd-2-clause", "bsd-3-clause"),
    *("gpl", "gpl-2.0", "gpl-3.0", "lgpl", "lgpl-2.1", "lgpl-3.0", "agpl-3.0"),
    *("artistic-2.0", "bsd-3-clause-clear", "bsl-1.0", "ecl-2.0", "epl-1.0", "epl-2.0"),
    *("eupl-1.1", "lgpl-lr", "ms-pl", "ncsa", "osl-3.0", "postgresql", "wtfpl", "zlib"),
)
_UNCLEAR_LICENCES = ("cc", "c-uda", "openrail", "openrail++")
"""On the Hub's list, but a family of licences, or one that limits what the data may be used for."""
_CREATIVE_COMMONS_ON_HUB = {
    "by": ("2.0", "2.5", "3.0", "4.0"),
    "by-sa": ("3.0", "4.0"),
    "by-nc": ("2.0", "3.0", "4.0"),
    "by-nc-sa": ("2.0", "3.0", "4.0"),
    "by-nd": ("4.0",),
    "by-nc-nd": ("3.0", "4.0"),
}
HUB_LICENCES = frozenset({OTHER, UNKNOWN, *_OPEN_LICENCES, *_UNCLEAR_LICENCES}) | {
    f"cc-{terms}-{version}"
    for terms, versions in _CREATIVE_COMMONS_ON_HUB.items()
    for version in versions
}
"""The identifiers on the Hub's list that apply to data. The Hub rejects a card with any that is
not on its list."""

# These match the whole text, in lower case and with "-" for each run of punctuation. Text that
# only contains a licence's name may go on to restrict it.
_SITE = r"(?:https?-)?(?:www-)?creativecommons-org"
_PAGE = r"(?:-(?:deed|legalcode)(?:-[a-z]{2,4}){0,2})?(?:-ref-chooser-v1)?"
_CREATIVE_COMMONS = re.compile(
    rf"(?:{_SITE}-licenses|cc)-(?P<terms>by(?:-nc)?(?:-sa|-nd)?)"
    r"(?:-?v?(?P<version>[1-4]-0|2-[15]))?"
    # Only the versions before 4.0 were adapted to countries.
    r"(?:-(?:international|generic|unported)"
    r"|(?<=[1-3]-\d)-(?P<country>igo|(?!nd|nc|sa)[a-z]{2}))?"
    rf"{_PAGE}"
)
_ZERO = re.compile(
    rf"(?:{_SITE}-publicdomain-zero|cc-?0|cc-zero)(?:-v?1-0)?(?:-universal)?"
    rf"(?:-public-domain(?:-dedication)?)?{_PAGE}"
)
_PUBLIC_DOMAIN = re.compile(
    rf"public-domain(?:-mark)?(?:-1-0)?|{_SITE}-publicdomain-mark-1-0{_PAGE}"
)
_ABBREVIATIONS = {
    r"^(?:licen[cs]ed-under-)?(?:the-|a-)?": "",
    r"^creative-commons|^cc(?=by)|^(?=attribution-.*\d)": "cc-",
    r"attribution": "by",
    r"non-?commercial": "nc",
    r"share-?alike": "sa",
    r"no-?deriv(?:s|atives?)(?:-works)?": "nd",
    r"(?:-public)?-licen[cs]e(?:-version)?(?=$|-v?\d)": "",
    r"^([al]?gpl)-?v?([23])(?:-0)?(?:-only|-or-later)?$": r"\1-\2-0",
    r"^(odc-by|odbl|pddl)-v?1-0$": r"\1",
    r"--": "-",
}
_TWO_NAMES = re.compile(r"([^()]+)\(([^()]+)\)[.\s]*")


def identify_licence(written: str) -> str:
    """The identifier of a licence's address or name, such as "CC BY 4.0", or else `other`.

    Download pages often add a second name in brackets. Both must then name the same licence.
    """
    if names := _TWO_NAMES.fullmatch(written):
        first, second = map(identify_licence, names.groups())
        if first == second:
            return first
    words = _words(written)
    for pattern, short in _ABBREVIATIONS.items():
        words = re.sub(pattern, short, words)
    if match := _CREATIVE_COMMONS.fullmatch(words):
        version = (match["version"] or "").replace("-", ".")
        return "-".join(filter(None, ("cc", match["terms"], version, match["country"])))
    if _ZERO.fullmatch(words):
        return "cc0-1.0"
    if _PUBLIC_DOMAIN.fullmatch(words):
        return PUBLIC_DOMAIN
    return next((each for each in _OPEN_LICENCES if _words(each) == words), OTHER)


def stated_licence(written: str | None) -> str:
    """The identifier of a licence that the user states, in a recipe or with `--licence`.

    Beyond what `identify_licence` knows, the user may give any identifier of the Hub's, or
    `by-permission`. No licence is `unknown`.
    """
    identifier = (written or "").strip().lower() or UNKNOWN
    is_listed = identifier in HUB_LICENCES or identifier == BY_PERMISSION
    return identifier if is_listed else identify_licence(identifier)


def allows_derivatives(identifier: str | None) -> bool:
    """Whether the licence is known to allow publishing works that are derived from the source."""
    if match := _CREATIVE_COMMONS.fullmatch(_words(identifier or "")):
        return not match["terms"].endswith("-nd")
    return identifier in (*_OPEN_LICENCES, PUBLIC_DOMAIN, BY_PERMISSION)


def hub_licence_field(licences: Iterable[str | None]) -> str | list[str]:
    """The value of `license` in a card's header, for sources with these licences.

    A licence that the Hub does not list becomes `other`, and a missing one becomes `unknown`.
    """
    stated = set(map(stated_licence, licences)) or {UNKNOWN}
    valid = sorted({each if each in HUB_LICENCES else OTHER for each in stated})
    return valid if len(valid) > 1 else valid[0]


def _words(text: str) -> str:
    return re.sub(r"[\W_]+", "-", text.lower()).strip("-")
