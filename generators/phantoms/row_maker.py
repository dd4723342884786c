"""The rows of a phantom dataset: a section's tissues, any lesion, and their drawn values."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ...schemas.medium import Property
from ...schemas.phantoms import PhantomsRecipe, tissue_column_name
from ...schemas.synthetic import Lesions
from ...schemas.tissues import DRAWN_TISSUES
from ..maps.mixing import Map, Medium, averaged
from ..plan import Row, seeded_rng
from ..sources.rows import Slot
from .drawing import SectionOnGrid
from .draws import quantile, texture, value_range
from .lesions import Lesion, draw_lesion
from .synthetic import SyntheticBreast, SyntheticSection

TissueValues = dict[Property, dict[str, float]]
GLAND = ("fibroglandular", "duct")


class Anatomy(NamedTuple):
    """A section on the grid, with the lesion that was drawn into it."""

    section: SectionOnGrid | SyntheticSection
    names: tuple[str, ...]
    """The tissue of each code."""
    lesion: Lesion | None = None

    def draw(self, values: np.ndarray) -> Map:
        """The mean of `values[code]` over each node, where water's value is zero."""
        drawn = self.section.draw(values)
        if not (lesion := self.lesion):
            return drawn
        return drawn + lesion.share * (np.float32(values[self.names.index(lesion.tissue)]) - drawn)

    def share(self, tissues: Collection[str]) -> Map:
        """How much of each node is made of these tissues."""
        return self.draw(np.array([name in tissues for name in self.names], np.float32))

    def under_skin(self) -> Map:
        return self.share(set(self.names) - {"water", "chest", "skin"})

    def codes(self) -> np.ndarray:
        """The code of the tissue that fills most of each node."""
        shares = np.array([self.share([name]) for name in self.names[1:]])
        return np.argmax([1 - shares.sum(axis=0), *shares], axis=0).astype(np.uint8)


class PhantomRows:
    def __init__(self, recipe: PhantomsRecipe) -> None:
        self.recipe, self._tissues, self._names = recipe, recipe.all_tissues, recipe.code_names
        self.ranges = {quantity: value_range(recipe, quantity) for quantity in recipe.properties}
        self.tissue_means = {
            tissue_column_name(name, quantity): tissue.distribution(quantity).mean
            for quantity in recipe.recorded_properties
            for name, tissue in self._tissues.items()
        }
        self._region_mask = recipe.acquisition.region.mask()

    def row_with_parts(self, slot: Slot) -> tuple[Row, Anatomy, TissueValues]:
        """The row, with the anatomy and the values from which a twin of it is made."""
        recipe, data = self.recipe, slot.line.item.data
        rng = seeded_rng(recipe.seed, slot.split, slot.number)
        anatomy, row = self._place(slot, rng)
        gland, interior = anatomy.share(GLAND), anatomy.under_skin()
        tumor = anatomy.share(["tumor"]) if data.has_tumor else 0
        if draws := self.lesion_draws(slot):
            lesion = draw_lesion(*draws, interior > 0.999, anatomy.section.node_spacing, gland)
            anatomy, tumor = anatomy._replace(lesion=lesion), lesion.share if lesion else 0
        values = self._tissue_values(rng, slot)
        row |= {
            "tumor_mask": ((tumor >= 0.5) & self._region_mask).astype(np.uint8),
            "has_tumor": data.has_tumor or bool(anatomy.lesion),
            "lesion_type": anatomy.lesion.type if anatomy.lesion else "labelled" * data.has_tumor,
            "gland_fraction": min(1.0, float(gland.sum()) / max(float(interior.sum()), 1)),
            "tumor_diameter_wavelengths": 0.0,
            "twin_id": "",
            **({"tissue": anatomy.codes()} if recipe.tissue_map else {}),
        }
        for quantity, drawn in self._maps(anatomy, values, rng).items():
            row[quantity.name] = drawn
            row |= {tissue_column_name(name, quantity): v for name, v in values[quantity].items()}
        return row, anatomy, values

    def lesion_draws(self, slot: Slot) -> tuple[np.random.Generator, Lesions] | None:
        """The random stream and the settings of the row's lesion, if its chance gives it one."""
        data, recipe = slot.line.item.data, self.recipe
        settings = recipe.synthetic.lesions if isinstance(data, SyntheticBreast) else recipe.lesions
        rng = seeded_rng(recipe.seed, "lesion", slot.split, slot.number)
        is_due = settings and not data.has_tumor and rng.random() < settings.rate
        return (rng, settings) if settings and is_due else None

    def _place(self, slot: Slot, rng: np.random.Generator) -> tuple[Anatomy, Row]:
        """The section, and the columns that say how it lies on the grid."""
        recipe, data = self.recipe, slot.line.item.data
        spacing_mm = recipe.acquisition.spacing_m * 1e3
        if isinstance(data, SyntheticBreast):
            drawn = SyntheticSection(data.name, recipe, rng)
            own = {"density_class": drawn.density_class, "flipped": False, "rotation_deg": 0.0}
            own["magnification"] = spacing_mm / drawn.node_spacing
            return Anatomy(drawn, self._names), own
        pose = bool(rng.integers(2)), rng.uniform(0, 360)
        flipped, rotation_deg = pose if slot.split == "train" or slot.is_repeat else (False, 0.0)
        section = SectionOnGrid(data, recipe, flipped, rotation_deg)
        own = {"density_class": "", "flipped": flipped, "rotation_deg": rotation_deg}
        own["magnification"] = spacing_mm / section.node_spacing if data.volume.sizes_mm else 0.0
        return Anatomy(section, self._names), own

    def _tissue_values(self, rng: np.random.Generator, slot: Slot) -> TissueValues:
        """One draw for each property of each tissue, whether or not the row has the tissue.

        The tissues of procedural breasts have a stream of their own, which format 1 lacked.
        """
        apart = DRAWN_TISSUES[self.recipe.tissue_table].keys() - self.recipe.tissues.keys()
        other = seeded_rng(self.recipe.seed, "tissues", slot.split, slot.number)
        streams = [(n, each, other if n in apart else rng) for n, each in self._tissues.items()]
        return {
            quantity: {name: quantile(each, quantity, own.random()) for name, each, own in streams}
            for quantity in self.recipe.properties
        }

    def _maps(self, anatomy: Anatomy, values: TissueValues, rng: np.random.Generator) -> Medium:
        def draw(of_code: np.ndarray) -> Map:
            return anatomy.draw(of_code) * self._region_mask

        acquisition, tissues = self.recipe.acquisition, self._tissues
        of_codes = {q: self._of_codes(own, q.in_water(acquisition)) for q, own in values.items()}
        maps = averaged(of_codes, draw, acquisition)
        for quantity, drawn in maps.items():
            strengths = {n: each.distribution(quantity).texture_sd for n, each in tissues.items()}
            if any(strengths.values()):
                drawn += draw(self._of_codes(strengths, 0)) * texture(rng, self.recipe)
            # Rounding must not carry a value past the range that the columns declare.
            drawn.clip(*self.ranges[quantity], out=drawn)
        return maps

    def _of_codes(self, of_tissue: dict[str, float], water: float) -> Map:
        transition = (of_tissue["fat"] + of_tissue["fibroglandular"]) / 2
        of_name = {"water": water, "chest": water, "transition": transition, **of_tissue}
        return np.array([of_name[name] for name in self._names], dtype=np.float32)
