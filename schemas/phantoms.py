"""The recipe and columns of a dataset made from phantoms."""

from typing import Literal

from .scattering import ScatteringRecipe


class PhantomsRecipe(ScatteringRecipe):
    kind: Literal["phantoms"] = "phantoms"
