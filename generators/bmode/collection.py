"""A labelled collection, with every file checked."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Collection as Names
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...schemas.bmode import BmodeRecipe
from ...schemas.errors import InputError
from ..splits.patients import repeating_key
from ..world import World
from .masks import BLACK, color_text, is_among
from .omissions import Omission
from .options import Options
from .scans import Scan, ScanReader
from .store import Store
from .survey import MAX_IMAGES, UNPAIRED_MASK, survey_sources

_TWO_TONE = "two-tone, as a mask is"
_JPEG_ERROR = 3
"""How far, in grey levels, compression may move a flat colour."""


@dataclass(frozen=True)
class Collection:
    reader: ScanReader
    scans: Sequence[Scan]
    omissions: Sequence[Omission]
    tables: Sequence[str]
    """The names of the label tables that were used."""

    @property
    def store(self) -> Store:
        return self.reader.store


def read_collection(
    sources: Sequence[Path],
    recipe: BmodeRecipe,
    options: Options,
    world: World,
    *,
    known_classes: Names[str] = (),
    is_extension: bool = False,
    has_sites: bool = False,
) -> Collection:
    """List the sources, and look at every image once. Unusable files become omissions."""
    survey = world.on_root(
        lambda: survey_sources(
            Store.of(*sources, has_sites=has_sites), recipe, options, known_classes, is_extension
        )
    )
    reader = ScanReader(survey.store, recipe)
    scans, omissions = [], list(survey.omissions)
    for found in world.map(reader.inspect, survey.entries, "Checking images"):
        if isinstance(found, Omission):
            omissions.append(found)
        elif found[0].is_two_tone and not found[0].entry.line:
            omissions.append(Omission(found[0].name, _TWO_TONE))
        else:
            scans += found
    if len(scans) > MAX_IMAGES:
        raise InputError(f"The clips give {len(scans):,} frames; the limit is {MAX_IMAGES:,}.")
    _check_lesion_colors(scans, recipe)
    filled = {each.name: each for each in _filled_masks(scans)}
    scans = [scan for scan in scans if scan.entry.name not in filled]
    omissions = [*_with_lost_masks(omissions, scans, survey.store), *filled.values()]
    return Collection(
        reader, _without_stock_patient(scans, options), sorted(omissions), survey.tables
    )


def refuse_patients_in_names(scans: Sequence[Scan], store: Store) -> None:
    """Stop if the names of images with no known patient repeat a key, and propose a pattern."""
    cases: dict[str, dict[str, str | None]] = defaultdict(dict)
    for entry in (scan.entry for scan in scans):
        if all(patient.is_case for patient in entry.patients):
            case = entry.patients[0].key if entry.patients else None
            cases[store.site_of(entry.name)][store.within_site(entry.name)] = case
    classes = {scan.entry.label or "" for scan in scans}
    for site, names in cases.items():
        if found := repeating_key(names, classes):
            first, second = found.example
            raise InputError(
                f"The names in {store.sites[site]} repeat {found.keys:,} keys, as the names of "
                f"patients would: {first!r} and {second!r} share one. If the keys are patients, "
                f"give --patient-pattern {shlex.quote(found.pattern)} to keep each in one fold. "
                "If the names hold no patient, give --no-patients."
            )


def _check_lesion_colors(scans: Sequence[Scan], recipe: BmodeRecipe) -> None:
    fills = [has_lesion for scan in scans for _, has_lesion in scan.mask_fills]
    if recipe.lesion_colors and fills and not any(fills):
        raise InputError("No mask holds any of the recipe's lesion_colors, so all would be blank.")


def _filled_masks(scans: Sequence[Scan]) -> Iterator[Omission]:
    """A mask of one colour is blank if that is black, or the background of other masks."""
    backgrounds = {BLACK} | {color for scan in scans for color, drawn in scan.mask_fills if drawn}
    for scan in scans:
        for color, _ in scan.mask_fills:
            if not is_among(color, backgrounds, _JPEG_ERROR):
                problem = f"its mask is {color_text(color)} all over, which may be lesion or blank"
                remedy = "Say which colours mark a lesion, in the recipe's lesion_colors."
                yield Omission(scan.entry.name, "unclear mask", problem, remedy)


def _with_lost_masks(
    omissions: Sequence[Omission], scans: Sequence[Scan], store: Store
) -> Iterator[Omission]:
    """A mask without an image, beside an image without a mask, would leave that one blank."""
    bare, masked = defaultdict(list), set()
    for entry in (scan.entry for scan in scans):
        if entry.masks or entry.outlines:
            masked.add(store.site_of(entry.name))
        else:
            bare[store.site_of(entry.name)].append(entry.name)
    lost = {each for each in omissions if each.reason in (UNPAIRED_MASK, _TWO_TONE)}
    counts = Counter(store.site_of(each.name) for each in lost)
    remedy = "Name each mask after its image, as x_mask.png, or in a table's `mask` column."
    for each in omissions:
        site = store.site_of(each.name)
        if each not in lost or site not in bare:
            yield each
        elif site not in masked and 2 * counts[site] >= len(bare[site]):
            raise InputError(
                f"{store.sites[site]} holds masks such as {each.name!r}, and none belongs to an "
                f"image such as {bare[site][0]!r}. {remedy}"
            )
        elif site not in masked and each.reason == _TWO_TONE:
            yield each  # A few such pictures, in a source without masks, are logos or diagrams.
        else:
            problem = f"it is a mask of no image, while {bare[site][0]!r} has no mask"
            yield each._replace(problem=problem, remedy=remedy)


def _without_stock_patient(scans: Sequence[Scan], options: Options) -> list[Scan]:
    """An anonymiser may write one identifier into every header. The user then knows better."""
    stock = {each for scan in scans for each in scan.entry.patients if each.source == "dicom"}
    entries = [scan.entry for scan in scans if stock.intersection(scan.entry.patients)]
    is_overruled = options.no_patients or all(len(entry.patients) > 1 for entry in entries)
    if len(stock) != 1 or not is_overruled:
        return list(scans)
    return [
        scan._replace(
            entry=scan.entry._replace(
                patients=tuple(p for p in scan.entry.patients if p not in stock)
            )
        )
        for scan in scans
    ]
