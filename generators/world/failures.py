"""An exception, wrapped so that it can be sent from one rank to the others."""

import traceback
from dataclasses import dataclass
from typing import Self

from ...schemas.errors import SonosetError


@dataclass(frozen=True)
class Failure:
    error: Exception

    @classmethod
    def of(cls, error: Exception) -> Self:
        if isinstance(error, SonosetError | OSError | MemoryError):
            return cls(error)
        # This is a bug. Pickling would drop its traceback, and its type may not be picklable.
        return cls(RuntimeError("".join(traceback.format_exception(error))))
