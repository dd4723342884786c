"""The dataset of coronal sections of breasts, from label volumes and label images."""

import os
from collections.abc import Iterable

import numpy as np

from ...schemas.errors import InputError
from ...schemas.medium import SOUND_SPEED
from ...schemas.phantoms import phantom_columns, tissue_column_name
from ...schemas.recipe import SPLITS, TUMOR_SPLIT
from ..plan import Row
from ..public_collections import COLLECTIONS
from ..readers.arrays import ARRAY_SUFFIXES
from ..readers.listing import SourceFile, list_files
from ..scan.conventions import state_bids_people, state_by_pattern
from ..scan.proposals import propose_people
from ..scan.user_tables import TABLE_SUFFIXES, UserTables
from ..source_kind import Description, ParallelMap, SourceKind
from ..sources.rows import RowPlan, Slot
from ..sources.splits import Splitting
from ..sources.table import Assignment, Item, Source, Table
from . import oa_breast
from .formats import PACKED_SUFFIXES, PICTURE_SUFFIXES
from .row_maker import PhantomRows
from .sections import read_sections
from .synthetic import SYNTHETIC, SyntheticBreast, synthetic_files, synthetic_item
from .twins import Twins


class Phantoms(SourceKind):
    noun, keeps_copies = "volume", False
    suffixes = (*ARRAY_SUFFIXES, *PICTURE_SUFFIXES, ".dat")

    def set_up(self) -> None:
        self._on_disk = [each for each in self.sources if str(each) != SYNTHETIC or each.exists()]
        # Procedural breasts come in no order, and so a small dataset is the start of a large one.
        self.keeps_order = not self._on_disk
        self._rows = PhantomRows(self.recipe)

    def files(self) -> Iterable[SourceFile]:
        if len(self._on_disk) < len(self.sources):
            yield from synthetic_files(self.recipe)
        for file in list_files(self._on_disk, (*self.suffixes, *TABLE_SUFFIXES), self.other_files):
            if not file.name.lower().endswith(".dat") or oa_breast.holds_labels(file):
                yield file

    def state(self, lines: dict[str, Source], tables: UserTables) -> None:
        for name, person in self.recipe.subjects.items():
            if name not in lines and not self.previous:
                raise InputError(f"The recipe's subjects name {name}, which is no volume here.")
            lines.get(name, Source(SourceFile(name))).state("the recipe's subjects", person=person)
        for name, line in lines.items():
            if line.file.root == SYNTHETIC:
                line.state("the recipe", person=name, split=name.split("-")[1])
        tables.apply_found()
        volumes = [each for each in lines.values() if each.is_readable]
        unnamed = [each for each in volumes if not each.person]
        if unnamed:
            state_by_pattern(unnamed, "person", self.recipe.subject_pattern, "subject_pattern")
        state_bids_people(volumes)
        # Beside other volumes, .mat and .npz files are mostly results, and pictures are previews.
        for suffixes in (PICTURE_SUFFIXES, PACKED_SUFFIXES):
            doubtful = [e for e in volumes if e.file.name.lower().endswith(suffixes)]
            volumes = [e for e in volumes if not e.file.name.lower().endswith(suffixes)]
            roots = {each.file.root for each in volumes}
            for line in (e for e in doubtful if e.file.root in roots and e.use != "yes"):
                line.is_readable = False
                if not line.use:
                    line.propose("it lies beside volumes, as a preview or a result does", use="no")

    def inspect(self, source: Source, share: slice) -> list[Item]:
        if source.file.root == SYNTHETIC:
            return [synthetic_item(source.file.name, self.recipe)][share]
        return [] if share.start else read_sections(source.file, self.recipe)

    def complete(self, lines: Table) -> None:
        volumes = [e for e in lines if e.source.is_readable and e.source.file.root != SYNTHETIC]
        for line in volumes:
            if name := line.item.public_name:
                collection = COLLECTIONS[line.item.data.volume.origin]
                line.source.state("a public collection", **collection.cells(name))
            elif len(volumes) == 1 and (line.earlier or not self.previous):
                line.source.state("a lone file", person=os.path.basename(line.source.file.name))
        if self.recipe.protocol != "paper" and not all(each.earlier for each in volumes):
            propose_people([each.source for each in volumes])

    def shows(self, line: Assignment, stored: Row) -> bool:
        split, _, number = stored["id"].rpartition("-")
        slot = Slot(split, int(number), line, bool(stored["rotation_deg"]))
        drawn = self.row(slot)[SOUND_SPEED.name]
        return np.allclose(drawn, stored[SOUND_SPEED.name], rtol=1e-5, atol=0)

    def splitting(self, table: Table) -> Splitting:
        is_paper = self.recipe.protocol == "paper"
        return Splitting("slice" if is_paper else self.by_people_or_blocks(table))

    def describe(self, rows: RowPlan, each: ParallelMap) -> Description:
        recipe, shown, previous = self.recipe, rows.shown(), self.previous
        present = {each.published_file: each.item.data for each in shown if each.item.data}.values()
        volumes = [each.volume for each in present if not isinstance(each, SyntheticBreast)]
        drawn_count = len(present) - len(volumes)
        gone = len({each.published_file for each in shown}) - len(present)
        # Of the volumes whose files are gone, only the earlier version's totals tell.
        old = dict(previous.manifest.provenance.details) if previous else {}
        synthetic = sum(each.origin == SYNTHETIC for each in volumes) + drawn_count
        synthetic += gone if old.get("synthetic_volumes") == old.get("volumes") else 0
        stored = self.earlier_columns
        used = set(recipe.tissues).union(*(volume.tissues for volume in volumes))
        used.update(recipe.all_tissues if drawn_count or recipe.lesions else ())
        used.update(n for n in recipe.all_tissues if tissue_column_name(n, SOUND_SPEED) in stored)
        names = [name for name in recipe.all_tissues if name in used]
        twins = Twins(self._rows, rows, previous)
        origins = sorted({volume.origin for volume in volumes} - {None})
        credits = [COLLECTIONS[origin].credit for origin in origins]
        credits += [COLLECTIONS[SYNTHETIC].credit] if drawn_count else []
        credits += previous.manifest.provenance.credits if previous else ()
        details = {
            "volumes": len(present) + gone,
            "images": sum(volume.is_image for volume in volumes),
            "synthetic_volumes": synthetic,
            "drawn_breasts": drawn_count,
            "label_tables": sorted({volume.table_name for volume in volumes}),
            "origins": origins,
            "reoriented_volumes": sum(volume.overrules_header for volume in volumes),
            "split_subjects": {
                split: len({e.person or e.published_file for e in shown if e.split == split})
                for split in SPLITS
            },
        }
        has_drawn = bool(drawn_count) or "density_class" in stored
        columns = phantom_columns(recipe, names, self._rows.ranges, has_drawn)
        extra = {TUMOR_SPLIT: (twins.row_count, twins.row)}
        return Description(columns, details, tuple(dict.fromkeys(credits)), extra_splits=extra)

    def row(self, slot: Slot) -> Row:
        return self._rows.row_with_parts(slot)[0]

    def short_values(self, line: Assignment) -> Row:
        """An earlier row gets the means of the tissues that none of its version's volumes had."""
        return self._rows.tissue_means
