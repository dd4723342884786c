"""A B-mode dataset with every decision made, and no map computed yet."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...schemas.bmode import BmodeRecipe
from ...schemas.bmode_columns import bmode_columns
from ...schemas.bmode_details import BmodeDetails
from ...schemas.columns import Column
from ...schemas.errors import InputError
from ..exclusions import Exclusions
from ..plan import Row
from ..previous import Previous
from ..splits.scan_groups import Grouping
from ..world import World
from .audit import Audit, read_audit
from .collection import Collection, read_collection
from .earlier import Earlier
from .frames import Redaction
from .omissions import Omission
from .options import Options
from .placing import find_copies, place
from .roster import ScanRoster, draw_up_roster
from .scans import Scan
from .values import row_values

_OWN_COLUMNS = ("id", "split", "patient", "site", "audit_objection", "audit_annotation")


@dataclass(frozen=True)
class Draft:
    recipe: BmodeRecipe
    options: Options
    collection: Collection
    earlier: Earlier
    like: Previous | None
    roster: ScanRoster
    audit: Audit | None
    grouping: Grouping
    rows: dict[int, Row]
    """The short columns and the `split` of each of the roster's items that gets a row."""

    @property
    def earlier_details(self) -> BmodeDetails | None:
        return _details_of(self.earlier.dataset)

    @property
    def columns(self) -> tuple[Column, ...]:
        """An earlier version's columns stay, whatever the new images bring."""
        wanted = {
            "patient": any(row["patient"] for row in self.rows.values()),
            "site": self.collection.store.has_sites,
            **dict.fromkeys(self.audit.flags if self.audit else (), True),
            "duplicate_in_reference": bool(self.like),
        }
        names = [*self.earlier.columns[1:], *self.recipe.carried_columns]
        names += [name for name, is_wanted in wanted.items() if is_wanted]
        return bmode_columns(self.recipe, self.roster.classes, dict.fromkeys(names))

    @property
    def omissions(self) -> list[Omission]:
        items = self.roster.items
        bridges = [
            Omission(
                items[index].name,
                "would join two folds",
                f"it is linked to both {items[first].name!r} and {items[second].name!r}",
            )
            for index, (first, second) in self.grouping.bridges.items()
        ]
        return sorted([*self.roster.omissions, *bridges])

    def scans_with_rows(self) -> Iterator[tuple[Row, Scan]]:
        for index, row in self.rows.items():
            if scan := self.roster.items[index].scan:
                yield row, scan


def draft_dataset(
    recipe: BmodeRecipe,
    sources: Sequence[Path],
    options: Options,
    previous: Previous | None,
    like: Previous | None,
    exclude: Exclusions,
    world: World,
) -> Draft:
    """From the files to identities, groups and folds. Call on every rank."""
    _check_settings(recipe, options, previous, like)
    earlier, reference = world.on_root(lambda: (Earlier.of(previous), Earlier.of(like)))
    listed = list(dict.fromkeys([*recipe.classes, *recipe.mask_classes.values()]))
    inherited = reference.classes or earlier.classes
    known = reference.classes or [*inherited, *(each for each in listed if each not in inherited)]
    collection = read_collection(
        sources,
        recipe,
        options,
        world,
        known_classes=known,
        is_extension=bool(previous),
        has_sites="site" in earlier.columns,
    )
    if like and not earlier.classes and not any(scan.entry.label for scan in collection.scans):
        known = []  # An external test set of masks alone.
    closed = bool(reference.classes or recipe.classes)
    roster = draw_up_roster(
        collection, earlier, known, exclude, options, world, closed_classes=closed
    )
    table, names = options.audit, [item.name for item in roster.items]
    audit = world.on_root(lambda: read_audit(table, names)) if table else None
    copies = find_copies(roster.items, collection.reader, earlier, reference, world)
    pairs = [*copies.pairs, *(audit.pairs if audit else ())]
    grouping = place(
        roster, pairs, earlier, recipe, keep_splits=options.keep_splits, is_external=bool(like)
    )
    further = {
        "duplicate_in_reference": copies.in_reference.tolist(),
        **(audit.flags if audit else {}),
    }
    texts = (
        [each.name for each in previous.manifest.columns if each.dtype == "string"]
        if previous
        else []
    )
    rows = row_values(
        roster,
        grouping,
        earlier,
        collection.store,
        further,
        [*texts, *recipe.carried_columns],
        is_external=bool(like),
    )
    return Draft(recipe, options, collection, earlier, like, roster, audit, grouping, rows)


def _details_of(dataset: Previous | None) -> BmodeDetails | None:
    details = dataset.manifest.provenance.details if dataset else None
    return details if isinstance(details, BmodeDetails) else None


def _check_settings(
    recipe: BmodeRecipe, options: Options, previous: Previous | None, like: Previous | None
) -> None:
    """What can be refused before any source is read."""
    own = {
        *_OWN_COLUMNS,
        "duplicate_in_reference",
        *(c.name for c in bmode_columns(recipe, ["any"])),
    }
    if taken := sorted(own & recipe.carried_columns.keys()):
        raise InputError(
            f"The column {taken[0]} is sonoset's own. Rename it in the table to carry it."
        )
    if like and options.keep_splits:
        raise InputError("--like makes a test set of all images, so it cannot keep their splits.")
    if not (previous and (details := _details_of(previous))):
        return
    if (details.like and details.like.content_digest) != (like and like.manifest.content_digest):
        advice = "Give --like again, with that dataset" if details.like else "Leave out --like"
        raise InputError(f"{previous.name} must be extended as it was made. {advice}.")
    if details.given_splits == "kept" and not options.keep_splits:
        raise InputError(f"{previous.name} keeps its given splits, so give --keep-splits again.")
    if "names" in details.patient_sources and not options.patient_pattern:
        raise InputError(
            f"{previous.name} took its patients from the file names, so give --patient-pattern "
            "again. A dataset does not store the pattern, which may be private."
        )
    assert isinstance(previous.recipe, BmodeRecipe)
    for site in {origin.site for origin in details.origins}:
        if Redaction.of(recipe, site) != Redaction.of(previous.recipe, site):
            raise InputError(
                f"The rows of {site!r} are kept, so its crop and blank must not change."
            )
