"""The dataset with one row for each of a user's own maps."""

import math

import numpy as np

from ...schemas import Acquisition, InputError
from ...schemas.maps import map_columns
from ...schemas.medium import SOUND_SPEED, properties_among
from ..copies.thumbnails import near_pairs, poses
from ..plan import Row, content_digest
from ..readers.arrays import ARRAY_SUFFIXES
from ..readers.listing import without_suffix
from ..readers.pictures import resize
from ..scan.conventions import named_split, state_bids_people, state_by_pattern
from ..scan.proposals import people_by_name, propose_people, propose_splits
from ..scan.user_tables import TABLE_SUFFIXES, UserTables
from ..source_kind import Description, ParallelMap, SourceKind
from ..sources.groups import Pair
from ..sources.rows import RowPlan, Slot
from ..sources.splits import Splitting
from ..sources.table import Assignment, Item, Source, Table
from .files import pair_files
from .mixing import Map, Medium
from .resampling import checked_on_grid, is_water, on_grid
from .stacks import MapStack

BATCH_NODES = 2**20
THUMBNAIL_SIDE = 8
WHOLE_ROUNDING_M_S, DECIMAL_ROUNDING_M_S = 1.001, 0.051
"""How far a map may lie from its copy that was exported as whole numbers, or with decimals."""


class StoredMap:
    """Where a map lies in its file, and what reading it has shown."""

    def __init__(self, stack: MapStack, given: Medium, maps: Medium, scanner: Acquisition) -> None:
        """`given` is as the file holds it, and `maps` on the grid."""
        self.stack = stack
        self.ranges = [(float(each.min()), float(each.max())) for each in maps.values()]
        self.is_water_outside = is_water(maps, ~scanner.region.mask(), scanner)
        has_decimals = (given[SOUND_SPEED] % 1).any()
        self.rounding_m_s = DECIMAL_ROUNDING_M_S if has_decimals else WHOLE_ROUNDING_M_S


class Maps(SourceKind):
    noun, suffixes = "map", (*ARRAY_SUFFIXES, *TABLE_SUFFIXES)
    keeps_order, least_items_to_split = True, 0

    def state(self, lines: dict[str, Source], tables: UserTables) -> None:
        tables.apply_found()
        pair_files(lines)
        maps = [each for each in lines.values() if each.is_readable]
        state_by_pattern(maps, "person", self.recipe.subject_pattern, "subject_pattern")
        state_bids_people(maps)
        for line in maps:
            line.state("its path", split=named_split(without_suffix(line.file.name).split("/")))

    def inspect(self, source: Source, share: slice) -> list[Item]:
        stack = MapStack({SOUND_SPEED: source.file, **dict(source.companions)}, self.recipe)
        step, indices = max(1, BATCH_NODES // math.prod(stack.map_shape)), range(len(stack))
        batches = [indices[start : start + step] for start in indices[::step]][share]
        return [self._item(stack, *each) for batch in batches for each in stack.read(batch).items()]

    def _item(self, stack: MapStack, index: int, given: Medium) -> Item:
        acquisition, part = self.recipe.acquisition, "" if stack.axis is None else f"#{index}"
        try:
            maps = checked_on_grid(stack.name + part, given, stack.pixel_size_mm, acquisition)
        except InputError as error:
            return Item(part=part, depth=index, omitted="not a valid map", problem=str(error))
        facts = StoredMap(stack, given, maps, acquisition)
        digest, signature = content_digest("", *maps.values()), _signature(maps[SOUND_SPEED])
        return Item(digest, part, signature=signature, depth=index, data=facts)

    def complete(self, lines: Table) -> None:
        """People matter only where the maps are split, and are not stated to be independent."""
        maps = [each for each in lines if each.source.is_readable]
        recipe, sources = self.recipe, [each.source for each in maps]
        new = [each for each in maps if not each.earlier]
        propose_splits(maps if new else [])
        if len(sources) == 1:
            sources[0].state("a lone file", person=sources[0].file.name)
        if not new or recipe.independent:
            return
        places = set(zip(people_by_name(sources), (each.split for each in sources), strict=True))
        people = {person for person, _ in places}
        is_dealt = recipe.validation_fraction + recipe.test_fraction and not sources[0].split
        # Where the paths give splits, people matter only if one name stands in two of them.
        if is_dealt or 1 < len(people) < len(places):
            propose_people(sources)

    def shows(self, line: Assignment, stored: Row) -> bool:
        maps = self._read(line)
        return all(np.allclose(own, stored.get(q.name, np.nan), 1e-6) for q, own in maps.items())

    def stand_in(self, stored: Row) -> Item:
        return Item(signature=_signature(stored[SOUND_SPEED.name]), data=())

    def links(self, table: Table, each: ParallelMap) -> list[Pair]:
        def are_copies(pair: Pair) -> bool:
            if not all(table[index].item.data for index in pair):
                return True
            first, second = (self._read(table[index])[SOUND_SPEED] for index in pair)
            limit = min(max(table[at].item.data.rounding_m_s for at in pair), np.ptp(first) / 10)
            return any(np.abs(posed - second).max() <= limit for posed in poses(first))

        suspects = near_pairs([line.item.signature for line in table], "<f4", WHOLE_ROUNDING_M_S)
        found = each(are_copies, suspects, "Comparing maps")
        return [pair for pair, is_copy in zip(suspects, found, strict=True) if is_copy]

    def splitting(self, table: Table) -> Splitting:
        is_dealt = self.recipe.validation_fraction + self.recipe.test_fraction
        unit = self.by_people_or_blocks(table) if is_dealt else "subject"
        return Splitting("chance" if self.recipe.independent else unit)

    def describe(self, rows: RowPlan, each: ParallelMap) -> Description:
        shown, recipe = rows.shown(), self.recipe
        facts = [line.item.data for line in shown if line.item.data]
        names = self.earlier_columns
        properties = tuple(facts[0].stack.arrays) if facts else properties_among(names)
        if odd := next((e.stack for e in facts if tuple(e.stack.arrays) != properties), None):
            raise InputError(
                f"{facts[0].stack.name} and {odd.name} do not have the same properties. Give all "
                "maps their attenuation and density, or none."
            )
        water = [(quantity.in_water(recipe.acquisition),) * 2 for quantity in properties]
        limits = np.array([water, *(own.ranges for own in facts)]).swapaxes(0, 1)
        ranges = [(float(each.min()), float(each.max())) for each in limits]
        details = {
            "not_water_outside_ring": sum(not own.is_water_outside for own in facts),
            "resampled_maps": sum(own.stack.pixel_size_mm is not None for own in facts),
            "has_given_splits": any(line.source.split for line in shown if line.item.data),
        }
        columns = map_columns(recipe.acquisition, dict(zip(properties, ranges, strict=True)))
        return Description(columns, details)

    def row(self, slot: Slot) -> Row:
        maps = self._read(slot.line)
        if content_digest("", *maps.values()) != slot.line.item.digest:
            raise InputError(f"{slot.line.file_and_part} changed while the dataset was being made.")
        return {quantity.name: values for quantity, values in maps.items()}

    def _read(self, line: Assignment) -> Medium:
        stack, index = line.item.data.stack, line.item.depth
        given = stack.read(range(index, index + 1))[index]
        return on_grid(line.file_and_part, given, stack.pixel_size_mm, self.recipe.acquisition)


def _signature(speed: Map) -> bytes:
    """Empty for a uniform map, such as plain water, which no one source owns.

    Means tell small objects apart, and single nodes tell fine textures apart.
    """
    half = (np.arange(THUMBNAIL_SIDE // 2) * 2 + 1) * len(speed) // (2 * THUMBNAIL_SIDE)
    nodes = np.r_[half, -1 - half[::-1]]
    small = (resize(speed, THUMBNAIL_SIDE, THUMBNAIL_SIDE) + speed[np.ix_(nodes, nodes)]) / 2
    return small.astype("<f4").tobytes() if np.ptp(speed) else b""
