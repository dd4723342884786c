"""Photos to sound-speed maps."""

from .planning import plan_photos

__all__ = ["plan_photos"]
