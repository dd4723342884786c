"""The source `synthetic`: procedural breasts as lines of the table, as rows, and as volumes."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...schemas import InputError, PhantomsRecipe
from ...schemas.labels import LABEL_TABLES
from ...schemas.recipe import SPLITS
from ...schemas.synthetic import Synthetic
from ..plan import digest, seeded_rng
from ..readers.listing import SourceFile
from ..sources.shares import apportion, split_shares
from ..sources.table import Item

SYNTHETIC = "synthetic"
DEFAULT_BREASTS = 200
MARGIN_NODES = 4
"""A section's mixed edge reaches two nodes beyond its diameter on either side."""
VOLUME_SHAPE = (48, 96, 96)
VOXEL_SIZE_MM = 1.25
VOLUME_WIDTHS_MM = (80, 115)


class SyntheticBreast(NamedTuple):
    """An item's data. The name and the recipe decide the whole breast."""

    name: str
    has_tumor: bool = False


class SyntheticSection:
    """One plane of the named procedural breast, at a depth that `rng` draws, on the grid."""

    def __init__(self, name: str, recipe: PhantomsRecipe, rng: np.random.Generator) -> None:
        from .procedural import Breast  # Datasets of label volumes need not wait for its kernels.

        breast = Breast(seeded_rng(recipe.seed, name), recipe.synthetic)
        acquisition = recipe.acquisition
        self.density_class, depth_mm = breast.density_class, breast.draw_depth_mm(rng)
        filling = _filling_spacing(breast.dome.diameter_mm(depth_mm), recipe)
        self.node_spacing = acquisition.spacing_m * 1e3 if recipe.keeps_true_size else filling
        """The distance in mm, within the breast, from one node to the next."""
        shares = breast.section(depth_mm, self.node_spacing, acquisition.grid_size)
        self.shares = {recipe.code_names.index(tissue): own for tissue, own in shares.items()}
        """Each tissue's share of each node, by its code."""

    def draw(self, values: np.ndarray) -> np.ndarray:
        """The mean of `values[code]` over each node, where water's value is zero."""
        return np.sum([np.float32(values[code]) * own for code, own in self.shares.items()], axis=0)


def synthetic_files(recipe: PhantomsRecipe) -> Iterator[SourceFile]:
    """One for each person, whose name holds the split. By default each row is another person."""
    shares = split_shares(recipe.validation_fraction, recipe.test_fraction)
    counts = apportion(recipe.synthetic.breasts or DEFAULT_BREASTS, shares)
    for split in SPLITS:
        rows = None if recipe.synthetic.breasts else getattr(recipe, split)
        for number in range(counts[split] if rows is None else rows):
            yield SourceFile(name := f"{SYNTHETIC}-{split}-{number:07d}", name, SYNTHETIC)


def synthetic_item(name: str, recipe: PhantomsRecipe) -> Item:
    widest_mm, spacing_mm = recipe.synthetic.width_mm[1], recipe.acquisition.spacing_m * 1e3
    if recipe.keeps_true_size and _filling_spacing(widest_mm, recipe) > spacing_mm:
        raise InputError(
            f"A synthetic breast of {widest_mm:g} mm does not fit in this scanner. In a recipe, "
            'lower synthetic.width_mm, or set size = "fill".'
        )
    content = [recipe.seed, name, recipe.synthetic.model_dump(exclude={"breasts"})]
    return Item(digest(content)[:16], public_name=name, data=SyntheticBreast(name))


def write_synthetic_breasts(folder: Path | str, subjects: int = 5, seed: int = 0) -> list[Path]:
    """Write one label volume for each subject, which a default recipe reads.

    Args:
        folder: Where to write the `.npy` files. Each holds uint8 labels of shape (48, 96, 96),
            for voxels of 1.25 mm, from the tip towards the chest.
        subjects: The number of volumes.
        seed: Chooses their anatomy.

    Returns:
        The files' paths.
    """
    from .procedural import Breast

    Path(folder).mkdir(parents=True, exist_ok=True)
    label = {tissue: label for label, tissue in LABEL_TABLES[SYNTHETIC].items()}
    paths = [Path(folder, f"synthetic-breast-{number + 1:02d}.npy") for number in range(subjects)]
    for path in paths:
        breast = Breast(seeded_rng(seed, path.name), Synthetic(width_mm=VOLUME_WIDTHS_MM))
        depths = np.arange(VOLUME_SHAPE[0]) * VOXEL_SIZE_MM
        depths -= max(VOXEL_SIZE_MM, depths[-1] - breast.dome.length_mm + VOXEL_SIZE_MM)
        volume = np.zeros(VOLUME_SHAPE, np.uint8)
        for index in np.flatnonzero(depths > 0):
            shares = breast.section(depths[index], VOXEL_SIZE_MM, VOLUME_SHAPE[1])
            labels = np.take([label[tissue] for tissue in shares], np.argmax([*shares.values()], 0))
            volume[index] = labels * (sum(shares.values()) >= 0.5)
        np.save(path, volume)
    return paths


def _filling_spacing(diameter_mm: float, recipe: PhantomsRecipe) -> float:
    return diameter_mm / (recipe.acquisition.region.diameter_nodes - MARGIN_NODES)
