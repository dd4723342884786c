# What pip cannot supply well: complex PETSc with MUMPS, one MPI under both PETSc and mpi4py,
# one OpenBLAS under all numerical code, a CPU build of PyTorch, and FiftyOne's database.
# The Makefile installs sonoset and its other dependencies on top, with pip.
name: sonoset
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - petsc=3.24.*=complex_*
  - petsc4py=3.24
  - mpich
  - mpi4py
  - libblas=*=*openblas
  - numpy
  - scipy
  - numba
  - pytorch-cpu
  - torchvision=*=cpu*
  - timm
  - mongodb
