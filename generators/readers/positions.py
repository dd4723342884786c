"""The positions of a scanner's elements, from a table or an array."""

import math
import re
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...schemas.acquisition import MAX_ELEMENT_COUNT
from ...schemas.errors import InputError
from ...schemas.text import open_text
from .arrays import ARRAY_SUFFIXES, list_arrays
from .listing import SourceFile
from .tables import heading_key, read_headings, read_numbered_table

METRES_PER_UNIT = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "": 1.0}
MAX_REACH_M = 1.0
"""No scanner is this large, so a position beyond it is in another unit."""
MAX_DEPTH_SPREAD = 1e-3
"""Elements lie in one plane if their z varies by less than this share of the scanner's width."""

_AXES = {axis: [f"{axis}_{unit}".strip("_") for unit in METRES_PER_UNIT] for axis in "xyz"}
_NUMBER = ["element", "element number", "element index", "element id", "channel", "index", "id"]
_ELEMENT_NUMBER = re.compile(r"[A-Za-z _]*(\d{1,9})(?:[.,]0+)?")
"""As in `7`, `7.0` or `ch07`."""


def read_positions(path: Path | str) -> NDArray[np.float64]:
    """Read the (x, y) of each element, for `Acquisition(positions_m=...)`.

    Args:
        path: A CSV or xlsx table with the columns `x` and `y`, in metres unless their headings
            name a unit, as `x_mm` does. Or such a table with no heading, or an
            `.npy`, `.npz`, `.mat` or HDF5 file with one array of (M, 2) or (2, M), in metres.

    Returns:
        The positions in metres, shape (M, 2).
    """
    path = Path(path)
    if not path.is_file():
        raise InputError(f"The positions file {path} is not a file.")
    positions = _from_array(path) if path.suffix.lower() in ARRAY_SUFFIXES else _from_text(path)
    if not 2 <= len(positions) <= MAX_ELEMENT_COUNT:
        raise InputError(f"{path} must list from 2 to {MAX_ELEMENT_COUNT:,} elements.")
    if not np.isfinite(positions).all():
        raise InputError(f"{path} holds a position that is NaN or infinite.")
    plane, depths = positions[:, :2], positions[:, 2:]
    if depths.size and (np.diff(plane[:, 0]) == 1).all():
        raise InputError(f"{path} seems to number its elements. Head its columns element, x and y.")
    if depths.size and np.ptp(depths) > MAX_DEPTH_SPREAD * np.ptp(plane):
        raise InputError(f"{path} has a third coordinate that varies. Give two columns, x and y.")
    if (reach := np.abs(plane).max()) >= MAX_REACH_M:
        raise InputError(
            f"{path} puts an element {reach:g} m from the centre. Positions are in metres; if "
            "these are millimetres, divide them by 1000, or head a table's columns x_mm and y_mm."
        )
    return plane


def _from_array(path: Path) -> NDArray[np.float64]:
    arrays = list_arrays(SourceFile(str(path), str(path)))
    fitting = [
        each
        for each in arrays.values()
        if len(each.shape) == 2
        and min(each.shape) in (2, 3)
        and max(each.shape) <= MAX_ELEMENT_COUNT
    ]
    if len(fitting) != 1:
        held = ", ".join(f"{name} {each.shape}".strip() for name, each in arrays.items()) or "none"
        raise InputError(
            f"{path} must hold exactly one array of shape (M, 2) or (2, M), for up to "
            f"{MAX_ELEMENT_COUNT:,} elements. It holds: {held}."
        )
    return _elements_in_rows(np.array(fitting[0].read(), np.float64))


def _elements_in_rows(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values.T if len(values) < values.shape[1] else values


def _from_text(path: Path) -> NDArray[np.float64]:
    required = {axis: _AXES[axis] for axis in "xy"}
    headings = set(map(heading_key, read_headings(path, required)))
    if not headings and (values := _bare_numbers(path)) is not None:
        return _elements_in_rows(values)
    units = {
        axis: METRES_PER_UNIT[name[2:]]
        for axis, names in _AXES.items()
        for name in reversed(names)
        if heading_key(name) in headings
    }
    positions, numbers = [], []
    for line, row in read_numbered_table(path, required, {"z": _AXES["z"], "number": _NUMBER}):
        positions.append([unit * _length(row[axis], path, line) for axis, unit in units.items()])
        numbers.append(row["number"])
        if len(positions) > MAX_ELEMENT_COUNT:
            break
    # A table that numbers its elements may have been sorted by another column since.
    order = [int(found[1]) for each in numbers if (found := _ELEMENT_NUMBER.fullmatch(each))]
    if len(set(order)) < len(numbers):
        return np.array(positions)
    return np.array(positions)[np.argsort(order)]


def _bare_numbers(path: Path) -> NDArray[np.float64] | None:
    """Two or three columns with no heading, as NumPy and MATLAB write them, or else None."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        import pandas

        text = pandas.read_excel(path, header=None, nrows=MAX_ELEMENT_COUNT + 1).to_csv(
            sep=";", header=False, index=False
        )
    else:
        with open_text(path) as stream:
            text = stream.read(200 * MAX_ELEMENT_COUNT)
    comments = " ".join(re.findall("#.*", text)).lower()
    if re.search(r"(?<![a-z])([cmuµ]m(?![a-z])|y[\W_m]+x(?![a-z]))", comments):
        raise InputError(
            f"{path} states a unit or an order of columns in a comment. Save it as CSV, with "
            "commas between headings such as x_mm and y_mm."
        )
    # Between semicolons or tabs, a comma is the decimal mark.
    text = text.replace(",", "." if ";" in text or "\t" in text else " ").replace(";", " ")
    try:
        values = np.loadtxt(text.splitlines(), ndmin=2) if text.strip() else np.empty((0, 0))
    except ValueError:
        return None
    return values if min(values.shape) in (2, 3) else None


def _length(cell: str, path: Path, line: int) -> float:
    try:
        length = float(cell.replace("−", "-").replace(",", "."))
    except ValueError:
        length = math.nan
    if not math.isfinite(length):
        raise InputError(f"{path}, line {line}: the coordinate {cell!r} is not a number.")
    return length
