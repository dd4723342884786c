"""The recipe and columns of a dataset made from maps."""

from typing import Literal

from .scattering import ScatteringRecipe


class MapsRecipe(ScatteringRecipe):
    kind: Literal["maps"] = "maps"
