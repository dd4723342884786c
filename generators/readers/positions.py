"""The positions of a scanner's elements, from a table or an array."""

import itertools
import re
from pathlib import Path

import numpy as np

from ...schemas.acquisition import MAX_ELEMENT_COUNT
from ...schemas.errors import InputError, unreadable_as
from ...schemas.text import open_text, printable_line
from .arrays import ARRAY_SUFFIXES, list_arrays, the_only
from .listing import SourceFile
from .tables import heading_key, read_headings, read_table

METRES_PER_UNIT = {"m": 1.0, "cm": 1e-2, "mm": 1e-3, "": 1.0}
MAX_REACH_M = 1.0
"""No scanner is this large, so a position beyond it is in another unit."""
MAX_DEPTH_SPREAD = 1e-3
"""Elements lie in one plane if their z varies by less than this share of the scanner's width."""

_AXES = {axis: [f"{axis}_{unit}".strip("_") for unit in METRES_PER_UNIT] for axis in "xyz"}
_NUMBER = ["element", "element number", "element index", "element id", "channel", "index", "id"]
_ELEMENT_NUMBER = re.compile(r"[A-Za-z _]*(\d{1,9})(?:[.,]0+)?")
"""As in `7`, `7.0` or `ch07`."""


def read_positions(path: Path | str) -> np.ndarray:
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
    if not 2 <= len(positions) <= MAX_ELEMENT_COUNT or positions.shape[1] not in (2, 3):
        raise InputError(f"{path} must list from 2 to {MAX_ELEMENT_COUNT:,} elements, as x and y.")
    plane, depths = positions[:, :2], positions[:, 2:]
    # NaN fails both comparisons.
    if not (reach := np.abs(plane).max()) < MAX_REACH_M:
        raise InputError(
            f"{path} puts an element {reach:g} m from the centre. Positions are in metres, unless "
            "a table's headings say otherwise, as in: element, x_mm, y_mm."
        )
    if depths.size and not np.ptp(depths) <= MAX_DEPTH_SPREAD * np.ptp(plane):
        raise InputError(f"{path} has a third coordinate that varies. Give two columns, x and y.")
    return plane


def _from_array(path: Path) -> np.ndarray:
    arrays = list_arrays(SourceFile(str(path), str(path)))
    pairs = (each for each in arrays.values() if len(each.shape) == 2 and min(each.shape) in (2, 3))
    fitting = [each for each in pairs if max(each.shape) <= MAX_ELEMENT_COUNT]
    request = f"{path} must hold one array of (M, 2) or (2, M), with M up to {MAX_ELEMENT_COUNT:,}."
    return _elements_in_rows(the_only(fitting, arrays, request).read().astype(float))


def _elements_in_rows(values: np.ndarray) -> np.ndarray:
    return values.T if len(values) < values.shape[1] else values


def _from_text(path: Path) -> np.ndarray:
    required = {axis: _AXES[axis] for axis in "xy"}
    headings = set(map(heading_key, read_headings(path, required)))
    if not headings:
        try:
            return _elements_in_rows(_bare_numbers(path))
        except (ValueError, TypeError) as error:
            raise InputError(
                f"{path} has no heading row such as x,y or x_mm,y_mm, and is no plain grid of "
                f"numbers either: {printable_line(str(error))[:120]}"
            ) from error
    units = {
        axis: METRES_PER_UNIT[name[2:]]
        for axis, names in _AXES.items()
        for name in reversed(names)
        if heading_key(name) in headings
    }
    table = read_table(path, required, {"z": _AXES["z"], "number": _NUMBER})
    rows = list(itertools.islice(table, MAX_ELEMENT_COUNT + 1))
    # A table that numbers its elements may have been sorted by another column since.
    numbered = {int(n[1]): e for e in rows if (n := _ELEMENT_NUMBER.fullmatch(e[1]["number"]))}
    if len(numbered) == len(rows):
        rows = [numbered[number] for number in sorted(numbered)]
    lengths = [[_length(row[axis], path, line) for axis in units] for line, row in rows]
    return np.reshape(lengths, (-1, len(units))) * list(units.values())


def _bare_numbers(path: Path) -> np.ndarray:
    """As NumPy and MATLAB write them. Any comment but `# x y` might state a unit or an order."""
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        import pandas

        return pandas.read_excel(path, header=None, nrows=MAX_ELEMENT_COUNT + 1).to_numpy(float)
    with open_text(path) as stream:
        text = re.sub(r"\A#\s*x\s+y\s*\n", "", stream.read(200 * MAX_ELEMENT_COUNT))
    # Between semicolons or tabs, a comma is the decimal mark.
    text = text.replace(",", "." if ";" in text or "\t" in text else " ")
    lines = re.sub('[;"]', " ", text).replace("−", "-").splitlines()
    return np.array([line.split() for line in lines if line.strip()], dtype=float, ndmin=2)


def _length(cell: str, path: Path, line: int) -> float:
    with unreadable_as(f"{path}, line {line}: the coordinate {cell!r} is not a number."):
        return float(np.asarray_chkfinite(cell.replace("−", "-").replace(",", "."), float))
