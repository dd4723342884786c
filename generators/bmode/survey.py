"""What each source says of its images, in tables, annotation files, folders and names."""

import posixpath
import re
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...schemas.bmode import BmodeRecipe
from ...schemas.errors import InputError
from ..readers.pictures import UnreadableImage
from ..splits.patients import looks_like_identifier, name_patients
from ..splits.scan_names import given_split, word_key
from .classes import USUAL_CLASSES, classes_by_layout, classes_by_pattern
from .entries import Entry, Patient
from .images import is_drawn
from .labels import LabelTable, read_label_table
from .layout import Layout, pair_masks
from .omissions import Omission
from .options import Options
from .outlines import annotated_entries
from .store import Store

MAX_IMAGES = 25_000
UNPAIRED_MASK = "a mask that belongs to no image"
_MOST_SMALL_SITES = 3
_MOST_FILES_OF_A_PATIENT = 100
_SITE_WORD = re.compile(r"site|hospital|clinic|cent(er|re)|cohort|scanner|data", re.IGNORECASE)


@dataclass
class ScanSurvey:
    """Made from the files' names and the tables alone. No image has been checked yet."""

    store: Store
    recipe: BmodeRecipe
    options: Options
    known_classes: Collection[str]
    is_extension: bool
    """The recipe may then describe sites and columns that only the earlier rows have."""
    entries: list[Entry] = field(default_factory=list)
    omissions: list[Omission] = field(default_factory=list)
    tables: list[str] = field(default_factory=list)
    """The names of those that were used."""


def survey_sources(
    store: Store,
    recipe: BmodeRecipe,
    options: Options,
    known_classes: Collection[str],
    is_extension: bool,
) -> ScanSurvey:
    survey = ScanSurvey(store, recipe, options, known_classes, is_extension)
    _check_site_names(survey)
    layouts = {site: _layout(store, site) for site in store.sites}
    listed = _read_given_tables(survey, layouts)
    for site, layout in layouts.items():
        own = [entry for entry in listed if store.site_of(entry.name) == site]
        entries = (
            _with_classes(survey, own, explained=True) if own else _unlisted(survey, site, layout)
        )
        survey.entries += _with_patients_and_splits(survey, entries)
        _omit_the_rest(survey, layout, entries)
    survey.omissions += [Omission(name, "in a format that is not read") for name in store.unread]
    if len(survey.entries) > MAX_IMAGES:
        raise InputError(
            f"The sources hold {len(survey.entries):,} images; the limit is {MAX_IMAGES:,}."
        )
    _check_options_had_effect(survey)
    return survey


def _check_site_names(survey: ScanSurvey) -> None:
    sites = survey.store.sites
    if not survey.is_extension and (unknown := sorted(survey.recipe.sites.keys() - sites.keys())):
        raise InputError(
            f"The recipe has [sites.{unknown[0]}], and the sources are {', '.join(sites)}."
        )
    if len(classes := [site for site in sites if word_key(site) in USUAL_CLASSES]) > 1:
        raise InputError(
            f"The sources {classes[0]!r} and {classes[1]!r} are classes, and would become sites. "
            "Give the folder that holds them."
        )
    if not survey.store.has_sites:
        return
    files = Counter(map(survey.store.site_of, survey.store.images))
    unconfirmed = sorted(sites.keys() - survey.recipe.sites.keys())
    small = [
        site
        for site in unconfirmed
        if files[site] <= _MOST_FILES_OF_A_PATIENT and not _SITE_WORD.search(site)
    ]
    doubtful = small if len(small) > _MOST_SMALL_SITES else []
    if not survey.options.keep_names:
        doubtful += filter(looks_like_identifier, unconfirmed)
    if doubtful:
        raise InputError(
            f"Each source is a site, whose name is published, and {doubtful[0]!r} may be a "
            "patient's folder. Give the folder that holds them all or, if the sources are sites, "
            f'put [sites."{doubtful[0]}"] into the recipe for each.'
        )


def _layout(store: Store, site: str) -> Layout:
    def has_mask_pixels(name: str) -> bool:
        try:
            return is_drawn(store.read(name))
        except UnreadableImage:
            return False  # The check of the images reports it, with all others.

    return pair_masks(
        [each for each in store.images if store.site_of(each) == site], has_mask_pixels
    )


def _read_given_tables(survey: ScanSurvey, layouts: dict[str, Layout]) -> list[Entry]:
    """A table serves the source that it lies in or, with one for each, the one in its position."""
    paths, sources = survey.options.labels, survey.store.sites
    entries: list[Entry] = []
    for position, path in enumerate(paths):
        sites = [site for site in sources if path.resolve().is_relative_to(sources[site].resolve())]
        if not sites:
            sites = [list(sources)[position]] if len(paths) == len(sources) else list(sources)
        table = LabelTable.of(path, str(path), survey.options)
        if table is None:
            raise InputError(
                f"{path} has no heading row that names the images and their classes. Head one "
                "column `file` or `folder`, and another `label`, `patient` or `mask`."
            )
        layout = Layout(
            {name: masks for site in sites for name, masks in layouts[site].masks.items()},
            [name for site in sites for name in layouts[site].unpaired],
            [name for site in sites for name in layouts[site].other_regions],
        )
        found, omissions = _read(survey, table, layout)
        if not found:
            why = f", since {omissions[0].problem}: {omissions[0].name!r}" if omissions else ""
            raise InputError(f"{path} names no image that can be used{why}.")
        entries += found
        survey.omissions += omissions
    return _without_overlap(entries)


def _read(
    survey: ScanSurvey, table: LabelTable, layout: Layout
) -> tuple[list[Entry], list[Omission]]:
    found = read_label_table(table, layout, survey.recipe.carried_columns, survey.options)
    column = survey.options.patient_column
    if column and len(survey.store.sites) == 1 and not table.heading([column]):
        raise InputError(f"{table.name} has no column {column!r}, which --patient-column names.")
    if found[0]:
        survey.tables.append(table.name)
    return found


def _without_overlap(entries: list[Entry]) -> list[Entry]:
    first: dict[str, Entry] = {}
    for entry in entries:
        if first.setdefault(entry.name, entry) is not entry:
            raise InputError(
                f"{first[entry.name].line} and {entry.line} both name {entry.name!r}. "
                "Choose one table with --labels."
            )
    return entries


def _unlisted(survey: ScanSurvey, site: str, layout: Layout) -> list[Entry]:
    """The entries of a source that no `--labels` table describes. Its own files may."""
    store = survey.store
    plain = [Entry(name, masks=masks) for name, masks in layout.masks.items()]
    try:
        by_layout = _with_classes(survey, plain)
    except InputError:
        by_layout = []  # A table may answer. If none does, the question is put again below.
    if by_layout and by_layout[0].label:
        if survey.options.no_patients and not survey.recipe.carry:
            return by_layout
        # The folders give the classes, but to pass over a table's patients would be a leak.
        try:
            rows = {entry.name: entry for entry in _read_own_tables(survey, site, layout)[0]}
        except InputError as error:
            raise InputError(f"{error} With --no-patients, that table is not read.") from error
        return [_with_folders_class(rows.get(each.name, each), each.label) for each in by_layout]
    listed, omissions = _read_own_tables(survey, site, layout)
    if not listed:
        files = [name for name in store.places if store.site_of(name) == site]
        no_lesion = survey.recipe.mask_classes.get("#000000")
        listed, omissions = annotated_entries(list(layout.masks), files, store.read, no_lesion)
    survey.omissions += omissions
    return _with_classes(survey, listed or plain, explained=bool(listed))


def _with_folders_class(entry: Entry, label: str | None) -> Entry:
    both = {word_key(each or "") for each in (entry.label, label)}
    if len(both.intersection(USUAL_CLASSES)) > 1:
        raise InputError(
            f"{entry.line} calls {entry.name!r} {entry.label}, and its path calls it {label}. "
            "Correct one, or give that table with --labels to let it decide."
        )
    return entry._replace(label=label)


def _read_own_tables(
    survey: ScanSurvey, site: str, layout: Layout
) -> tuple[list[Entry], list[Omission]]:
    """The tables inside the source. Those that name patients are preferred to the others."""
    entries, omissions = [], []
    with tempfile.TemporaryDirectory() as scratch:
        tables = list(_own_tables(survey, site, Path(scratch)))
        for table in [each for each in tables if each.names_patients] or tables:
            found, left_out = _read(survey, table, layout)
            entries += found
            omissions += left_out if found else []
    return _without_overlap(entries), omissions


def _own_tables(survey: ScanSurvey, site: str, scratch: Path) -> Iterator[LabelTable]:
    store = survey.store
    for number, name in enumerate(store.tables):
        if store.site_of(name) != site:
            continue
        path = Path(store.places[name].path)
        if store.places[name].member:
            path = scratch / str(number) / posixpath.basename(name)
            path.parent.mkdir()
            path.write_bytes(store.read(name))
        if table := LabelTable.of(path, name, survey.options):
            yield table


def _with_classes(
    survey: ScanSurvey, entries: list[Entry], *, explained: bool = False
) -> list[Entry]:
    """Entries that have no class get one from their names, if those give any."""
    options, store = survey.options, survey.store
    if not entries or any(entry.label for entry in entries) or survey.recipe.mask_classes:
        return entries
    names = {store.within_site(entry.name): entry for entry in entries}
    labels = classes_by_pattern(names, options.class_pattern) if options.class_pattern else {}
    if not labels:
        explained = explained or _pattern_takes_folders(options.patient_pattern, list(names))
        labels = classes_by_layout(
            list(names), survey.known_classes, folders_are_explained=explained
        )
    if not labels:
        return entries
    return [entry._replace(label=labels[name]) for name, entry in names.items() if name in labels]


def _pattern_takes_folders(pattern: re.Pattern[str] | None, names: Sequence[str]) -> bool:
    matches = (pattern.search(name) for name in names) if pattern else ()
    return any(match and 0 <= match.start(1) <= match.string.rfind("/") for match in matches)


def _with_patients_and_splits(survey: ScanSurvey, entries: list[Entry]) -> Iterator[Entry]:
    pattern = survey.options.patient_pattern
    names = [survey.store.within_site(entry.name) for entry in entries]
    matches = [pattern.search(name) if pattern else None for name in names]
    classes = {entry.label for entry in entries if entry.label}
    found = [name_patients(match, classes) for match in matches]
    fits_this_source = any(found)
    for entry, name, match, keys in zip(entries, names, matches, found, strict=True):
        if fits_this_source and not match and not entry.patients:
            raise InputError(
                f"--patient-pattern finds no patient in {name!r}. If that image has none, "
                "end the pattern with |$."
            )
        # The table of one split, such as test.csv, says so in its name.
        table = re.findall(r"[a-z]+", posixpath.basename(entry.line).rpartition(".")[0].lower())
        yield entry._replace(
            patients=(*entry.patients, *(Patient(key, "names") for key in keys)),
            split=entry.split or given_split([*table, *name.split("/")[:-1]]),
        )


def _omit_the_rest(survey: ScanSurvey, layout: Layout, entries: Sequence[Entry]) -> None:
    used = {name for entry in entries for name in (entry.name, *entry.masks)}
    used.update(each.name for each in survey.omissions)
    has_table = any(entry.line for entry in entries)
    reasons = {
        **{mask: "an unused mask" for masks in layout.masks.values() for mask in masks},
        **dict.fromkeys(layout.masks, "not in the label table" if has_table else "no class"),
        **dict.fromkeys(layout.unpaired, UNPAIRED_MASK),
        **dict.fromkeys(layout.other_regions, "a mask of something other than the lesion"),
    }
    survey.omissions += [Omission(name, why) for name, why in reasons.items() if name not in used]


def _check_options_had_effect(survey: ScanSurvey) -> None:
    """A pattern or a heading that fits nothing is mistyped, and must not pass in silence."""
    options, entries = survey.options, survey.entries
    sources = {patient.source for entry in entries for patient in entry.patients}
    names = [survey.store.within_site(entry.name) for entry in entries]
    if options.patient_pattern and "names" not in sources:
        raise InputError("--patient-pattern finds no patient in any image's name.")
    if options.class_pattern and not classes_by_pattern(names, options.class_pattern):
        raise InputError("--class-pattern finds no class in any image's name.")
    if options.patient_column and "table" not in sources:
        raise InputError(f"No label table gives patients under {options.patient_column!r}.")
    found = {column for entry in entries for column, _ in entry.carried}
    for column, heading in survey.recipe.carried_columns.items():
        if column not in found and not survey.is_extension:
            raise InputError(f"The recipe carries {heading!r}, and no label table has that column.")
