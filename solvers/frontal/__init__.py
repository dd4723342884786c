"""The embedded engine: a multifrontal LDLᵀ elimination onto the elements, compiled by Numba."""
