"""Whether a dataset may be public, and what a publisher may state about its sources."""

from collections import Counter
from collections.abc import Sequence

from ...generators.public_collections import COLLECTIONS
from ...schemas import licences as known
from ...schemas.errors import InputError
from ...schemas.licences import allows_derivatives, identify_licence, stated_licence
from ...schemas.manifest import Credit, Manifest, Provenance
from ...schemas.phrases import counted, first_few
from ..dataset import StoredDataset

MAX_LICENCES_SHOWN = 5
STATED = "licence stated by the publisher"
_UNNAMED_SOURCE = Credit(name="The source files")


def with_statements(
    provenance: Provenance, licences: Sequence[str], attribution: str | None
) -> Provenance:
    """The provenance with the publisher's statements added.

    Each of `licences` is `ID` or `SOURCE=ID`. A source's own licence is never replaced.
    """
    credits = list(provenance.credits or (_UNNAMED_SOURCE,))
    for statement in licences:
        # A licence's address can hold "=" too.
        source, separator, _ = statement.partition("://")[0].rpartition("=")
        identifier = _stated_identifier(statement.removeprefix(source + separator))
        index = _named_credit(credits, source.strip())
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


def row_licences(dataset: StoredDataset) -> Counter[str]:
    """How many rows state each licence, as written. Only photos have a licence of their own."""
    if not any(column.name == "licence" for column in dataset.manifest.columns):
        return Counter()
    rows = (row for split in dataset.manifest.splits for row in dataset.rows(split, ["licence"]))
    return Counter(str(row["licence"]) for row in rows if row["licence"])


def check_may_be_public(provenance: Provenance, rows: Counter[str] | None = None) -> None:
    """Refuse unless every source is credited, and its licence is known to allow derivatives.

    The rows' own licences count too, since stored datasets summarise them loosely in the credits.
    """
    credits = provenance.credits or (_UNNAMED_SOURCE,)
    unlicensed = _unlicensed(credits)
    gaps = []
    forbidding = [
        f"{written[:100]!r} ({counted(count, 'row')})"
        for written, count in (rows or Counter()).most_common()
        if not allows_derivatives(identify_licence(written))
    ] or [
        f"{credit.licence!r} (of {credit.name!r})"
        for credit in credits
        if credit not in unlicensed and not allows_derivatives(stated_licence(credit.licence))
    ]
    if forbidding:
        gaps.append(
            "every row is derived from its source, and these licences forbid that or are not "
            f"known to allow it: {first_few(forbidding, MAX_LICENCES_SHOWN)} "
            "(keep it private, or make it again and leave those sources out with --exclude; if a "
            "licence is only spelled unusually, write its identifier there, such as cc-by-4.0)"
        )
    if provenance.unattributed_photos and not provenance.details.stated_attribution:
        gaps.append(
            f"{provenance.unattributed_photos:,} photos have no attribution (generate again with "
            "their metadata beside them or, if one name covers them, give --attribution NAME)"
        )
    if unlicensed:
        option = "--licence ID" if len(unlicensed) == 1 else "--licence SOURCE=ID for each"
        gaps.append(
            f"no licence is stated for {_names(unlicensed)} (if you know that you may publish "
            f"them, give {option}, such as cc-by-4.0 or {known.BY_PERMISSION})"
        )
    if gaps:
        raise InputError(f"This dataset cannot be public: {'; and '.join(gaps)}.")


def check_no_private_images(manifest: Manifest) -> None:
    """Refuse B-mode images from outside the public collections. Only their owner can clear them."""
    if manifest.kind == "bmode" and (count := _private_images(manifest)):
        raise InputError(
            f"This dataset cannot be public yet: {counted(count, 'image')} of a private collection "
            "may have a name burned in. Look at NAME.text-check.png beside its folder, and at the "
            "rows. If no image shows a name or a number of a patient, give --no-burned-in-names."
        )


def _private_images(manifest: Manifest) -> int:
    """Format 1 counted only the public ones."""
    details = manifest.provenance.details.model_dump()
    names = [each.credit.name for each in COLLECTIONS.values()]
    known = sum(
        each["images"] for each in details.get("origins", ()) if each["collection"] in names
    )
    public = known or details.get("busi_images", 0)
    return details.get("private_images", sum(manifest.splits.values()) - public)


def _stated_identifier(written: str) -> str:
    identifier = stated_licence(written)
    if identifier not in (known.OTHER, known.UNKNOWN) or written.strip().lower() == known.OTHER:
        return identifier
    raise InputError(
        f"--licence does not know {written!r}. Give an identifier such as cc-by-4.0 or cc0-1.0, or "
        f"{known.BY_PERMISSION} if the source's owner allows you to publish derivatives."
    )


def _named_credit(credits: list[Credit], source: str) -> int:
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
    return [credit for credit in credits if stated_licence(credit.licence) == known.UNKNOWN]


def _names(credits: Sequence[Credit]) -> str:
    return ", ".join(repr(credit.name) for credit in credits)
