"""Photos to sound-speed maps."""

from .rows import plan_photos

__all__ = ["plan_photos"]
