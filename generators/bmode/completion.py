"""Filling a B-mode collection's table from its headers and pixels, and proposing what is left."""

import re
from collections.abc import Collection, Sequence

from ...schemas.bmode import FOLDS, BmodeRecipe
from ...schemas.errors import InputError
from ..readers.annotations import Shape
from ..readers.cells import identifier
from ..readers.masks import ASK_FOR_COLORS, BLACK, color_text, is_among
from ..readers.tables import heading_key
from ..scan import proposals
from ..scan.conventions import are_counted
from ..source_kind import SourceKind
from ..sources.groups import group_by
from ..sources.people import header_keys, word_key
from ..sources.table import NO_LESION, UNANNOTATED, UNKNOWN, Source, Status, Table
from .collection import NOT_LISTED
from .scans import DRAWN, scans_among

_CASE_HEADINGS = {"case", "caseid", "casenumber"}
_JPEG_ERROR = 3
"""How far, in grey levels, compression may move a flat colour."""


def complete_cells(table: Table, kind: SourceKind, classes: Collection[str]) -> None:
    """Fill cells from the pixels, and then by convention or proposal, source by source."""
    recipe, options, had_people = kind.recipe, kind.options, "patient" in kind.earlier_columns
    scans = scans_among(table)
    _refuse_filled_masks(scans, recipe)
    for each in scans:
        each.source.state("the colour of its mask", label=each.item.data.mask_class)
        if each.item.public_name:
            cells = each.item.data.collection.cells(each.item.public_name)
            each.source.state("a public collection", **{"person": UNKNOWN} | cells)
    has_classes = bool(classes or any(each.source.label for each in scans)) and not options.like
    for site in group_by(table, lambda each: each.source.file.root).values():
        _propose_pictures(site)
        used = [each for each in scans_among(site) if each.source.use != "no"]
        lines = [each.source for each in used]
        _complete_classes_and_masks(lines, classes, has_classes, recipe.mask_classes.get("#000000"))
        if options.keep_splits:
            proposals.propose_splits(used)
        if new := [each.source for each in used if not each.earlier]:
            private = [each.source for each in used if not each.item.public_name]
            _complete_people(private, options.no_patients, had_people and new == lines)
        for line in (each for each in new if NOT_LISTED in each.why and not each.use):
            line.propose("the given table leaves it out", use="no")


def state_header_people(scans: Table, no_patients: bool) -> None:
    """An anonymiser may write one ID or name into every header, where others tell people apart."""
    keys = {e: header_keys(*e.item.data.header.patient) for e in scans if e.item.data.header}
    named = [frozenset(own) for each, own in keys.items() if own and each.source.use != "no"]
    shared = frozenset.intersection(*named) if named else frozenset()
    others = {own - shared for own in named}
    ignored = shared if no_patients or (all(others) and len(others) >= FOLDS) else ()
    for each, own in keys.items():
        for key in (key for key in own if key not in ignored):
            each.source.state("its DICOM header", person=key)


def _refuse_filled_masks(scans: Table, recipe: BmodeRecipe) -> None:
    """A mask of one colour is blank if that is black, or the background of other masks."""
    masks = [(each, own) for each in scans for own in each.item.data.mask_backgrounds]
    backgrounds = {color for _, (color, has_lesion) in masks if has_lesion}
    if recipe.lesion_colors and masks and not backgrounds:
        raise InputError("No mask holds any of the recipe's lesion_colors, so all would be blank.")
    for each, (color, _) in masks:
        if not is_among(color, [BLACK, *backgrounds], _JPEG_ERROR):
            each.status, each.item.omitted = Status.UNUSABLE, "with an unclear mask"
            each.item.problem = f"its mask is {color_text(color)} all over; {ASK_FOR_COLORS}"


def _propose_pictures(site: Table) -> None:
    """Which of a source's pictures are masks, overlays or spare copies."""
    scans = sorted(scans_among(site), key=lambda each: each.item.data.color_share > 0)
    drawn = [each for each in site if each.item.omitted == DRAWN and not each.source.use]
    shares = {each.source.file.name: each.item.data for each in drawn}
    proposals.propose_masks([each.source for each in scans], shares)
    # BrEaST has masks of other findings beside those of its lesions.
    is_public = bool(scans) and all(each.item.public_name for each in scans)
    for each in drawn:
        if is_public:
            each.source.state("a public collection", use="no")
        else:
            each.source.propose(f"it is {DRAWN}", use="no")
    masked = {proposals.numbers_in(each.source.file.name) for each in scans if each.source.mask}
    labelled = {each.item.digest for each in scans if each.source.label}
    for each in (each for each in scans if not (each.source.use or each.earlier or is_public)):
        line, is_colored = each.source, each.item.data.color_share > 0
        if is_colored and not line.mask and proposals.numbers_in(line.file.name) in masked:
            line.propose("it is in colour, and may be an overlay of another image", use="no")
        elif not line.label and each.item.digest in labelled:
            line.propose("it has no class, and equals an image that has one", use="no")


def _complete_classes_and_masks(
    lines: Sequence[Source], classes: Collection[str], has_classes: bool, blank_class: str | None
) -> None:
    """`blank_class` is the class that the recipe gives to an image without a lesion."""
    has_masks = any(line.mask not in ("", UNANNOTATED) for line in lines)
    if blank_class and any(isinstance(each, Shape) for line in lines for each in line.companions):
        for line in (each for each in lines if each.mask in ("", NO_LESION)):
            line.state("mask_classes", label=blank_class)
    are_needed = has_classes or not has_masks or any(line.label for line in lines)
    proposals.propose_classes(lines, classes, are_needed=are_needed)
    for line in (each for each in lines if not each.mask):
        if not has_masks:
            line.state("its source has no masks", mask=UNANNOTATED)
        elif word_key(line.label) in ("normal", blank_class and word_key(blank_class)):
            line.state("its class", mask=NO_LESION)
        else:
            line.propose("others have masks; write `none` if it has no lesion", mask=UNANNOTATED)


def _complete_people(lines: Sequence[Source], no_patients: bool, had_people: bool) -> None:
    """If other images have people, an image without one is a question."""
    blank, classes = [line for line in lines if not line.person], {line.label for line in lines}
    repeating = [] if no_patients else proposals.repeating_columns(blank)
    are_cases_people = _CASE_HEADINGS.issuperset(map(heading_key, repeating))
    cases = [_case(line) if are_cases_people else "" for line in blank]
    is_counted = not repeating and are_counted(lines, classes)
    has_people = had_people or any(cases) or any(line.identifiers for line in lines)
    for line, case in zip(blank, cases, strict=True):
        if case.isdecimal():
            line.state("its case", person=case)
        elif no_patients:
            line.state("--no-patients", person=UNKNOWN)
        elif case:  # Cases such as 17-1 and 17-2 may be of one person.
            line.propose("the start of its case", person=re.sub(r"(?<=\d)\D.*", "", case))
        elif is_counted and has_people:
            line.propose("other images have one", person=UNKNOWN)
        elif is_counted:
            line.state("the names are one stem and one number", person=UNKNOWN)
    proposals.propose_people(lines, classes)


def _case(line: Source) -> str:
    cells = (cell for key, cell in line.columns.items() if heading_key(key) in _CASE_HEADINGS)
    return identifier(next(cells, ""), line.file.name)
