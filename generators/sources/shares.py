"""Dealing groups to splits, from the recipe's shares and the seed alone."""

from collections.abc import Iterable, Mapping

from ...schemas.recipe import SPLITS
from ..plan import digest

Shares = Mapping[str, float]
"""The fraction of the groups that each split gets, by the names in `SPLITS`."""

_DEALING_ORDER = ("test", "validation", "train")
_ROUNDING = 1e-9


def split_shares(validation_fraction: float, test_fraction: float) -> dict[str, float]:
    """The shares of all three splits. `train` gets what the other two leave."""
    train = 1 - validation_fraction - test_fraction
    shares = (train if train > _ROUNDING else 0.0, validation_fraction, test_fraction)
    return dict(zip(SPLITS, shares, strict=True))


def apportion(count: int, shares: Shares) -> dict[str, int]:
    """How many of `count` groups each split gets.

    A held-out split gets its rounded share, and `train` the rest. Each split with a share gets at
    least one group. If there are too few for that, `train` is served first, and then `test`.
    """
    served = [split for split in ("train", "test", "validation") if shares[split]][:count]
    sizes = {s: max(1, round(shares[s] * count)) if s in served else 0 for s in SPLITS}
    if served:
        sizes[served[0]] = max(1, sizes[served[0]] + count - sum(sizes.values()))
    while sum(sizes.values()) > count:
        sizes[max(sizes, key=sizes.__getitem__)] -= 1
    return sizes


def split_by_hash(group: str, shares: Shares, seed: int) -> str:
    """The split that `assign_splits` tends to give a group when there are very many."""
    rank = int(digest([seed, group]), 16) / 2**256
    if rank < shares["test"]:
        return "test"
    return "validation" if rank < 1 - shares["train"] else "train"


def assign_splits(
    groups: Iterable[str], shares: Shares, seed: int, placed: Mapping[str, int] | None = None
) -> dict[str, str]:
    """Give each group a split.

    The groups are ranked by a hash of the seed and their name. The first go to `test`, the next to
    `validation` and the rest to `train`. So their order does not matter, and adding or removing
    one moves at most three others.

    Args:
        groups: The names of the groups that have no split yet. Repeats count once.
        shares: From `split_shares`.
        seed: The recipe's seed.
        placed: How many other groups each split already holds, as in an earlier version. The new
            groups go to the splits that are short of their share of the total.

    Returns:
        Each group's split, in the order of the ranking.
    """
    ranked = sorted(set(groups), key=lambda group: digest([seed, group]))
    held = {split: (placed or {}).get(split, 0) for split in SPLITS}
    targets = apportion(len(ranked) + sum(held.values()), shares)
    # Each free place, after how full its split is by then. Where one split holds more than its
    # share, the others cannot all be filled, and the emptiest are served first.
    places = [(n / targets[s], s) for s in _DEALING_ORDER for n in range(held[s], targets[s])]
    filled = sorted(places, key=lambda place: place[0])[: len(ranked)]
    splits = sorted((split for _, split in filled), key=_DEALING_ORDER.index)
    return dict(zip(ranked, splits, strict=True))
