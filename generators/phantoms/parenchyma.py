"""Where a procedural breast has gland, fat lobules and ligaments.

Fat lobules are the cells of two Voronoi diagrams, a coarse and a fine one. Both are stretched
towards the nipple and away from the gland's core, flattened under the skin, and bent by noise.
Gland is what the lobules leave, which gives it scalloped edges and pointed crests. The constants
were set by eye and by the figures of benchmarks/breasts.py, and are not measurements.
"""

from typing import Any, NamedTuple

import numpy as np

from .dome import ANGLES, Dome
from .patterns import Floats, cells, noise


class Person(NamedTuple):
    seed: int
    dome: Dome
    gland_share: float
    """Of the volume under the skin. The more gland there is, the more solid it is."""


def parenchyma(person: Person, places: np.ndarray, depth_mm: Any, under: Floats) -> list[Floats]:
    """Evaluate one person at these points, which lie `under` mm under the dome's surface.

    Every random number here follows from the person's seed alone, and so is a trait of the person.

    Returns:
        Five fields:

        - score: Gland lies where this is above the breast's threshold.
        - purity: The gland's own share there. The rest is fat, in islands and finely mixed.
        - sheet: The share of the walls between coarse lobules: ligament if negative, else gland.
        - dent_mm: How far the skin lies inside the dome.
        - skin_mm: The skin's thickness.
    """
    rng, dome, solidity = np.random.default_rng(person.seed), person.dome, person.gland_share**2
    table, trait = rng.random((8192, 4), np.float32) * 2 - 1, rng.uniform
    # Each lattice is turned at random, so that no plane runs along its axes.
    turns = iter(np.linalg.qr(rng.standard_normal((5, 3, 3), np.float32)).Q)

    def on_lattice(spacing_mm: float) -> Floats:
        return np.einsum("ij,jn", next(turns) / spacing_mm, points) + trait(0, 500)

    def lobules(spacing_mm: float) -> tuple[Floats, Floats]:
        """The distance to the nearest wall, and a depth in the lobule with rounded corners."""
        first, second, third = cells(table, on_lattice(spacing_mm)) * spacing_mm
        return (second - first) / 2, 1 / (1 / (second - first + 1e-3) + 1 / (third - first + 1e-3))

    points = np.stack(np.broadcast_arrays(places.real, places.imag, depth_mm), dtype=np.float32)
    lobes = noise(table, on_lattice(24))
    core = complex(trait(-0.1, 0.1), trait(-0.1, 0.1)) * dome.diameter_mm(depth_mm)
    places = places - core + 7 * (lobes[0] + 1j * lobes[1])
    radius = np.abs(places) * (2 / dome.width_mm)
    behind_core = 0.8 * (depth_mm / dome.length_mm - 0.4)
    from_core = np.hypot(radius * dome.narrowing(places, depth_mm).real, behind_core)

    # What shrinks a coordinate stretches the patterns along it.
    places *= (4 * radius**2 + 0.3) ** -trait(0.15, 0.38) * (1 + 0.45 * np.exp(-under / 11))
    places += places.conj() * complex(1.5 * np.mean(dome.flattening.real * np.exp(2j * ANGLES)))
    points = np.stack([places.real, places.imag, 0.6 * depth_mm + 5 * lobes[2]])
    patches = noise(table, on_lattice(8))
    points += 1.6 * patches[:3]
    grain = noise(table, on_lattice(trait(2, 3.4)))
    points += 0.4 * grain[:3]
    (wall_mm, coarse), (_, fine) = lobules(trait(11, 20)), lobules(fine_mm := trait(3.6, 7))

    subcutaneous, haze = np.exp(-under / trait(2.5, 6)), trait(0, 1) ** 2 + 2 * solidity
    score = 0.55 * lobes[3] + 0.45 * patches[3] + trait(0.4, 0.85) * grain[3]
    score -= (trait(0.25, 1.4) ** 2 + 2 * solidity) * from_core + (1.8 + 2 * coarse) * subcutaneous
    score -= trait(0.2, 0.75) * (coarse.clip(0, 1.2) - 0.3) * (1 + 0.8 * lobes[0])
    score -= trait(0.1, 1) * (np.sqrt(fine + 0.1) - 0.5) * (1 + 0.8 * lobes[2])
    island = 3 * fine / fine_mm + 0.15 * coarse + 0.5 * patches[2] + 0.7 * (lobes[1] + grain[0])
    mixed_fat = (0.14 * haze * (0.3 + 0.6 * grain[1] + patches[1] + lobes[0])).clip(0, 1)
    sheet_mm = 0.25 * patches[1] + 0.15 * grain[2] + 0.25 * haze * np.sqrt(subcutaneous)
    purity = (3.5 * (trait(0.7, 1.7) + 1.1 * solidity - island)).clip(0, 1) * (1 - mixed_fat)
    sheet = ((1 - wall_mm / 0.6).clip(0) * sheet_mm / 0.6).clip(-1, 1)
    # This range gives the measured 1.44 ± 0.25 mm of doi:10.1118/1.4793257.
    skin_mm = trait(1.01, 1.87) * (1 + 0.2 * lobes[2] + 0.08 * grain[1])
    return [score, purity, sheet, 0.3 * (1 + lobes[1] + 0.3 * patches[0]) ** 2, skin_mm]
