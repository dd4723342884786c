"""Sound-speed maps from label volumes of breasts."""

from .planning import plan_phantoms
from .synthetic import write_synthetic_breasts

__all__ = ["plan_phantoms", "write_synthetic_breasts"]
