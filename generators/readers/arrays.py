"""Users' `.npy` files, opened without reading them and without unpickling anything."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...schemas.errors import InputError
from .listing import SourceFile


def open_array(file: SourceFile) -> NDArray[Any]:
    """Map the file. Pages that were read count as this process's memory until it is dropped."""
    try:
        array = np.lib.format.open_memmap(file.path, mode="r")
    except OSError:
        raise
    except Exception as error:
        # NumPy parses the header as Python, and passes on whatever its parser raises.
        raise InputError(
            f"{file.name} is not a whole array of numbers as numpy.save writes it: it is cut "
            f"short, pickled or another kind of file ({error})."
        ) from error
    if array.dtype.kind not in "iuf":
        raise InputError(f"{file.name} holds {array.dtype} values, not real numbers.")
    return array
