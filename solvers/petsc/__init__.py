"""The PETSc engine: a sparse direct solve, on one rank or shared among several."""
