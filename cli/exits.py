"""How the command ends when something goes wrong."""

import contextlib
import os
import sys
from collections.abc import Iterator


@contextlib.contextmanager
def one_message_on_failure() -> Iterator[None]:
    """Under MPI every rank gets the same error, so only the first prints it."""
    try:
        yield
    except Exception as error:
        from ..generators.launcher import launched_rank
        from ..schemas.errors import SonosetError

        if launched_rank(os.environ) != 0:
            sys.exit(1)
        if not isinstance(error, SonosetError | OSError | MemoryError):
            raise
        print(f"Error: {str(error) or 'Out of memory.'}", file=sys.stderr, flush=True)
        sys.exit(1)
