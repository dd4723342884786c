"""The rows of `test_tumor`: tumour-free rows of `test`, each with a disc of tumour put in."""

import math

import numpy as np
from scipy import ndimage

from ...schemas.columns import row_id
from ...schemas.errors import InputError
from ...schemas.recipe import TUMOR_SPLIT
from ..plan import Row, seeded_rng
from ..previous import Previous
from ..sources.rows import RowPlan
from .row_maker import PhantomRows
from .section import TUMOR

DEFAULT_TWIN_COUNT = 100


class Twins:
    """Each twin gets one place for a tumour, which gives a row for each diameter."""

    def __init__(self, maker: PhantomRows, rows: RowPlan, previous: Previous | None) -> None:
        self._maker, recipe = maker, maker.recipe
        sizes, shown = len(recipe.tumor_diameters_wavelengths), {e.name for e in rows.shown()}
        earlier = previous.tables.get(TUMOR_SPLIT) if previous else None
        kept = (row for row in (earlier.to_pylist() if earlier else ()) if row["source"] in shown)
        self._earlier = {row["id"]: row["twin_id"] for row in kept}
        """The twin of each row that an earlier version has."""
        self._first = previous.next_index(TUMOR_SPLIT) if previous else 0
        slots = (rows.slot("test", number) for number in rows.numbers("test"))
        upright = (each for each in slots if each.line.item.data and not each.is_repeat)
        healthy = (e for e in upright if not (e.line.item.data.has_tumor or maker.lesion_draws(e)))
        self._slots = {row_id("test", slot.number): slot for slot in healthy}
        wanted = DEFAULT_TWIN_COUNT * sizes if recipe.test_tumor is None else recipe.test_tumor
        twins = list(self._slots)[: math.ceil(wanted / sizes)]
        taken, used = list(self._earlier.values()), set(self._earlier.values())
        possible = max(len(taken), len(twins) * sizes)
        self.row_count = possible if recipe.test_tumor is None else wanted
        # The last twin comes first if it lacks some diameters, and then those without a tumour.
        unfinished = taken[-1:] if self._first % sizes else []
        self._twins = sorted(twins, key=lambda twin: (twin not in unfinished, twin in used))
        # Tumours that fit nowhere are refused now, and not after all the other splits are solved.
        if self.row_count > len(taken):
            if not twins:
                raise InputError("test_tumor needs a tumour-free row in test, and there is none.")
            self.row(self._first)

    def row(self, number: int) -> Row:
        """The diameters of one twin share their centre, under the skin."""
        recipe, acquisition = self._maker.recipe, self._maker.recipe.acquisition
        diameters = recipe.tumor_diameters_wavelengths
        place, size = divmod(number, len(diameters))
        radii = np.multiply(diameters, acquisition.wavelength_m / acquisition.spacing_m / 2)
        # Where a twin has no room for the tumour, the next one stands in.
        start = (place - self._first // len(diameters)) % max(len(self._twins), 1)
        earlier = self._earlier.get(row_id(TUMOR_SPLIT, number))
        for twin in [earlier] if earlier else self._twins[start:] + self._twins[:start]:
            if twin in self._slots:
                row, anatomy, values = self._maker.row_with_parts(self._slots[twin])
                room = ndimage.distance_transform_edt(anatomy.under_skin() > 0.999)
                centres = np.argwhere(room > radii.max())
                if len(centres):
                    break
        else:
            raise InputError(
                f"No test row has room under its skin for a tumour {max(diameters):g} wavelengths "
                "across. In a recipe, lower tumor_diameters_wavelengths or set test_tumor = 0."
            )
        centre = centres[seeded_rng(recipe.seed, TUMOR_SPLIT, place).integers(len(centres))]
        y, x = np.indices(acquisition.map_shape, sparse=True)
        disc = np.hypot(y - centre[0], x - centre[1]) <= radii[size]
        for quantity, of_tissue in values.items():
            row[quantity.name][disc] = of_tissue["tumor"]
        if "tissue" in row:
            row["tissue"][disc] = TUMOR
        return row | {
            "lesion_type": "disc",
            "source": self._slots[twin].line.name,
            "tumor_mask": disc.astype(np.uint8),
            "has_tumor": True,
            "tumor_diameter_wavelengths": diameters[size],
            "twin_id": twin,
        }
