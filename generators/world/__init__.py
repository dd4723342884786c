"""The MPI ranks of a job: finding them, sharing work among them, and stopping them together."""

from .ranks import World

__all__ = ["World"]
