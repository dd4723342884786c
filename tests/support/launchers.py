"""Open MPI beside the environment's MPICH, kept to this machine's shared memory and loopback."""

import os

from support.needs import missing

ONE_MACHINE = {
    "UCX_TLS": "self,sm",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
}


def open_mpi_environment():
    """Variables under which this interpreter's mpi4py uses Debian's Open MPI.

    conda's mpi4py is built for MPICH alone, and PyPI's for both.
    """
    folder = os.environ.get("SONOSET_PYPI_MPI4PY")
    if not folder:
        missing("PyPI's mpi4py, in the folder that SONOSET_PYPI_MPI4PY names")
    search = os.pathsep.join(filter(None, [folder, os.environ.get("PYTHONPATH")]))
    return ONE_MACHINE | {"PYTHONPATH": search, "MPI4PY_MPIABI": "openmpi"}
