"""Sharing a job's rows evenly among any number of teams, without moving a shard's boundaries.

Dealing out whole shards would leave ranks idle: 505 shards take 500 ranks two rounds. Instead each
team gets an equal run of rows. Where a shard lies across two runs, one team writes it. The other
makes its part of that shard before anything else, and hands those rows over.
"""

from collections.abc import Sequence
from typing import NamedTuple

WRITING_COST = 0.2
"""The time to write a row, as a share of the time to make it. No stored byte depends on it."""
COPYING_COST = 0.2
"""The same for reading a row of the previous version."""


class Portion(NamedTuple):
    """Consecutive rows of one shard, which one team makes."""

    team: int
    shard: int
    offsets: range
    """Counted from the shard's first row."""
    is_writer: bool
    """Whether this team writes the shard. It then has the first portion, which may be empty."""


def schedule(lengths: Sequence[int], copied: Sequence[int], teams: int) -> list[Portion]:
    """Portions in the order of their rows, with the least possible load on the busiest team.

    Shard i has `lengths[i]` rows, of which its writer copies the first `copied[i]`.
    """
    too_little, enough = 0.0, (1 + WRITING_COST + COPYING_COST) * sum(lengths) + 1
    while enough - too_little > 0.25:
        load = (too_little + enough) / 2
        if load >= 1 and all(each.team < teams for each in _fill(lengths, copied, load)):
            enough = load
        else:
            too_little = load
    return _fill(lengths, copied, enough)


def _fill(lengths: Sequence[int], copied: Sequence[int], load: float) -> list[Portion]:
    """Give rows to one team after another, each up to `load` rows' worth of work."""
    portions: list[Portion] = []
    team, room, is_writing = 0, load, False
    for shard, (length, old) in enumerate(zip(lengths, copied, strict=True)):
        writing = WRITING_COST * length + COPYING_COST * old
        ending = []
        if writing > room and portions:
            # Too little room to write the shard, but enough to make its last rows.
            # A team that writes nothing skips them, since they would delay rows that are awaited.
            spare = min(max(int(room), 0), length - old) if is_writing else 0
            ending = [Portion(team, shard, range(length - spare, length), False)] * (spare > 0)
            team, room, length = team + 1, load, length - spare
        stop = min(length, old + max(int(room - writing), 0))
        room -= writing + stop - old
        portions.append(Portion(team, shard, range(stop), is_writer=True))
        is_writing = stop == length
        while (start := stop) < length:
            stop = min(length, start + int(load))
            team, room = team + 1, load - (stop - start)
            portions.append(Portion(team, shard, range(start, stop), is_writer=False))
        portions += ending
    return portions
