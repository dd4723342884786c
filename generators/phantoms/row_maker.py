"""The rows of a phantom dataset."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ...schemas.columns import row_id
from ...schemas.errors import InputError
from ...schemas.medium import SOUND_SPEED, Property
from ...schemas.phantoms import PhantomsRecipe, tissue_column_name
from ...schemas.recipe import TUMOR_SPLIT
from ...schemas.tissues import Tissue
from ..maps.mixing import Map, Ranges, averaged
from ..plan import Row, seeded_rng
from .codes import code_names
from .drawing import SectionOnGrid
from .draws import quantile_function, texture
from .library import Library
from .order import RowOrder
from .survey import VolumeSurvey
from .twins import Twins

TissueValues = dict[Property, dict[str, float]]


@dataclass(frozen=True)
class PhantomRows:
    recipe: PhantomsRecipe
    tissues: Mapping[str, Tissue]
    """Those that the rows record."""
    ranges: Ranges
    library: Library
    sections: Sequence[tuple[VolumeSurvey, int]]
    """Each section's volume and its number there. Orders and twins index this."""
    groups: Sequence[str]
    orders: Mapping[str, RowOrder]
    twins: Twins

    def __call__(self, split: str, indices: range) -> Iterator[Row]:
        for index in indices:
            if split == TUMOR_SPLIT:
                yield self._with_tumor(index)
            else:
                yield self._row(split, index, *self.orders[split][index])[0]

    def redraws(self, stored: Row, section: int) -> bool:
        """Whether the section gives the very map that an earlier version stores for it."""
        split, _, index = stored["id"].rpartition("-")
        row, _, _ = self._row(split, int(index), section, bool(stored["rotation_deg"]))
        return np.allclose(row[SOUND_SPEED.name], stored[SOUND_SPEED.name], rtol=1e-5, atol=0)

    def amend(self, stored: Row) -> Row:
        """Give an earlier version's row the columns of tissues that none of its volumes had."""
        means = {
            tissue_column_name(name, quantity): tissue.distribution(quantity).mean
            for quantity in self.recipe.recorded_properties
            for name, tissue in self.tissues.items()
        }
        return means | stored

    @cached_property
    def _region_mask(self) -> NDArray[np.bool_]:
        return self.recipe.acquisition.region.mask()

    @cached_property
    def _draws(self) -> dict[Property, dict[str, Callable[[float], float]]]:
        tissues = self.recipe.all_tissues.items()
        return {
            quantity: {name: quantile_function(tissue, quantity) for name, tissue in tissues}
            for quantity in self.recipe.properties
        }

    @cached_property
    def _texture_strengths(self) -> dict[Property, Map]:
        """The standard deviation for each code, of the properties that have any texture."""
        tissues = self.recipe.all_tissues.items()
        strengths = {
            quantity: {name: tissue.distribution(quantity).texture_sd for name, tissue in tissues}
            for quantity in self.recipe.properties
        }
        return {
            each: self._of_codes(own, 0) for each, own in strengths.items() if any(own.values())
        }

    def _row(
        self, split: str, index: int, chosen: int, is_repeat: bool
    ) -> tuple[Row, SectionOnGrid, TissueValues]:
        recipe = self.recipe
        survey, number = self.sections[chosen]
        section = survey.sections[number]

        rng = seeded_rng(recipe.seed, split, index)
        pose = bool(rng.integers(2)), rng.uniform(0, 360)
        flipped, rotation_deg = pose if split == "train" or is_repeat else (False, 0.0)
        codes, circle = self.library.codes(survey, number), tuple(section["circle"].tolist())
        placement = SectionOnGrid(codes, survey.pixel_size, circle, recipe, flipped, rotation_deg)
        values = self._tissue_values(rng)

        has_tumor = bool(section["has_tumor"])
        tumor = self._share(placement, lambda name: name == "tumor") >= 0.5 if has_tumor else False
        magnification = recipe.acquisition.spacing_m * 1e3 / placement.node_spacing
        row = {
            "source": survey.source(number),
            "group": self.groups[chosen],
            "tumor_mask": (tumor & self._region_mask).astype(np.uint8),
            "has_tumor": has_tumor,
            "tumor_diameter_wavelengths": 0.0,
            "twin_id": "",
            "flipped": flipped,
            "rotation_deg": rotation_deg,
            "magnification": magnification if survey.is_in_mm else 0.0,
        }
        row |= {each.name: own for each, own in self._maps(placement, values, rng).items()}
        for quantity in recipe.recorded_properties:
            row |= {
                tissue_column_name(name, quantity): values[quantity][name] for name in self.tissues
            }
        return row, placement, values

    def _tissue_values(self, rng: np.random.Generator) -> TissueValues:
        """One draw for each property of each tissue, whether or not any volume has the tissue."""
        return {
            quantity: {name: draw(rng.random()) for name, draw in draws.items()}
            for quantity, draws in self._draws.items()
        }

    def _maps(
        self, placement: SectionOnGrid, values: TissueValues, rng: np.random.Generator
    ) -> dict[Property, Map]:
        acquisition = self.recipe.acquisition

        def draw(of_code: NDArray[Any]) -> Map:
            return placement.draw(of_code) * self._region_mask

        of_codes = {
            each: self._of_codes(own, each.in_water(acquisition)) for each, own in values.items()
        }
        maps = averaged(of_codes, draw, acquisition)
        for quantity, strengths in self._texture_strengths.items():
            maps[quantity] += draw(strengths) * texture(rng, self.recipe)
        for quantity, drawn in maps.items():
            # Rounding must not carry a value past the range that the columns declare.
            drawn.clip(*self.ranges[quantity], out=drawn)
        return maps

    def _of_codes(self, of_tissue: Mapping[str, float], water: float) -> Map:
        transition = (of_tissue["fat"] + of_tissue["fibroglandular"]) / 2
        of_name = {"water": water, "chest": water, "transition": transition, **of_tissue}
        return np.array([of_name[name] for name in code_names(self.recipe)], dtype=np.float32)

    def _share(self, placement: SectionOnGrid, counts: Callable[[str], bool]) -> Map:
        """How much of each node is made of the tissues that count."""
        return placement.draw(np.array([*map(counts, code_names(self.recipe))], dtype=np.float32))

    def _with_tumor(self, index: int) -> Row:
        """A test row with a disc of tumour. Its diameters all share one centre, under the skin."""
        recipe, acquisition = self.recipe, self.recipe.acquisition
        diameters = recipe.tumor_diameters_wavelengths
        site, size = divmod(index, len(diameters))
        radii = np.multiply(diameters, acquisition.wavelength_m / acquisition.spacing_m / 2)
        for twin in self.twins.candidates(site):
            row, placement, values = self._row("test", twin.row_index, twin.section, False)
            inside = (
                self._share(placement, lambda name: name not in ("water", "chest", "skin")) > 0.999
            )
            centres = np.argwhere(ndimage.distance_transform_edt(inside) > radii.max())
            if len(centres):
                break
        else:
            raise InputError(
                f"No test row has room under its skin for a tumour {max(diameters):g} wavelengths "
                "across. In a recipe, lower tumor_diameters_wavelengths or set test_tumor = 0."
            )
        centre = centres[seeded_rng(recipe.seed, TUMOR_SPLIT, site).integers(len(centres))]
        y, x = np.ogrid[: acquisition.grid_size, : acquisition.grid_size]
        disc = np.hypot(y - centre[0], x - centre[1]) <= radii[size]
        for quantity, of_tissue in values.items():
            row[quantity.name][disc] = of_tissue["tumor"]
        return row | {
            "tumor_mask": disc.astype(np.uint8),
            "has_tumor": True,
            "tumor_diameter_wavelengths": diameters[size],
            "twin_id": row_id("test", twin.row_index),
        }
