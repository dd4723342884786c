"""A sparse direct solver for complex symmetric systems, on any build of PETSc."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np
from scipy import sparse

from ...schemas.errors import SonosetError
from ..medium import Array
from ..residual import UnreliableSolve

# An analysis that reads the values would make the last digits depend on the first sample solved.
MUMPS_CONTROLS = {
    6: 0,  # no permutation by value
    8: 0,  # no scaling
    12: 1,  # no ordering by value
    14: 40,  # percent of spare memory, for delayed pivots
    27: 64,  # sources solved at a time
}
MUMPS_ORDERING, AMF, METIS = 7, 2, 5
"""Both orderings repeat, unlike Scotch. METIS gives faster solves, and every build has AMF."""


@cache
def load_petsc() -> Any:
    """PETSc, started on this rank alone: ranks that never solve take no part in it."""
    mpi = sys.modules.get("mpi4py.MPI")
    comm = mpi.COMM_SELF if mpi and mpi.Is_initialized() else None
    try:
        # PETSc's signal handlers would turn a scheduler's SIGTERM into a crash report.
        import_module("petsc4py").init(["sonoset", "-no_signal_handler"], comm=comm)
        return import_module("petsc4py.PETSc")
    except Exception as error:  # A broken build raises ImportError, OSError, ValueError and more.
        raise SonosetError(f"petsc4py is installed but cannot be loaded: {error}") from error


def best_package(is_shared: bool) -> str:
    """The best direct solver in this build of PETSc."""
    packages = ("mumps", "superlu_dist") if is_shared else ("mumps",)
    return next(filter(load_petsc().Sys.hasExternalPackage, packages), "petsc")


class PetscSolver:
    """LDLᵀ by MUMPS, or else an LU. `PETSC_OPTIONS` overrides either.

    The ranks of `comm` pass the same matrix and sources, and all get the whole solution. PETSc's
    own LU eliminates the unknowns in the order given.
    """

    def __init__(self, comm: Any = None) -> None:
        self._petsc, self._comm = load_petsc(), comm
        self._is_real = not np.issubdtype(self._petsc.ScalarType, np.complexfloating)
        self._ksp: Any = None
        self._pattern: tuple[Array, ...] = ()

    def factor(self, matrix: sparse.csr_array) -> None:
        if self._is_real:
            matrix = _as_real(matrix)
        pattern = (matrix.indptr, matrix.indices)
        with self._explained_errors():
            if self._ksp and all(map(np.array_equal, pattern, self._pattern)):
                self._matrix.setValuesCSR(*self._csr(matrix[self._own] if self._comm else matrix))
                self._matrix.assemble()
            else:
                self._set_up(matrix)
                self._pattern = pattern
            self._ksp.getPC().setUp()
        failed = bool(self._ksp.getPC().getFailedReason())
        if self._comm.allreduce(failed) if self._comm else failed:
            self._release()
            raise UnreliableSolve("PETSc's factorisation broke down")

    def solve(self, sources: sparse.csr_array) -> Array:
        petsc, count = self._petsc, sources.shape[1]
        if self._is_real:
            sources = _as_real(sources)[:, ::2]
        solved = np.zeros((self._sizes[0], count), petsc.ScalarType, order="F")
        with self._explained_errors():
            if self._sparse_factors:
                rows = self._csr(sources.T.tocsr())
                given = petsc.Mat().createAIJ(sources.shape[::-1], csr=rows, comm=petsc.COMM_SELF)
                self._sparse_factors.matSolve(
                    petsc.Mat().createTranspose(given), self._wrap(solved)
                )
            else:
                dense = sources[self._own].astype(petsc.ScalarType).toarray(order="F")
                blocks = self._wrap(dense), self._wrap(solved)
                self._ksp.matSolve(*blocks)
                for block in blocks:
                    block.destroy()  # Left to Python, a shared object's memory is freed late.
        if self._comm:
            own, solved = np.ascontiguousarray(solved), np.empty(sources.shape, solved.dtype)
            self._comm.Allgatherv(own, (solved, np.diff(self._bounds) * count))
        return solved[::2] + 1j * solved[1::2] if self._is_real else solved

    def _set_up(self, matrix: sparse.csr_array) -> None:
        petsc, size = self._petsc, matrix.shape[0]
        self._release()
        rank, ranks = (self._comm.rank, self._comm.size) if self._comm else (0, 1)
        self._bounds = size * np.arange(ranks + 1) // ranks
        self._own = slice(*self._bounds[rank : rank + 2])
        self._sizes = (self._own.stop - self._own.start, size)
        comm, own = self._comm or petsc.COMM_SELF, self._csr(matrix[self._own])
        self._matrix = petsc.Mat().createAIJ((self._sizes, self._sizes), csr=own, comm=comm)
        self._matrix.setOption(petsc.Mat.Option.SYMMETRIC, True)
        self._matrix.setOption(petsc.Mat.Option.SYMMETRY_ETERNAL, True)
        self._ksp = petsc.KSP().create(comm)
        self._ksp.setOperators(self._matrix)
        self._ksp.setType("preonly")
        self._ksp.setTolerances(rtol=1e-12)  # for users who choose an iterative method
        options, pc = petsc.Options(), self._ksp.getPC()
        package = options.getString("pc_factor_mat_solver_type", best_package(ranks > 1))
        if package == "petsc" and self._comm:
            pc.setType("redundant")
        else:
            pc.setType("cholesky" if package == "mumps" else "lu")
            pc.setFactorSolverType(package)
            if package == "petsc":
                pc.setFactorOrdering("natural")
        self._ksp.setFromOptions()
        self._sparse_factors = None
        if pc.getType() not in ("cholesky", "lu"):
            return
        pc.setFactorSetUpSolverType()
        if pc.getFactorSolverType() == "mumps":
            ordering = METIS if petsc.Sys.hasExternalPackage("metis") else AMF
            for control, value in (MUMPS_CONTROLS | {MUMPS_ORDERING: ordering}).items():
                pc.getFactorMatrix().setMumpsIcntl(control, value)
            # MUMPS saves half its solve on sparse sources, but takes them only past the KSP.
            if not self._comm and not any(name.startswith("ksp_") for name in options.getAll()):
                self._sparse_factors = pc.getFactorMatrix()

    def _csr(self, matrix: sparse.csr_array) -> tuple[Array, Array, Array]:
        index, scalar = self._petsc.IntType, self._petsc.ScalarType
        parts = (matrix.indptr, index), (matrix.indices, index), (matrix.data, scalar)
        starts, columns, values = (part.astype(kind, copy=False) for part, kind in parts)
        return starts, columns, values

    def _wrap(self, block: Array) -> Any:
        shape = (self._sizes, (self._petsc.DECIDE, block.shape[1]))
        return self._petsc.Mat().createDense(shape, array=block, comm=self._matrix.comm)

    @contextmanager
    def _explained_errors(self) -> Iterator[None]:
        try:
            yield
        except self._petsc.Error as error:
            self._release()
            lines = [line.split("] ", 1)[-1] for line in str(error).splitlines()[1:]]
            cause = " ".join(line for line in lines if "() at " not in line)
            raise SonosetError(
                f"PETSc failed, with error {error.ierr}; check PETSC_OPTIONS. {cause}"
            ) from error

    def _release(self) -> None:
        if self._ksp:
            self._ksp.destroy()
            self._matrix.destroy()
        self._ksp = self._sparse_factors = None


def _as_real(matrix: sparse.csr_array) -> sparse.csr_array:
    """The real matrix that maps each (Re p, Im p) to (Re b, −Im b). It keeps the symmetry."""
    real, imag = matrix.data.real, matrix.data.imag
    blocks = np.stack([real, -imag, -imag, -real], axis=1).reshape(-1, 2, 2)
    shape = (2 * matrix.shape[0], 2 * matrix.shape[1])
    return sparse.bsr_array((blocks, matrix.indices, matrix.indptr), shape).tocsr()
