"""Run under a launcher by test_ranks.py. Each rank checks what it receives."""

import functools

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
assert world.map(square, range(7), "") == squares
for count in (0, 2, 7):
    found = world.map_on_root(square, range(count), "")
    assert found == (squares[:count] if world.is_root else [])
for collective in (world.on_each, lambda work: world.map_on_root(work, "abc", "")):
    with pytest.raises(InputError, match="last rank"):
        collective(fail_on_last_rank)
with pytest.raises(InputError, match="rank 0"):
    world.on_root(fail)
with pytest.raises(RuntimeError, match=r"(?s)Traceback.*ZeroDivisionError"):
    world.on_each(lambda: 1 / (world.rank - 1))


def work_until(failing):
    """One rank fails, another finishes, and the third would never end by itself."""
    if world.rank == failing:
        raise InputError("planted")
    while world.rank != 1:
        world.stop_if_another_failed()


for failing in (0, 2):
    with pytest.raises(InputError, match="planted"):
        world.on_each(functools.partial(work_until, failing))
# No notice of those failures is left to stop later work.
assert world.on_each(lambda: world.stop_if_another_failed() or world.rank) == [0, 1, 2]
print(f"rank {world.rank} agrees")
