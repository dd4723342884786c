"""A labelled collection, with every file checked."""

from collections import Counter, defaultdict
from collections.abc import Collection as Names
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ...schemas.bmode import FOLDS, BmodeRecipe
from ...schemas.errors import InputError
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
    """An anonymiser may write one ID or name into every header, where others tell people apart."""
    known = [
        set(scan.entry.patients)
        for scan in scans
        if any(each.source == "dicom" for each in scan.entry.patients)
    ]
    stock = {each for each in set.intersection(*known or [set()]) if each.source == "dicom"}
    others = [frozenset(each - stock) for each in known]
    if not (options.no_patients or (all(others) and len(set(others)) >= FOLDS)):
        return list(scans)
    return [
        scan.with_entry(patients=tuple(p for p in scan.entry.patients if p not in stock))
        for scan in scans
    ]
