"""Jobs on three ranks that share one shard, in which each rank fails in turn: RECIPE SOURCE OUT."""

import sys
from pathlib import Path
from unittest import mock

from sonoset.cards import generate
from sonoset.generators.job.workspace import Workspace
from sonoset.generators.world import World
from sonoset.schemas import InputError, load_recipe

FAULTS = [(1, "leave_rows"), (2, "leave_rows"), (0, "take_rows"), (0, "write_shard")]

if __name__ == "__main__":
    world, recipe = World.launched(), load_recipe(Path(sys.argv[1]))
    source, out = sys.argv[2:]
    for rank, step in FAULTS:
        planted = mock.Mock(side_effect=InputError(f"{step} on {rank}"))
        method = planted if rank == world.rank else getattr(Workspace, step)
        with mock.patch.object(Workspace, step, method):
            try:
                generate(recipe, source, out, world=world)
            except InputError as error:
                messages = world.on_each(error.__str__)
                if world.is_root:
                    print(*messages, sep=", ")
    generate(recipe, source, out, world=world)
