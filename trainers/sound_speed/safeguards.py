"""Bounds on the speeds that an inversion seeks."""

from ...solvers import speed_bounds

__all__ = ["speed_bounds"]
