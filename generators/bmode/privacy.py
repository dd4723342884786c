"""The checks that keep a B-mode collection's people out of its rows and its pixels."""

import itertools
from collections import Counter
from collections.abc import Collection, Iterable

from ...schemas.bmode import BmodeRecipe, Margins
from ...schemas.errors import InputError
from ...schemas.phrases import counted
from ..readers.tables import heading_key
from ..sources.groups import group_by
from ..sources.table import Assignment, Source, Table
from .scans import ScanReader, scans_among

MOST_SINGLED_OUT = 0.8
"""A column tells people apart if this share of them have a value that no one else has."""
MOST_CARRIED_VALUES = 120
"""Enough for ages. Among thousands of people, even names and dates of birth repeat."""
IMAGES_OF_ONE_PERSON = 10
"""So many images whose patient is unknown may all be of one."""


def state_carried(lines: Iterable[Source], recipe: BmodeRecipe, earlier: Collection[str]) -> None:
    """Give each line the cells of the carried columns. Those of `earlier` rows need no table."""
    missing = recipe.carried_columns.keys() - earlier
    wanted = {name: heading_key(heading) for name, heading in recipe.carried_columns.items()}
    for line in lines:
        cells = {heading_key(heading): cell for heading, cell in line.columns.items()}
        line.values = {name: " ".join(cells.get(key, "").split()) for name, key in wanted.items()}
        missing = {name for name in missing if wanted[name] not in cells}
    if missing:
        raise InputError(
            f"The recipe carries {recipe.carried_columns[min(missing)]!r}, and no table has such a "
            "column. Those that name files or people are never carried."
        )


def check_carried(shown: Table, recipe: BmodeRecipe) -> None:
    """Refuse a column that tells the people apart, as a name or a date of birth does.

    Sizes are counted in images: a known patient counts as `IMAGES_OF_ONE_PERSON` unknown ones.
    """
    private = [each for each in shown if not each.item.public_name]
    for name, heading in recipe.carried_columns.items():
        owners = {(e.source.values.get(name), e.person or e.group, bool(e.person)) for e in private}
        sizes: Counter[str] = Counter()
        for value, _, is_known in owners:
            sizes.update({value: IMAGES_OF_ONE_PERSON if is_known else 1} if value else {})
        alone = sum(size for size in sizes.values() if size <= IMAGES_OF_ONE_PERSON)
        is_telling = len(sizes) > 1 and alone >= MOST_SINGLED_OUT * sizes.total()
        if is_telling or len(sizes) > MOST_CARRIED_VALUES:
            raise InputError(
                f"The column {heading!r} has {len(sizes):,} values, which may tell the people "
                "apart. Remove it from `carry`, or give it a few broad values."
            )


def check_sites(scans: Table, reader: ScanReader, earlier: Collection[str]) -> None:
    """Refuse a mistyped [sites.NAME], whose crop would be lost in silence.

    One of the `earlier` version's sites may be absent, unless a source may be it under a new name.
    """
    recipe = reader.recipe
    sites = {*reader.source_names.values(), *(each.source.site for each in scans)} - {""}
    for name, own in recipe.sites.items():
        may_be_renamed = (own.crop or own.blank) and sites - recipe.sites.keys()
        if name not in sites and (name not in earlier or may_be_renamed):
            raise InputError(
                f"The recipe has [sites.{name}], and the sources are {', '.join(sorted(sites))}. "
                "Correct the name, or give each source a [sites.NAME] of its own."
            )


def check_burned_in_text(scans: Table, reader: ScanReader) -> None:
    """Refuse DICOM files whose headers warn of text that nothing cuts away."""
    exposed = []
    for line in (each for each in scans if each.item.data.header):
        header, recipe = line.item.data.header, reader.recipe_of(line.source)
        is_uncut = header.has_burned_in_text and not (recipe.dicom_region and header.cuts_frame)
        is_redacted = recipe.blank or recipe.crop not in (None, Margins())
        if (is_uncut or header.has_stray_region) and not is_redacted:
            exposed.append(line.source.file.name)
    if exposed:
        raise InputError(
            f"The headers of {counted(len(exposed), 'DICOM file')}, such as {exposed[0]!r}, "
            "declare burned-in text or a region that does not fit the image, and give no region to "
            "cut the scan out by. Give a `crop` or a `blank` in a recipe, which hides any name."
        )


def site_names(shown: Table, recipe: BmodeRecipe, *, keep_names: bool) -> dict[Assignment, str]:
    """Each line's published site: its earlier one, a name meant for the public, or a number.

    A lone site has no name.
    """
    names = {line: line.rows[0]["site"] for line in shown if line.rows and "site" in line.rows[0]}
    stored = set(names.values())
    numbers = (name for n in itertools.count(1) if (name := f"site-{n}") not in stored)
    in_order = sorted(shown, key=lambda each: each.name)
    for site, lines in group_by(in_order, lambda each: each.source.site).items():
        collections = {each.item.data.collection for each in scans_among(lines)}
        choices = [names[line] for line in lines if line in names]
        if site and (keep_names or site in recipe.sites):
            choices.append(site)
        if len(collections) == 1:
            choices += [each.name for each in collections if each]
        names = dict.fromkeys(lines, choices[0] if choices else next(numbers)) | names
    return names if len(set(names.values())) > 1 or stored else dict.fromkeys(shown, "")
