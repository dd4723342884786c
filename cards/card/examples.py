"""The picture of example rows at the top of a dataset's card."""

from collections.abc import Sequence

from ...generators.plan import Row
from ...schemas.columns import Column
from ...schemas.recipe import Recipe
from ...schemas.scattering import ScatteringRecipe
from ...solvers.analytic import hankel_field
from ..dataset.signals import at_frequencies
from .drawing import draw_rows, picture_bytes
from .panels import row_panels


def examples_png(rows: Sequence[Row], columns: Sequence[Column], recipe: Recipe) -> bytes:
    """The rows side by side, as a PNG file. Signals are drawn at the first frequency."""
    acquisition = recipe.acquisition if isinstance(recipe, ScatteringRecipe) else None
    water = hankel_field(at_frequencies(acquisition, [0]))[0] if acquisition else None
    labels = [column for column in columns if column.dtype == "label"][:1]
    captions = ("\n".join([row["id"], *(c.labels[row[c.name]] for c in labels)]) for row in rows)
    panels = (row_panels(row, columns, acquisition, water) for row in rows)
    return picture_bytes(draw_rows(zip(captions, panels, strict=True)))
