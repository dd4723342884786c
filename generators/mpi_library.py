"""The MPI library under mpi4py, and which launchers can start it.

A launcher tells its processes about each other through one of two protocols, PMI or PMIx. Given the
wrong one, an MPI library either aborts or lets every process believe that it is alone.
"""

import os
import subprocess
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Self

from .launcher import launcher_name

OPEN_MPI = "Open MPI"
PMI, PMIX = "pmi2", "pmix"
"""The protocols, by the names of Slurm's plugins for them."""


def import_mpi() -> ModuleType:
    """Import `mpi4py.MPI` without starting MPI."""
    import mpi4py

    # These options are read once, so they do not affect a program that has imported it already.
    mpi4py.rc(initialize=False, finalize=True)
    # mpi4py warns about some of the mismatches that `MpiLibrary.mismatch` explains.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        from mpi4py import MPI
    return MPI


@dataclass(frozen=True)
class MpiLibrary:
    vendor: str
    version: tuple[int, ...]
    description: str
    """What MPI_Get_library_version says. MPICH includes the options that it was built with."""

    @classmethod
    def of_mpi4py(cls) -> Self:
        mpi = import_mpi()
        vendor, version = mpi.get_vendor()
        return cls(vendor, version, mpi.Get_library_version())

    def __str__(self) -> str:
        return f"{self.vendor} {'.'.join(map(str, self.version))}"

    def speaks(self, protocol: str) -> bool | None:
        """Whether a launcher can start it through `PMI` or `PMIX`. None if that cannot be told."""
        description = self.description.lower()
        if self.vendor == OPEN_MPI:
            return protocol == PMIX or (self.version < (5,) and _open_mpi_has_pmi2())
        if "cray" in description or "MPIR_CVAR_PMI_VERSION" in os.environ:
            return None
        if self.vendor == "MPICH" or self.vendor.startswith("MVAPICH"):
            if "--with-pmix" in description or "pmi=pmix" in description:
                return protocol == PMIX or None
            return protocol == PMI
        return None

    def mismatch(self, environment: Mapping[str, str]) -> bool:
        """Whether the launcher of this process is known to be unable to start this library."""
        if launcher_name(environment) is None or "PALS_RANKID" in environment:
            return False
        variables = {PMI: "PMI_RANK", PMIX: "PMIX_RANK"}
        offered = [protocol for protocol, name in variables.items() if name in environment]
        if not offered:
            return self.vendor == OPEN_MPI
        return all(self.speaks(protocol) is False for protocol in offered)

    def remedy(self) -> str:
        plugins = [protocol for protocol in (PMIX, PMI) if self.speaks(protocol)] or ["PLUGIN"]
        return f"Use mpi_launch.sh, the mpiexec of {self.vendor}, or srun --mpi={plugins[0]}."


def _open_mpi_has_pmi2() -> bool | None:
    """Before version 5 that was an option of the build, which adds the component `s2`."""
    status, listing = subprocess.getstatusoutput("ompi_info --parsable")
    return "mca:pmix:s2:" in listing if status == 0 else None
