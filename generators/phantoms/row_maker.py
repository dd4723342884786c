"""The rows of a phantom dataset."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ...schemas.columns import row_id
from ...schemas.errors import InputError
from ...schemas.medium import SOUND_SPEED
from ...schemas.phantoms import PhantomsRecipe, tissue_speed_name
from ...schemas.recipe import TUMOR_SPLIT
from ...schemas.tissues import tissue_field
from ..plan import Row, seeded_rng
from ..splits.blocks import Partition
from .codes import code_names
from .drawing import Placement
from .library import Library
from .order import RowOrder
from .survey import Survey


@dataclass(frozen=True)
class PhantomRows:
    recipe: PhantomsRecipe
    surveys: Sequence[Survey]
    library: Library
    partition: Partition
    orders: Mapping[str, RowOrder]
    twins: Sequence[int]
    """The tumour-free rows of `test` that take the inserted tumours, in turn."""

    def __call__(self, split: str, indices: range) -> Iterator[Row]:
        for index in indices:
            yield self._with_tumor(index) if split == TUMOR_SPLIT else self._row(split, index)[0]

    @cached_property
    def _region_mask(self) -> NDArray[np.bool_]:
        return self.recipe.acquisition.region.mask()

    def _row(self, split: str, index: int) -> tuple[Row, Placement]:
        recipe, acquisition = self.recipe, self.recipe.acquisition
        volume, number, repeat = self.orders[split][index]
        survey = self.surveys[volume]
        section = survey.sections[number]

        rng = seeded_rng(recipe.seed, split, index)
        pose = bool(rng.integers(2)), rng.uniform(0, 360)
        flipped, rotation_deg = pose if split == "train" or repeat else (False, 0.0)
        speeds = {
            name: tissue.speed_m_s + rng.uniform(-1, 1) * tissue.jitter_m_s
            for name, tissue in recipe.tissues.items()
        }
        codes, circle = self.library.codes(survey, number), tuple(section["circle"].tolist())
        placement = Placement(codes, survey.pixel_size, circle, recipe, flipped, rotation_deg)

        source = f"{survey.file.name}#slice{section['slice_index']:03d}-breast{section['breast']}"
        has_tumor = bool(section["has_tumor"])
        tumor = self._share(placement, lambda name: name == "tumor") >= 0.5 if has_tumor else False
        magnification = acquisition.spacing_m * 1e3 / placement.node_spacing
        row = {
            "source": source,
            "group": self.partition.group(volume, number, source),
            "tumor_mask": (tumor & self._region_mask).astype(np.uint8),
            "has_tumor": has_tumor,
            "tumor_diameter_wavelengths": None,
            "twin_id": None,
            "flipped": flipped,
            "rotation_deg": rotation_deg,
            "magnification": magnification if survey.is_in_mm else None,
        }
        for quantity in recipe.properties:
            fixed = {name: each.value(quantity) or 0 for name, each in recipe.tissues.items()}
            values = speeds if quantity is SOUND_SPEED else fixed
            row[quantity.name] = self._map(placement, values, quantity.in_water(acquisition))
        return row | {tissue_speed_name(name): speed for name, speed in speeds.items()}, placement

    def _map(
        self, placement: Placement, of_tissue: Mapping[str, float], water: float
    ) -> NDArray[np.float32]:
        transition = (of_tissue["fat"] + of_tissue["fibroglandular"]) / 2
        of_name = {"water": water, "chest": water, "transition": transition, **of_tissue}
        values = np.array([of_name[name] for name in code_names(self.recipe)], dtype=np.float32)
        drawn = np.float32(water) + placement.draw(values - np.float32(water)) * self._region_mask
        # Rounding must not carry a value past the range that the columns declare.
        return drawn.clip(values.min(), values.max())

    def _share(self, placement: Placement, counts: Callable[[str], bool]) -> NDArray[np.float32]:
        """How much of each node is made of the tissues that count."""
        return placement.draw(np.array([*map(counts, code_names(self.recipe))], dtype=np.float32))

    def _with_tumor(self, index: int) -> Row:
        """A test row with a disc of tumour. Its diameters all share one centre, under the skin."""
        recipe, acquisition = self.recipe, self.recipe.acquisition
        diameters = recipe.tumor_diameters_wavelengths
        site, size = divmod(index, len(diameters))
        radii = np.multiply(diameters, acquisition.wavelength_m / acquisition.spacing_m / 2)
        for attempt in range(len(self.twins)):
            twin = self.twins[(site + attempt) % len(self.twins)]
            row, placement = self._row("test", twin)
            inside = self._share(placement, lambda name: name not in ("water", "skin")) > 0.999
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
        for quantity in recipe.properties:
            fixed = recipe.tissues["tumor"].value(quantity)
            row[quantity.name][disc] = row.get(f"tumor_{tissue_field(quantity)}", fixed)
        return row | {
            "tumor_mask": disc.astype(np.uint8),
            "has_tumor": True,
            "tumor_diameter_wavelengths": diameters[size],
            "twin_id": row_id("test", twin),
        }
