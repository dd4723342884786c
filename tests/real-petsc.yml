# A real-valued PETSc, with just what sonoset.solvers imports.
name: sonoset-real-petsc
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pip
  - petsc=3.24.*=real_*
  - petsc4py=3.24
  - mpich
  - mpi4py
  - libblas=*=*openblas
  - numpy
  - scipy
  - numba
  - pip:
      - psutil
      - pydantic
      - threadpoolctl
      - tomli-w
      - webencodings
