"""What a publisher states about sources that came without a licence or an author."""

import re
from collections.abc import Sequence

from ...schemas.errors import InputError
from ...schemas.manifest import Credit, Provenance

STATED = "licence stated by the publisher"
_UNNAMED_SOURCE = Credit(name="The source files")
_IDENTIFIER = re.compile(r"[a-z0-9][a-z0-9.+_-]*")


def with_statements(
    provenance: Provenance, licences: Sequence[str], attribution: str | None
) -> Provenance:
    """Each of `licences` is `ID` or `SOURCE=ID`. A source's own licence is never replaced."""
    credits = list(provenance.credits or (_UNNAMED_SOURCE,))
    for statement in licences:
        source, _, identifier = statement.rpartition("=")
        identifier = identifier.strip().lower()
        if not _IDENTIFIER.fullmatch(identifier) or identifier == "unknown":
            raise InputError(
                f"--licence takes one of the Hub's identifiers, such as cc-by-4.0, cc0-1.0 or "
                f"other, and not '{identifier}'."
            )
        index = _meant_credit(credits, source.strip())
        update = {"licence": identifier, "name": f"{credits[index].name} ({STATED})"}
        credits[index] = credits[index].model_copy(update=update)
    if attribution is None:
        return provenance.model_copy(update={"credits": tuple(credits)}) if licences else provenance
    if not provenance.unattributed_photos:
        raise InputError("--attribution is for photos with no known author, and there are none.")
    if not attribution.strip():
        raise InputError("--attribution needs the name of the photos' author.")
    details = provenance.details.model_copy(update={"stated_attribution": attribution.strip()})
    return provenance.model_copy(update={"credits": tuple(credits), "details": details})


def check_may_be_public(provenance: Provenance) -> None:
    unlicensed = _unlicensed(provenance.credits or (_UNNAMED_SOURCE,))
    gaps = []
    if provenance.unattributed_photos and not provenance.details.stated_attribution:
        gaps.append(
            f"{provenance.unattributed_photos:,} photos have no attribution (generate again with "
            "their metadata beside them or, if one name covers them, give --attribution NAME)"
        )
    if unlicensed:
        option = "--licence ID" if len(unlicensed) == 1 else "--licence SOURCE=ID for each"
        gaps.append(
            f"no licence is stated for {_names(unlicensed)} (if you know that you may publish "
            f"them, give {option}, such as cc-by-4.0)"
        )
    if gaps:
        raise InputError(f"This dataset cannot be public: {'; and '.join(gaps)}.")


def _meant_credit(credits: list[Credit], source: str) -> int:
    unlicensed = _unlicensed(credits)
    if not unlicensed:
        raise InputError("--licence is for a source that has none, and every source has one.")
    meant = [credit for credit in unlicensed if source.casefold() in credit.name.casefold()]
    if len(meant) != 1:
        raise InputError(
            f"Write --licence SOURCE=ID, with words from just one of {_names(unlicensed)}."
        )
    return credits.index(meant[0])


def _unlicensed(credits: Sequence[Credit]) -> list[Credit]:
    return [credit for credit in credits if credit.licence in (None, "", "unknown")]


def _names(credits: Sequence[Credit]) -> str:
    return ", ".join(repr(credit.name) for credit in credits)
