"""A sparse direct solver for complex symmetric systems, on any build of PETSc."""

import sys
from functools import cache
from typing import Any

import numpy as np
from scipy import sparse

from ..schemas.errors import SonosetError, import_extra
from .medium import Array
from .residual import UnreliableSolve

# An analysis that reads the values would make the last digits depend on the first sample solved.
MUMPS_CONTROLS = {
    6: 0,  # no permutation by value
    8: 0,  # no scaling
    12: 1,  # no ordering by value
    14: 40,  # percent of spare memory, for delayed pivots
}
MUMPS_ORDERING, MUMPS_PORD = 7, 4


@cache
def load_petsc() -> Any:
    """PETSc, started on this rank alone: ranks that never solve take no part in it."""
    mpi = sys.modules.get("mpi4py.MPI")
    # PETSc's signal handlers would turn a scheduler's SIGTERM into a crash report.
    import_extra("petsc4py", "petsc").init(
        ["sonoset", "-no_signal_handler"], comm=mpi.COMM_SELF if mpi else None
    )
    return import_extra("petsc4py.PETSc", "petsc")


class PetscSolver:
    """LDLᵀ by MUMPS, or else PETSc's own LU. `PETSC_OPTIONS` overrides either.

    The ranks of `comm` pass the same matrix and sources, and all get the whole solution. One rank
    alone eliminates the unknowns in the order given.
    """

    def __init__(self, comm: Any = None) -> None:
        self._petsc, self._comm = load_petsc(), comm
        self._is_real = not np.issubdtype(self._petsc.ScalarType, np.complexfloating)
        self._ksp: Any = None
        self._pattern: tuple[Array, ...] = ()

    def factor(self, matrix: sparse.csr_array) -> None:
        petsc = self._petsc
        if self._is_real:
            matrix = _as_real(matrix)
        size, rank, ranks = (
            matrix.shape[0],
            *((self._comm.rank, self._comm.size) if self._comm else (0, 1)),
        )
        self._bounds = size * np.arange(ranks + 1) // ranks
        self._own = slice(*self._bounds[rank : rank + 2])
        self._sizes = (self._own.stop - self._own.start, size)
        own = matrix[self._own] if self._comm else matrix
        csr = (
            own.indptr.astype(petsc.IntType, copy=False),
            own.indices.astype(petsc.IntType, copy=False),
            own.data.astype(petsc.ScalarType, copy=False),
        )
        pattern = (matrix.indptr, matrix.indices)
        try:
            if self._ksp and all(map(np.array_equal, pattern, self._pattern)):
                self._matrix.setValuesCSR(*csr)
                self._matrix.assemble()
            else:
                self._set_up(csr)
                self._pattern = pattern
            self._ksp.getPC().setUp()
        except petsc.Error as error:
            self._release()
            cause = [line for line in str(error).splitlines() if "() at " not in line]
            raise SonosetError(
                f"PETSc could not factor the system; check PETSC_OPTIONS: {' '.join(cause)}"
            ) from error
        if self._ksp.getPC().getFailedReason():
            self._release()
            raise UnreliableSolve("PETSc's factorisation broke down")

    def solve(self, sources: Array) -> Array:
        petsc, count = self._petsc, sources.shape[1]
        if self._is_real:
            sources = np.stack([sources.real, -sources.imag], axis=1).reshape(-1, count)
        given = np.asfortranarray(sources[self._own], petsc.ScalarType)
        solved = np.zeros_like(given)
        shape = (self._sizes, (petsc.DECIDE, count))
        blocks = [
            petsc.Mat().createDense(shape, array=array, comm=self._matrix.comm)
            for array in (given, solved)
        ]
        self._ksp.matSolve(*blocks)
        for block in blocks:
            block.destroy()
        if self._comm:
            own, solved = np.ascontiguousarray(solved), np.empty(sources.shape, solved.dtype)
            self._comm.Allgatherv(own, (solved, np.diff(self._bounds) * count))
        return solved[::2] + 1j * solved[1::2] if self._is_real else solved

    def _set_up(self, csr: tuple[Array, Array, Array]) -> None:
        petsc = self._petsc
        self._release()
        comm = self._comm or petsc.COMM_SELF
        self._matrix = petsc.Mat().createAIJ((self._sizes, self._sizes), csr=csr, comm=comm)
        self._matrix.setOption(petsc.Mat.Option.SYMMETRIC, True)
        self._matrix.setOption(petsc.Mat.Option.SYMMETRY_ETERNAL, True)
        self._ksp = petsc.KSP().create(comm)
        self._ksp.setOperators(self._matrix)
        self._ksp.setType("preonly")
        self._ksp.setTolerances(rtol=1e-12)  # for users who choose an iterative method
        package = petsc.Options().getString("pc_factor_mat_solver_type", self._best_package())
        pc = self._ksp.getPC()
        if package == "petsc" and self._comm:
            pc.setType("redundant")
        else:
            pc.setType("cholesky" if package == "mumps" else "lu")
            pc.setFactorSolverType(package)
            if not self._comm:
                pc.setFactorOrdering("natural")
        self._ksp.setFromOptions()
        if pc.getType() in ("cholesky", "lu") and package == "mumps":
            pc.setFactorSetUpSolverType()
            factors = pc.getFactorMatrix()
            ordering = {MUMPS_ORDERING: MUMPS_PORD} if self._comm else {}
            for control, value in (MUMPS_CONTROLS | ordering).items():
                factors.setMumpsIcntl(control, value)

    def _best_package(self) -> str:
        packages = ("mumps", "superlu_dist") if self._comm else ("mumps",)
        return next(filter(self._petsc.Sys.hasExternalPackage, packages), "petsc")

    def _release(self) -> None:
        if self._ksp:
            self._ksp.destroy()
            self._matrix.destroy()
        self._ksp = None


def _as_real(matrix: sparse.csr_array) -> sparse.csr_array:
    """The symmetric real system that maps each (Re p, Im p) to (Re b, −Im b)."""
    real, imag = matrix.data.real, matrix.data.imag
    blocks = np.stack([real, -imag, -imag, -real], axis=1).reshape(-1, 2, 2)
    return sparse.bsr_array((blocks, matrix.indices, matrix.indptr)).tocsr()
