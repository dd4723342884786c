"""Run under a launcher by test_ranks.py. Each rank checks what it receives."""

import pytest

from sonoset.generators.world import World
from sonoset.schemas.errors import InputError

world = World.launched()
squares = [index**2 for index in range(7)]


def square(index):
    return index**2


def fail_on_last_rank(*_):
    if world.rank == world.size - 1:
        raise InputError("the last rank failed")


def fail():
    raise InputError("rank 0 failed")


assert world.on_root(lambda: world.rank) == 0
assert world.on_each(lambda: world.rank) == [0, 1, 2]
assert world.gather(lambda: world.rank) == ([0, 1, 2] if world.is_root else [])
assert world.scatter(lambda: list("abc")) == "abc"[world.rank]
assert world.broadcast(world.rank, sender=2) == 2
assert world.map(square, range(7), "") == squares
for count in (0, 2, 7):
    found = world.map_on_root(square, range(count) if world.is_root else (), "")
    assert found == (squares[:count] if world.is_root else [])
for collective in (world.gather, world.on_each, lambda work: world.map_on_root(work, "abc", "")):
    with pytest.raises(InputError, match="last rank"):
        collective(fail_on_last_rank)
for collective in (world.on_root, world.scatter):
    with pytest.raises(InputError, match="rank 0"):
        collective(fail)
print(f"rank {world.rank} agrees")
