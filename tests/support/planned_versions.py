"""Versions of a dataset held in memory, with their maps and without signals, for quick tests."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from sonoset.generators.exclusions import Exclusions
from sonoset.generators.job.extension import Extension
from sonoset.generators.maps import plan_maps
from sonoset.generators.phantoms import plan_phantoms
from sonoset.generators.plan import Plan
from sonoset.generators.previous import POSITION, Previous
from sonoset.generators.world import World
from sonoset.schemas import Manifest
from sonoset.schemas.columns import row_id
from sonoset.schemas.lineage import Lineage, Placement


@dataclass
class Version:
    plan: Plan
    rows: dict
    previous: Previous

    @property
    def details(self):
        return self.plan.provenance.details

    @property
    def left_out(self):
        return [each.source for each in self.plan.provenance.left_out]

    def sources(self, split):
        return [row["source"] for row in self.rows.get(split, [])]


def version(recipe, sources, extend=None, exclude=()):
    previous = extend and extend.previous
    exclusions = Exclusions(tuple(exclude), previous)
    planner = {"maps": plan_maps, "phantoms": plan_phantoms}[recipe.kind]
    sources = sources if isinstance(sources, list) else [sources]
    plan = planner(recipe, sources, World(), previous=previous, exclude=exclusions)
    plan = replace(plan, split_rows={split: n for split, n in plan.split_rows.items() if n})
    extension = previous and Extension.of(previous, plan)
    rows, tables = {}, {}
    for split, total in plan.split_rows.items():
        old = extension.kept.column(split, POSITION) if extension else []
        start = previous.next_index(split) if previous else 0
        indices = range(start, start + total - len(old))
        made = zip(indices, plan.rows(split, indices), strict=True)
        rows[split] = [extend.rows[split][position] for position in old]
        rows[split] += [row | {"id": row_id(split, index)} for index, row in made]
        short = [{k: v for k, v in row.items() if not np.ndim(v)} for row in rows[split]]
        tables[split] = pa.Table.from_pylist(short).append_column(POSITION, pa.arange(0, total))
    lineage = extension.lineage() if extension else Lineage(excluded=sorted(plan.excluded))
    manifest = Manifest(
        kind=recipe.kind,
        versions={},
        inputs_digest="",
        columns=plan.columns,
        splits=plan.split_rows,
        provenance=plan.provenance,
        lineage=lineage,
        shards=(),
    )
    placements = [
        Placement(source=row["source"], group=row["group"], split=split)
        for split in rows
        for row in rows[split]
    ]

    def read_rows(split, positions):
        return (rows[split][position] for position in positions)

    placed = (*lineage.retired, *placements)
    return Version(plan, rows, Previous("v1", manifest, recipe, {}, tables, placed, read_rows))


def assert_keeps_rows(old, new, is_gone=lambda source: False):
    for split, rows in old.rows.items():
        kept = [(row["id"], row["source"]) for row in rows if not is_gone(row["source"])]
        now = [(row["id"], row["source"]) for row in new.rows.get(split, [])]
        assert now[: len(kept)] == kept
        assert not any(is_gone(source) for _, source in now)
