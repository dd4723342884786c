"""Which engine serves a job. Nothing here loads PETSc or starts MPI."""

from importlib import metadata, util

from ..schemas import InputError, SonosetError
from ..schemas.scattering import Engine

MAX_REDUCED_GRID_SIZE = 256
"""Past this size PETSc solves the whole grid: the rim's dense block would be too large for it."""


def installed_engines() -> tuple[Engine, ...]:
    return ("frontal", "petsc") if util.find_spec("petsc4py") else ("frontal",)


def choose_engine(requested: str = "auto", *, ranks_per_solve: int = 1) -> Engine:
    """The engine for a job. `auto` is `frontal`, unless several ranks share each solve."""
    if requested not in ("auto", "petsc", "frontal"):
        raise InputError(f"unknown solver {requested!r}; the solvers are auto, petsc and frontal")
    if ranks_per_solve < 1:
        raise InputError(f"a solve needs at least one rank, not {ranks_per_solve}")
    if requested == "frontal" and ranks_per_solve > 1:
        raise InputError("ranks can share a solve with the petsc solver only, not with frontal")
    if requested != "petsc" and ranks_per_solve == 1:
        return "frontal"
    if "petsc" not in installed_engines():
        raise SonosetError(
            "The petsc solver needs petsc4py, which is not installed. Run: "
            "conda install -c conda-forge 'petsc=*=complex_*' petsc4py (or pip install '.[petsc]' "
            "in sonoset's checkout). The frontal solver needs neither, with one rank to a solve."
        )
    return "petsc"


def engine_versions(engine: str) -> dict[str, str]:
    """The versions of the libraries on which this engine's last digits depend."""
    own = ("petsc4py",) if engine == "petsc" else ()
    return {name: metadata.version(name) for name in (*own, "numba", "numpy", "scipy")}
