"""The dataset of B-mode images with their feature maps, in five folds."""

import itertools
from collections.abc import Iterable

import numpy as np

from ...schemas.bmode import FOLDS, OWN_COLUMNS
from ...schemas.bmode_columns import bmode_columns
from ...schemas.errors import InputError, check_limit
from ..plan import Row
from ..readers.listing import SourceFile, source_names
from ..readers.pictures import resize
from ..scan.conventions import USUAL_CLASSES, is_edited, original_of
from ..scan.options import BmodeOptions
from ..scan.user_tables import UserTables
from ..source_kind import Description, ParallelMap, SourceKind
from ..sources.groups import Pair, join
from ..sources.people import word_key
from ..sources.rows import RowPlan, Slot
from ..sources.splits import Splitting, Unit
from ..sources.table import NO_LESION, UNANNOTATED, Assignment, Item, Source, Table
from . import privacy
from .audit import FLAGS, Audit
from .classes import ordered_classes
from .collection import SCAN_SUFFIXES, list_collection, state_cells
from .completion import complete_cells, state_header_people
from .features import SCALES_FILE, FeatureMaps
from .fitting import fit_feature_maps
from .links import StoredImage, duplicate_columns, find_copies
from .report import credits_of, details_of
from .scans import ScanReader, pixels_digest, scans_among
from .text_check import text_check_files

MAX_IMAGES = 25_000
LEAST_SIZE_TO_COMPARE = 64
"""A smaller stored image has lost the texture by which copies are found."""


class Bmode(SourceKind):
    noun, suffixes, person_column = "image", SCAN_SUFFIXES, "patient"
    options_type, on_unusable, compares_pixels = BmodeOptions, "ask", True

    def set_up(self) -> None:
        recipe, options, previous = self.recipe, self.options, self.previous
        if options.no_patients and (options.patient_pattern or options.patient_column):
            raise InputError("--no-patients contradicts --patient-pattern and --patient-column.")
        if options.like and options.keep_splits:
            raise InputError("--like makes a test set of all images, so it cannot keep splits.")
        earlier = previous.manifest.provenance.details.model_dump() if previous else {}
        self._like_digest = options.like and options.like.manifest.content_digest
        if previous and (earlier.get("like") or {}).get("content_digest") != self._like_digest:
            raise InputError(f"Extend {previous.name} with the --like that made it, or with none.")
        self._keeps_splits = options.keep_splits or earlier.get("given_splits") == "kept"
        self._fitted_dataset = previous or options.like
        """The dataset whose classes and fitted maps this one takes."""
        known = self._fitted_dataset.classes if self._fitted_dataset else []
        listed = () if options.like else (*recipe.classes, *recipe.mask_classes.values())
        self._classes = list(dict.fromkeys((*known, *listed)))
        self._reader = ScanReader(recipe, source_names(self.sources))

    def files(self) -> Iterable[SourceFile]:
        return list_collection(self.sources)

    def state(self, lines: dict[str, Source], tables: UserTables) -> None:
        sites = self._reader.source_names
        if sum(word_key(site) in USUAL_CLASSES for site in sites.values()) > 1:
            raise InputError("The sources are classes, and would become sites. Give their folder.")
        state_cells(lines, tables, self.options, self._classes)
        images = sum(line.is_readable for line in lines.values())
        check_limit("The collection", images, MAX_IMAGES, "images")
        spellings = {word_key(site): site for site in self.recipe.sites}
        for line in lines.values():
            line.site = spellings.setdefault(word_key(line.site), line.site)
            if len(sites) > 1 or "site" in self.earlier_columns:
                line.state("its source", site=sites.get(line.file.root, ""))
        privacy.state_carried(lines.values(), self.recipe, self.earlier_columns)

    def inspect(self, source: Source, share: slice) -> list[Item]:
        return [] if share.start else self._reader.inspect(source)

    def identify(self, lines: Table) -> None:
        state_header_people(scans_among(lines), self.options.no_patients)

    def complete(self, lines: Table) -> None:
        scans, previous = scans_among(lines), self.previous
        privacy.check_sites(scans, self._reader, dict(previous.recipe)["sites"] if previous else ())
        privacy.check_burned_in_text(scans, self._reader)
        complete_cells(lines, self, self._classes)

    def shows(self, line: Assignment, stored: Row) -> bool:
        grey, mask = self._reader.grey_and_mask(line)
        # Two machines may round a pixel differently.
        is_same = np.abs(resize(grey, *stored["bmode"].shape) - stored["bmode"]).max() < 1
        old_mask = stored["mask"] if stored.get("mask") is not None else 0
        return is_same and (not line.item.mask_digest or np.mean(mask != old_mask) < 1e-4)

    def stand_in(self, stored: Row) -> Item | None:
        is_large = len(stored["bmode"]) >= LEAST_SIZE_TO_COMPARE
        return Item(data=StoredImage(stored)) if is_large else None

    def links(self, table: Table, each: ParallelMap) -> list[Pair]:
        check_limit("The collection", sum(e.is_active for e in table), MAX_IMAGES, "frames")
        like, path = self.options.like, self.options.audit
        reference = list(map(StoredImage, like.whole_rows(like.short_rows()))) if like else []
        names = [line.source.file.name if line.item.digest else "" for line in table]
        self._audit = Audit(path, names) if path else None
        searched_at = self.previous and dict(self.previous.recipe)["duplicate_threshold"]
        searched = table if searched_at == self.recipe.duplicate_threshold else ()
        known = {at: line.earlier_copies for at, line in enumerate(searched) if line.rows}
        pairs = find_copies(table, reference, known, self._reader, each)
        pairs += self._audit.pairs if self._audit else []
        own, others = np.split(join(len(table) + len(reference), pairs), [len(table)])
        self._in_reference = set(itertools.compress(table, np.isin(own, others)))
        return list(enumerate(own.tolist()))

    def splitting(self, table: Table) -> Splitting:
        originals = {line: original_of(line.source.file.name) for line in table}
        edited = {originals[line] for line in table if is_edited(line.source.file.name)}
        for line in (line for line in table if originals[line] in edited):
            line.item.ties += (f"augmented {originals[line]}",)
        lines = [line.source for line in table if line.is_active]
        if self.options.keep_splits and not any(line.split for line in lines):
            raise InputError("--keep-splits needs split folders, or a table's column `split`.")
        is_closed = bool(self._classes and (self.options.like or self.recipe.classes))
        self._classes = ordered_classes(lines, self._classes, is_closed=is_closed)
        unit: Unit = "slice" if self.recipe.protocol == "paper" else "subject"
        only = "test" if self.options.like else ""
        return Splitting(unit, has_folds=True, keeps_given=self._keeps_splits, only_split=only)

    def describe(self, rows: RowPlan, each: ParallelMap) -> Description:
        recipe, previous, shown = self.recipe, self.previous, rows.shown()
        units = {e.group if recipe.protocol == "grouped" else e.name for e in shown}
        if len(units) < FOLDS and not (self._fitted_dataset or self._keeps_splits):
            raise InputError(
                f"{FOLDS} folds need at least {FOLDS} independent images, and these {len(shown)} "
                f"make {len(units)}, with copies and each patient counted once. If they are more "
                "patients, correct the table. If all DICOM files have one ID, give --no-patients."
            )
        privacy.check_carried(shown, recipe)
        self._maps = self._feature_maps(shown, each)
        self._values = self._short_columns(shown)
        is_wanted = {
            "mask": any(values["annotated"] for values in self._values.values()),
            "patient": any(line.person for line in shown),
            "site": any(values["site"] for values in self._values.values()),
            "duplicate_in_reference": self.options.like,
            **dict.fromkeys(FLAGS, self._audit),
        }
        optional = [*self.earlier_columns, *recipe.carried_columns]
        optional += [name for name in is_wanted if is_wanted[name]]
        earlier_credits = previous.manifest.provenance.credits if previous else ()
        credits, origins = credits_of(self._values, self._reader, earlier_credits)
        has_splits = len({line.source.split for line in scans_among(shown)}) > 1
        given_splits = "redone" if has_splits else None
        like = {"content_digest": self._like_digest, "copies": len(self._in_reference & {*shown})}
        details = details_of(self._values, self._classes, recipe.dicom_region) | {
            "origins": origins,
            "scales": {name: dict(scale) for name, scale in self._maps.scales.items()},
            "audit": self._audit and self._audit.summary(e.source.file.name for e in shown),
            "given_splits": "kept" if self._keeps_splits else given_splits,
            "like": self._like_digest and like,
        }
        return Description(
            columns=bmode_columns(recipe, self._classes, dict.fromkeys(optional)),
            details=details,
            credits=credits,
            extra_files=self._maps.files(),
            private_files=text_check_files(scans_among(shown), self._reader.grey, each),
        )

    def _short_columns(self, shown: Table) -> dict[Assignment, Row]:
        sites = privacy.site_names(shown, self.recipe, keep_names=self.options.keep_names)
        values = duplicate_columns(shown)
        # The earlier version may have columns that this run has nothing for.
        carried = set(self.earlier_columns) - {*OWN_COLUMNS, *self.recipe.map_names}
        for line in shown:
            source = line.source
            keeps_mask = line.rows and line.rows[0]["mask_count"] and not line.is_corrected
            values[line] |= {
                **dict.fromkeys([*carried, *FLAGS], ""),
                **source.values,
                **(self._audit.flags_of(source.file.name) if self._audit else {}),
                "label": self._classes.index(source.label) if self._classes else 0,
                "fold": line.fold,
                "site": sites[line],
                "annotated": bool(keeps_mask) or source.mask not in ("", UNANNOTATED),
                "duplicate_in_reference": line in self._in_reference,
            }
            # The key then tells a later version whether a table's `none` is a correction.
            if source.mask in (NO_LESION, UNANNOTATED):
                line.item.mask_digest = line.item.mask_digest or source.mask
        return values

    def _feature_maps(self, shown: Table, each: ParallelMap) -> FeatureMaps:
        """Fitted anew, unless the rows must match those of another dataset."""
        if self._fitted_dataset:
            folder = self._fitted_dataset.files[SCALES_FILE].parents[1]
            return each(FeatureMaps.load, [folder], "Reading the fitted maps")[0]
        lines = [e for e in shown if e.split == "train" or self.recipe.protocol == "paper"]
        if not lines:
            raise InputError("No image is in train. For a test set alone, give --like DATASET.")
        return fit_feature_maps(self.recipe, lines, self._reader.grey, each)

    def row(self, slot: Slot) -> Row:
        source, item = slot.line.source, slot.line.item
        grey, mask = self._reader.grey_and_mask(slot.line)
        has_other_mask = source.companions and pixels_digest(mask) != item.mask_digest
        if has_other_mask or pixels_digest(grey) != item.digest:
            raise InputError(f"{source.file.name!r} or its mask changed during the run.")
        sizes = {"height_px": grey.shape[0], "width_px": grey.shape[1]}
        return {**self._maps(grey), "mask": mask, "mask_count": len(source.companions), **sizes}

    def short_values(self, line: Assignment) -> Row:
        return self._values[line]
