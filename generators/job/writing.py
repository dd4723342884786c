"""Writing a job's unfinished shards."""

import itertools
from collections.abc import Iterator, Sequence

from ...schemas import Manifest, SonosetError
from ..plan import Row
from ..sources.groups import group_by
from ..world import World
from ..world.teams import Solver
from .checks import check_disk
from .description import Job
from .folder import START_AFRESH, OutputFolder
from .shards import Shard, equal_runs
from .statistics import merge_statistics
from .workspace import FinishedShard, Workspace


def claim_folder(job: Job, folder: OutputFolder) -> Workspace | Manifest:
    """Take the folder for this job, or return its manifest if it is finished. Call on rank 0."""
    if not folder.identity():
        check_disk(job, folder.path)
    return folder.claim(job.identity())


def check_complete(manifest: Manifest, folder: OutputFolder, world: World) -> None:
    """Check that all files of a finished folder are intact. Call on every rank."""
    intact = world.map(lambda each: each.matches(folder.path), manifest.records, "Checking files")
    if not all(intact):
        raise SonosetError(
            f"{folder.path} was finished, but {manifest.records[intact.index(False)].path} has "
            f"been changed or removed since. {START_AFRESH}"
        )


def write_shards(job: Job, workspace: Workspace) -> Manifest:
    """Write the unfinished shards, and return a manifest that lists them. Call on every rank."""
    shards, world = job.shards(), job.team.world
    staged = world.on_root(lambda: workspace.prepare(shards))
    found = world.map(workspace.checked_record, staged, "Checking finished shards")
    finished = {each.record.path: each for each in found if each}
    if finished:
        world.progress.note(f"Resuming: {len(finished):,} of {len(shards):,} shards are finished.")
    if unfinished := [shard for shard in shards if shard.path not in finished]:
        finished |= {each.record.path: each for each in _write(job, unfinished, workspace)}
    in_order, identity = [finished[shard.path] for shard in shards], world.on_root(job.identity)
    training = [each.statistics for each in in_order if each.record.split == "train"]
    return Manifest(
        kind=job.recipe.kind,
        engine=job.simulation.engine if job.simulation else None,
        accuracy=job.accuracy,
        versions=identity.versions,
        inputs_digest=identity.inputs_digest,
        columns=job.columns,
        splits=dict(job.plan.split_rows),
        train_statistics=merge_statistics(training),
        provenance=job.plan.provenance,
        lineage=job.lineage,
        shards=tuple(each.record for each in in_order),
    )


def _write(job: Job, shards: Sequence[Shard], workspace: Workspace) -> list[FinishedShard]:
    """Each team makes an equal share of the copied rows, and of the new ones.

    It writes the shards that lie wholly in its share, and leaves its other rows in the workspace.
    All ranks then join those pieces into the remaining shards.
    """
    team, world, solver = job.team, job.team.world, job.solver()
    old = [each.part(slice(job.old_row_count(each))) for each in shards]
    new = [each.part(slice(job.old_row_count(each), None)) for each in shards]
    dealt = [*equal_runs(old, team.count), *equal_runs(new, team.count)]
    pieces = group_by((piece for _, piece in dealt), lambda piece: piece.path)
    own = [piece for number, piece in dealt if number == team.number and team.is_leader]
    total, own_total = (sum(len(each.indices) for each in parts) for parts in (shards, own))
    # As in `World.map`, rank 0's progress stands for the others'.
    steps = (total * (n + 1) // own_total - total * n // own_total for n in itertools.count())

    def rows(piece: Shard, solve: Solver | None) -> Iterator[Row]:
        for row in job.rows(piece, solve):
            world.stop_if_another_failed()
            yield row
            world.progress.advance(next(steps))

    def make_own() -> list[FinishedShard]:
        with team.solving(solver) as solve:
            whole = (each for each in own if len(pieces[each.path]) == 1)
            finished = [workspace.write_shard(e, job.columns, rows(e, solve)) for e in whole]
            # These come last, since a resumed job makes them again.
            for piece in (each for each in own if len(pieces[each.path]) > 1):
                workspace.leave_rows(piece, rows(piece, solve))
            return finished

    def join(shard: Shard) -> FinishedShard:
        left = itertools.chain.from_iterable(map(workspace.take_rows, pieces[shard.path]))
        return workspace.write_shard(shard, job.columns, left)

    world.progress.start("Rows", job.row_count, job.row_count - total)
    finished = list(itertools.chain(*world.on_each(make_own)))
    own_redone = job.simulation.simulator.redone if job.simulation and team.is_leader else 0
    if redone := sum(world.on_each(lambda: own_redone)):
        world.progress.note(f"{redone:,} inaccurate solves were repeated with a slower method.")
    shared = [each for each in shards if len(pieces[each.path]) > 1]
    return finished + world.map(join, shared, "Joining shards")
