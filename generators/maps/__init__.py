"""Datasets from a user's own sound-speed maps."""

from .planning import plan_maps

__all__ = ["plan_maps"]
