"""Finding label volumes, and telling whose they are."""

import os
from collections.abc import Collection, Sequence
from pathlib import Path

from ...schemas.errors import InputError
from ...schemas.phantoms import PhantomsRecipe
from ..readers.arrays import HDF5_SUFFIXES
from ..readers.listing import SourceFile, find_files
from ..readers.medical_images import READERS
from ..splits.people import People, identify_people
from . import oa_breast, synthetic
from .formats import PACKED_SUFFIXES, PICTURE_SUFFIXES

SYNTHETIC_SOURCE = "synthetic"
SUFFIXES = (*READERS, *HDF5_SUFFIXES, ".npy", *PACKED_SUFFIXES, *PICTURE_SUFFIXES, ".dat")


def find_volumes(sources: Sequence[Path]) -> tuple[list[SourceFile], list[str]]:
    """The volumes, sorted by name, and the names of the files that were passed over.

    Beside other volumes, `.mat` and `.npz` files are mostly results, and pictures are previews. So
    they count only in a source that has none. The built-in volumes have no path.
    """
    on_disk = [source for source in sources if str(source) != SYNTHETIC_SOURCE or source.exists()]
    files = [SourceFile(name, "") for name in synthetic.SUBJECTS if len(on_disk) < len(sources)]
    packed, pictures = [], []
    for file in find_files(on_disk, SUFFIXES):
        name = os.path.basename(file.path).lower()
        case = oa_breast.named_case(file)
        if name.endswith(PICTURE_SUFFIXES):
            pictures.append(file)
        elif name.endswith(PACKED_SUFFIXES):
            packed.append(file)
        elif not name.endswith(".dat") or (case and name == f"{case.lower()}.dat"):
            files.append(file)
        elif name == oa_breast.LABELS_FILE_NAME:
            # The MRI scans beside it have the same suffix.
            files.append(file._replace(name=f"{case}/MergedPhantom.DAT") if case else file)

    def source_of(file: SourceFile) -> Path | None:
        return next((each for each in on_disk if Path(file.path).is_relative_to(each)), None)

    passed_over = []
    for kind in (packed, pictures):
        taken = {source_of(file) for file in files if file.path}
        passed_over += [file.name for file in kind if source_of(file) in taken]
        files += [file for file in kind if source_of(file) not in taken]
    if not files:
        raise InputError(
            f"There is no label volume in {', '.join(map(str, sources))}: no MergedPhantom.DAT, "
            f"and no file that ends in {' '.join(SUFFIXES[:-1])}. Archives must be unpacked."
        )
    return sorted(files), passed_over


def stem_of(name: str) -> str:
    return next((name[: -len(end)] for end in SUFFIXES if name.lower().endswith(end)), name)


def whose_volumes(names: Sequence[str], earlier: Collection[str], recipe: PhantomsRecipe) -> People:
    """The person of each volume. The names of the built-in breasts and of OA-Breast are known."""
    known, absent = {}, set(earlier).difference(names)
    for name in (*names, *absent):
        own = name.rpartition("/")[2]
        if synthetic.is_synthetic_name(own):
            known[name] = stem_of(own).replace("-", "_")
        for case in oa_breast.CASE_SHAPES:
            if case.lower() in name.lower():
                known[name] = case.rpartition("_")[0]
    return identify_people(
        {name: stem_of(name) for name in (*names, *absent)},
        ({} if recipe.subject_pattern else known) | recipe.subjects,
        recipe.subject_pattern,
        f'give each file its person under [subjects], as in "{names[0]}" = "p01"',
        absent,
    )
