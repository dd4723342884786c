"""The MPI ranks of a job: finding them, sharing work among them, and stopping them together."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .ranks import World

__all__ = ["World"]


def __getattr__(name: str) -> Any:
    # Loaded on first use: `sonoset --help` imports the launcher, and must not wait for NumPy.
    if name == "World":
        from .ranks import World

        return World
    raise AttributeError(name)
