"""All checks in their order, with the shards shared among the ranks."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa

from ... import solvers
from ...generators.job.statistics import merge_statistics
from ...generators.world import World
from ...schemas import InputError, ScatteringRecipe
from ...schemas.manifest import MANIFEST_NAME, Manifest
from ..dataset import StoredDataset, open_dataset
from .contract import contract_problems
from .files import fetch_files, file_findings
from .leaks import leak_findings
from .report import Verification, VerificationError, one_line
from .resimulation import Resimulator, sample_rows
from .row_table import RowTable
from .shards import ShardCheck, ShardChecker
from .versions import check_order, version_findings

Address = str | Path | StoredDataset
Checks = Sequence[ShardCheck]


def verify(
    address: Address,
    *,
    against: Address | None = None,
    all_rows: bool = False,
    sample: int | None = None,
    seed: int = 0,
    solver: str = "auto",
    world: World | None = None,
) -> Verification:
    """Check every file and row of a dataset, and solve a sample of its rows again.

    Args:
        address: A folder, `owner/name[:config][@tag]` on the Hub, or an opened dataset.
        against: An earlier version. Each of its rows must be kept unchanged, or be listed as
            corrected or excluded. No source, group or map may lie in another split or fold than
            it did there.
        all_rows: Whether to solve every row again.
        sample: How many rows to solve again. By default 16, and fewer where a solve is slow.
        seed: The seed from which those rows are drawn.
        solver: The engine that re-solves them. `auto` prefers the one that did not make them.
        world: The ranks that share the work. Under MPI, call this function on every rank.

    Returns:
        What was checked.

    Raises:
        VerificationError: With a line for each problem.
    """
    world = world or World()
    if sample is not None and (all_rows or sample < 0):
        raise InputError("Give --sample a count of 0 or more, or give --all, but not both.")
    dataset = _open(address, world)
    earlier = None if against is None else _open(against, world)
    if earlier:
        check_order(dataset, earlier)
    rows = sum(dataset.manifest.splits.values())
    resimulator, count = _plan_solves(dataset, rows if all_rows else sample, seed, solver, world)
    # Rank 0 fetches, since the locks of the Hub's cache can hang on shared disks.
    files, missing = world.on_root(lambda: fetch_files(dataset, world.progress))
    damaged, notes = world.on_root(lambda: file_findings(dataset, files))
    table = RowTable(dataset, every_column=bool(earlier))
    sampled = sample_rows(dataset.manifest, count, seed)
    checker = ShardChecker(files, dataset.manifest.columns, table, resimulator, sampled)
    checks = _check_shards(dataset, checker, world)
    earlier_checks = _read_earlier(earlier, world) if earlier else []

    def conclude() -> Verification:
        across, remarks = _across_rows(dataset, checks, earlier, earlier_checks)
        problems = [*missing, *damaged, *across, *_problems(checks)]
        if problems := problems or list(_statistics_problems(dataset.manifest, checks)):
            raise VerificationError(dataset.name, problems)
        differences = [difference for each in checks for difference in each.differences]
        engine_notes = resimulator.notes if resimulator else ()
        return Verification(
            name=dataset.name,
            rows=rows,
            shards=len(checks),
            resimulated=len(differences),
            engine=resimulator.engine if resimulator else None,
            largest_difference=max(differences, default=0.0),
            notes=tuple(map(one_line, [*notes, *remarks, *engine_notes])),
        )

    return world.on_root(conclude)


def _open(address: Address, world: World) -> StoredDataset:
    if not isinstance(address, StoredDataset):
        return _open(world.on_root(lambda: open_dataset(address)), world)
    if problems := contract_problems(address.manifest, address.recipe):
        raise VerificationError(address.name, problems)
    return address


def _plan_solves(
    dataset: StoredDataset, count: int | None, seed: int, solver: str, world: World
) -> tuple[Resimulator | None, int]:
    """What solves the rows again, if they have signals, and how many rows it solves."""
    if not isinstance(dataset.recipe, ScatteringRecipe):
        return None, 0
    if count == 0:
        # This spares loading an engine, which can start MPI.
        return Resimulator(dataset.acquisition, solvers.choose_engine(solver)), 0
    resimulator = Resimulator.of(dataset.manifest, dataset.recipe, solver, world)
    if count is None:
        resimulator, count = resimulator.within_default_time(seed)
    solving_here = min(count, world.ranks_on_machine())
    world.on_each(lambda: resimulator.check_memory(solving_here))
    return resimulator, count


def _check_shards(dataset: StoredDataset, checker: ShardChecker, world: World) -> list[ShardCheck]:
    """The ranks share the work, and only rank 0 gets the results."""
    shards = [shard for shard in dataset.manifest.shards if shard.path in checker.files]
    return world.map_on_root(checker, shards, f"Checking {dataset.name}")


def _read_earlier(dataset: StoredDataset, world: World) -> list[ShardCheck]:
    files, missing = world.on_root(lambda: fetch_files(dataset, world.progress))
    checker = ShardChecker(files, dataset.manifest.columns, RowTable(dataset, every_column=True))
    checks = _check_shards(dataset, checker, world)
    if problems := world.on_root(lambda: missing + _problems(checks)):
        raise VerificationError(dataset.name, problems)
    return checks


def _problems(checks: Checks) -> list[str]:
    return [problem for each in checks for problem in each.problems]


def _across_rows(
    dataset: StoredDataset, checks: Checks, earlier: StoredDataset | None, earlier_checks: Checks
) -> tuple[list[str], list[str]]:
    """The problems and notes that come from comparing rows, also with the earlier version's."""
    if not (parts := [each.lines for each in checks if each.lines is not None]):
        return [], []
    # A faulty shard has no digests, which become nulls.
    table = pa.concat_tables(parts, promote_options="default")
    problems, notes = leak_findings(table, dataset)
    # The rows of an unreadable shard would be reported a second time, as lost.
    if earlier and len(parts) == len(dataset.manifest.shards):
        earlier_table = pa.concat_tables(each.lines for each in earlier_checks)
        changes, summary = version_findings(dataset, table, earlier, earlier_table)
        problems, notes = list(dict.fromkeys(problems + changes)), notes + summary
    return problems, notes


def _statistics_problems(manifest: Manifest, checks: Checks) -> Iterator[str]:
    """Users normalise by the card's statistics, so these must be the rows' own."""
    measured = merge_statistics([each.statistics for each in checks])
    for name, stated in manifest.train_statistics.items():
        found = measured[name].model_dump() if name in measured else {}
        rounding = 1e-9 * max(abs(stated.minimum), abs(stated.maximum))
        for figure, value in stated.model_dump().items():
            actual = found.get(figure, math.nan)
            if not math.isclose(value, actual, rel_tol=1e-9, abs_tol=rounding):
                yield f"{MANIFEST_NAME}: the {figure} of {name} in train is {actual}, not {value}."
                break
