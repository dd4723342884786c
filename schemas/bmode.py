"""The recipe and columns of a B-mode dataset."""

from typing import Literal

from .recipe import Recipe


class BmodeRecipe(Recipe):
    kind: Literal["bmode"] = "bmode"
