"""An exception on its way from one rank to the others."""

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
        # A bug: pickling would drop its traceback, and may not survive its type.
        return cls(RuntimeError("".join(traceback.format_exception(error))))
