"""Listing a B-mode collection, and filling its table as far as that needs no image."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from ...schemas.errors import InputError, UnreadableFile, check_limit
from ..readers.dicom import DICOM_SUFFIXES, HEAD_BYTES, is_dicom
from ..readers.listing import SourceFile, list_files, list_zip, source_names
from ..readers.pictures import IMAGE_SUFFIXES
from ..scan.conventions import named_split, state_by_pattern, state_class
from ..scan.masks import state_masks
from ..scan.options import BmodeOptions
from ..scan.user_tables import UserTables
from ..sources.table import Source

MAX_FILES = 200_000
SCAN_SUFFIXES = (*IMAGE_SUFFIXES, *DICOM_SUFFIXES)
NOT_LISTED = "the given table has other files of its source, and not this one"
_NEVER_A_SCAN = re.compile(
    r"(?i)(\.(txt|md|rst|json|xml|ya?ml|toml|ini|cfg|log|html?|py|ipynb|m|r|sh|bat|docx?|exe|dll)"
    r"|(^|/)(readme|licen[cs]e|copying|dicomdir))$"
)


def list_collection(sources: Sequence[Path]) -> Iterator[SourceFile]:
    """Each source is a zip, a folder of images, or a folder that holds just one zip of them."""
    names = source_names(sources)
    for root, site in names.items():
        if any(Path(root).is_relative_to(other) for other in names if other != root):
            raise InputError(f"The source {root} lies inside another.")
        prefix = f"{site}/" if len(names) > 1 else ""
        files = [file._replace(name=prefix + file.name) for file in list_files([Path(root)])]
        zips = [file for file in files if file.name.lower().endswith(".zip") or file.path == root]
        if len(zips) == 1 and (zips[0].path == root or not any(map(_is_scan, files))):
            # A download is often a zip of images beside its label table.
            files = [*(file for file in files if file not in zips), *list_zip(zips[0], prefix)]
        if not any(map(_is_scan, files)):
            raise InputError(f"{root} holds no image, such as PNG or DICOM. Unpack any archives.")
        check_limit(root, len(files), MAX_FILES, "files")
        yield from files


def _is_scan(file: SourceFile) -> bool:
    """Scanners write DICOM files without a suffix, so the content decides where the name cannot."""
    if file.name.lower().endswith(SCAN_SUFFIXES):
        return True
    try:
        start = b"" if _NEVER_A_SCAN.search(file.name) else file.read(HEAD_BYTES)
    except UnreadableFile:
        return False
    return start.startswith((b"\x89PNG", b"\xff\xd8\xff")) or is_dicom(start)


def state_cells(
    lines: dict[str, Source], tables: UserTables, options: BmodeOptions, classes: Collection[str]
) -> None:
    """What the options, the tables, the folders and the annotation formats say."""
    for name, line in list(lines.items()):
        line.is_readable = not line.file.path or _is_scan(line.file)
        if options.audit and line.file.path == str(options.audit):
            del lines[name]
    scans = [line for line in lines.values() if line.is_readable]
    has_sites = len({line.file.root for line in scans} - {""}) > 1
    person, label = options.patient_pattern, options.class_pattern
    state_by_pattern(scans, "person", person, "--patient-pattern", has_sites=has_sites)
    state_by_pattern(scans, "label", label, "--class-pattern", has_sites=has_sites)
    tables.apply_found()
    if options.patient_column and not tables.people:
        raise InputError(f"No table has the column {options.patient_column!r} of --patient-column.")
    for line in scans:
        state_class(line, tables.found_labels.get(line.file.name, ()), classes)
    state_masks(lines, tables.earlier, classes)
    tabled_roots = {line.file.root for name, line in lines.items() if name in tables.listed}
    for name, line in list(lines.items()):
        line.state("its path", split=named_split(name.split("/")[:-1]))
        if line.file.root in tabled_roots and name not in tables.listed:
            line.why += (NOT_LISTED,)
        if name in tables.people and not line.person and line.use != "no":
            line.propose("its cell is blank, as merged cells are", person=tables.people[name])
        if not (line.is_readable or line.use) and _NEVER_A_SCAN.search(name):
            del lines[name]
        elif not (line.is_readable or line.use):
            line.propose("it is in a format that is not read", use="no")
