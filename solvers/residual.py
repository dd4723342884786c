"""The test that every solve must pass, whichever engine made it.

Reciprocity and energy balance are blind to a bad pivot. The residual of the equations is not, and
one fixed random mixture of the sources, or of the equations, is enough to show it.
"""

from functools import lru_cache

import numpy as np

from .medium import Array

MAX_RESIDUAL = 1e-8


class UnreliableSolve(Exception):
    """A solve that has to be done again by a more stable method."""


@lru_cache(maxsize=16)
def probe(count: int) -> Array:
    """Fixed complex weights of equal size and norm 1, with which to mix `count` sources."""
    weights = np.exp(2j * np.pi * np.random.default_rng(count).random(count)) / np.sqrt(count)
    weights.flags.writeable = False
    return weights


def check_residual(residual: Array) -> None:
    """Judge the residual of a `probe`'s mixture. A source's weights have a norm close to 1."""
    with np.errstate(all="ignore"):
        size = np.sqrt(np.square(residual.view(np.float64)).sum())
    if not size <= MAX_RESIDUAL:
        raise UnreliableSolve(f"its residual is {size:.1e}, and the limit is {MAX_RESIDUAL:.0e}")
