"""The embedded engine: a multifrontal LDLᵀ elimination onto the elements, compiled by Numba."""

from ...schemas import SonosetError

try:
    import numba  # noqa: F401
except OSError as error:
    raise SonosetError(
        f"Numba cannot load its compiler: {error.__context__ or error}. In a conda environment, "
        "a package from pip that is imported first, such as pyarrow, can bind the system's older "
        "C++ library. Import numpy before it, or install that package from conda-forge."
    ) from error
