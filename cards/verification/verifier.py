"""All checks in their order, with the shards dealt to the ranks."""

import math
from collections.abc import Container, Iterator, Mapping
from pathlib import Path

from ...generators.job.statistics import merge_statistics
from ...generators.world import World
from ...schemas.errors import InputError
from ...schemas.manifest import CARD_NAME, MANIFEST_NAME, Manifest, ShardRecord, Statistics
from ...schemas.scattering import ScatteringRecipe
from ..dataset import StoredDataset, open_dataset
from .card import card_problems
from .contract import contract_problems
from .files import checksum_problem, fetch_files, unlisted_files
from .leaks import leak_findings
from .report import Verification, VerificationError, one_line
from .resimulation import Resimulator, sample_rows
from .shards import ShardCheck, check_shard


def verify(
    address: str | Path | StoredDataset,
    *,
    all_rows: bool = False,
    sample: int | None = None,
    seed: int = 0,
    solver: str = "auto",
    world: World | None = None,
) -> Verification:
    """Check every file and row, or raise `VerificationError`. Under MPI, call it on every rank.

    `sample` rows drawn by `seed` are solved again, or `all_rows`. By default the sample is 16 rows,
    and fewer where a solve is slow. `auto` prefers the engine that did not make the dataset.
    """
    world = world or World()
    if sample is not None and (all_rows or sample < 0):
        raise InputError("Give --sample a count of 0 or more, or give --all, but not both.")
    dataset = (
        address
        if isinstance(address, StoredDataset)
        else world.on_root(lambda: open_dataset(address))
    )
    manifest = dataset.manifest
    if problems := contract_problems(manifest, dataset.recipe):
        raise VerificationError(dataset.name, problems)
    rows = sum(manifest.splits.values())
    resimulator, to_resolve = _plan_solves(
        dataset, rows if all_rows else sample, seed, solver, world
    )
    files, problems, notes = world.on_root(lambda: _check_files(dataset, world))

    def check(shard: ShardRecord) -> ShardCheck:
        chosen = to_resolve.get(shard.path, ())
        return check_shard(shard, files[shard.path], manifest.columns, resimulator, chosen)

    shards = [shard for shard in manifest.shards if shard.path in files]
    checks = world.map(check, shards, "Checking shards")
    readable = [shard for shard, each in zip(shards, checks, strict=True) if each.is_readable]
    if readable:
        leaks, overlaps = world.on_root(lambda: leak_findings(readable, files, dataset.recipe))
        problems, notes = problems + leaks, notes + overlaps
    problems += [problem for each in checks for problem in each.problems]
    if not problems:
        problems += _statistics_problems(manifest, merge_statistics(c.statistics for c in checks))
    if problems:
        raise VerificationError(dataset.name, problems)
    return Verification(
        name=dataset.name,
        rows=rows,
        shards=len(shards),
        resolved=sum(each.resolved for each in checks),
        engine=resimulator.engine if resimulator else None,
        largest_difference=max(each.largest_difference for each in checks),
        notes=tuple(map(one_line, notes)),
    )


def _plan_solves(
    dataset: StoredDataset, count: int | None, seed: int, solver: str, world: World
) -> tuple[Resimulator | None, Mapping[str, Container[int]]]:
    if not isinstance(dataset.recipe, ScatteringRecipe):
        return None, {}
    resimulator = Resimulator.of(dataset.manifest, dataset.acquisition, solver)
    count = resimulator.default_sample() if count is None else count
    if count:
        solving_here = min(count, world.ranks_on_machine())
        world.on_each(lambda: resimulator.check_memory(solving_here))
    return resimulator, sample_rows(dataset.manifest, count, seed)


def _check_files(
    dataset: StoredDataset, world: World
) -> tuple[dict[str, Path], list[str], list[str]]:
    """All that may reach the Hub happens here, on the root: its cache's locks can hang ranks."""
    files, problems = fetch_files(dataset, world.progress)
    for record in dataset.manifest.files:
        if record.path in files and (problem := checksum_problem(record, files[record.path])):
            problems.append(problem)
    stale, notes = unlisted_files(dataset.manifest, dataset.store.listing())
    return files, problems + stale + card_problems(dataset, files.get(CARD_NAME)), notes


def _statistics_problems(manifest: Manifest, measured: Mapping[str, Statistics]) -> Iterator[str]:
    """Users normalise by the card's statistics."""
    for name, stated in manifest.train_statistics.items():
        found = measured[name].model_dump() if name in measured else {}
        rounding = 1e-9 * max(abs(stated.minimum), abs(stated.maximum))
        for figure, value in stated.model_dump().items():
            actual = found.get(figure, math.nan)
            if not math.isclose(value, actual, rel_tol=1e-9, abs_tol=rounding):
                yield f"{MANIFEST_NAME}: the {figure} of {name} in train is {actual}, not {value}."
                break
