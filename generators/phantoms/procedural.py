"""A procedural breast in three dimensions, of which one coronal plane is evaluated at a time.

Importing this module loads Numba.
"""

import math
from typing import Any, get_args

import numpy as np
from PIL import Image

from ...schemas.synthetic import DensityClass, Synthetic, chances
from .dome import Dome
from .parenchyma import Person, parenchyma
from .patterns import Floats, draw_tubes

GLAND_SHARES = ((0.01, 0.05), (0.07, 0.195), (0.24, 0.42), (0.53, 0.68))
"""Each class's range, of the volume under the skin. With ligaments and tubes, the middles leave
the fat of VICTRE's four configurations: 0.95, 0.85, 0.66 and 0.40."""
TREES = {"vessel": (3, (1, 0.25), 0.9, 1.1), "duct": (12, (0.02, 0.6), 0.65, 0.55)}
"""The number of trees, and their `span`, `reach` and trunk's `radius_mm`, as `_trees` has them."""


class Breast:
    """One person, drawn at random. `dome` has the width, length and sections' diameters, in mm."""

    def __init__(self, rng: np.random.Generator, settings: Synthetic) -> None:
        number = rng.choice(len(GLAND_SHARES), p=chances(settings.class_shares, DensityClass))
        self.density_class = get_args(DensityClass)[number]
        self.dome = dome = Dome(rng, rng.uniform(*settings.width_mm))
        self.person = Person(int(rng.integers(2**63)), dome, rng.uniform(*GLAND_SHARES[number]))
        self.tubes = {name: _trees(rng, dome, *habit) for name, habit in TREES.items()}
        self.gland_threshold = _threshold(self.person)

    def draw_depth_mm(self, rng: np.random.Generator) -> float:
        """A row's depth. Like the real volumes' rows, it avoids the tip and the chest."""
        return self.dome.length_mm * rng.uniform(0.22, 0.95)

    def section(self, depth_mm: float, pixel_mm: float, size: int = 0) -> dict[str, Floats]:
        """Each tissue's share of each pixel of a coronal plane. The rest of a pixel is water.

        Args:
            depth_mm: From 0 at the tip to `dome.length_mm` at the chest.
            pixel_mm: A pixel's side.
            size: The pixels along each side of the square, whose centre is on the breast's axis.
                By default it is the least even number that holds the section. No share lies
                further from the centre than `dome.diameter_mm(depth_mm) / 2` and two pixels.

        Returns:
            Arrays indexed [y, x], for skin, vessel, duct, fibroglandular, ligament and fat.
        """
        if not 0 <= depth_mm <= self.dome.length_mm:
            raise ValueError(f"The depth must lie from 0 to {self.dome.length_mm:.1f} mm.")
        size = size or 2 * math.ceil(self.dome.diameter_mm(depth_mm) / pixel_mm / 2 + 1.5)
        # Coarse pixels are sampled more finely, and then shrunk as real volumes are.
        samples = math.ceil(size * min(max(pixel_mm / 0.4, 1), 1.5))
        depth_mm, step = float(depth_mm), float(pixel_mm) * size / samples
        line = (np.arange(samples, dtype=np.float32) - (samples - 1) / 2) * step
        places = line + 1j * line[:, None]
        under = self.dome.under_surface_mm(places, depth_mm)
        fields, near = np.zeros((5, samples, samples), np.float32), under > -2 * step
        fields[:, near] = parenchyma(self.person, places[near], depth_mm, under[near])
        score, purity, sheet, dent_mm, skin_mm = fields

        # Each layer covers its share of what those before it have left.
        layers: dict[str, Any] = {"skin": _covered(skin_mm + dent_mm - under)}
        for name, (ends, depths, radii) in self.tubes.items():
            ends, heights = (ends - places[0, 0]) / step, (depths - depth_mm) / step
            layers[name] = draw_tubes(ends, heights, radii / step, samples)
        gland = np.maximum(_covered(score - self.gland_threshold, 0.1) * purity, sheet)
        layers |= {"fibroglandular": gland, "ligament": (-sheet).clip(0), "fat": np.float32(1)}
        left, shares = _covered(under - dent_mm) * near, {}
        for name, cover in layers.items():
            image, left = Image.fromarray(left * cover), left * (1 - cover)
            shares[name] = np.array(image.resize((size, size), Image.Resampling.BILINEAR))
        return shares


def _covered(level: Floats, softness: float = 1e-6) -> Floats:
    """The share of each pixel in which a smooth field is positive, from its value and its slope."""
    down, across = np.gradient(level)
    return (0.5 + level / np.sqrt(down**2 + across**2 + softness**2)).clip(0, 1)


def _threshold(person: Person) -> float:
    """The score above which gland takes the person's share of the whole volume under the skin."""
    _, dome, gland_share = person
    # Multiples of powers of the root of x⁴ = x + 1 fill a cube more evenly than random points.
    x, y, z = (np.outer(1.22074408460576 ** -np.arange(1, 4), range(4000)) % 1).astype(np.float32)
    places, depths = (x - 0.5 + 1j * (y - 0.5)) * dome.width_mm, z * dome.length_mm
    inside = (under := dome.under_surface_mm(places, depths)) > 1.8
    score, purity, *_ = parenchyma(person, places[inside], depths[inside], under[inside])
    order = np.argsort(-score, kind="stable")
    return float(np.interp(gland_share * len(score), purity[order].cumsum(), score[order]))


def _trees(
    rng: np.random.Generator, dome: Dome, count: int, span: Any, reach: float, radius_mm: float
) -> tuple[np.ndarray, ...]:
    """Winding tubes that fork twice, as each segment's two places, two depths and radius.

    They run between the two depths of `span`, which are shares of the breast's length, and stay
    within the share `reach` of the way from the axis to the skin.
    """
    steps = np.arange(30)
    forks_left = 2 - steps // 10
    # Each twig is a random walk with momentum, which takes its sibling's steps until they fork.
    leaders = np.arange(4 * count)[:, None] >> forks_left << forks_left
    kicks = rng.normal(0, 0.16, (3, 4 * count, len(steps)))[:, leaders, steps]
    # Ducts start together at the nipple, and vessels far apart.
    kicks[:2, :, 0] *= 1 + 4 * span[0]
    x, y, z = kicks @ np.triu(1 - 0.75 ** (steps - steps[:, None] + 1))
    depths = (np.linspace(span[0], span[1], len(steps)) + 0.3 * z).clip(0.01, 1) * dome.length_mm
    places = (x + 1j * y) * reach / np.cbrt(1 + np.hypot(x, y) ** 3)
    places *= dome.diameter_mm(depths) / 2 / dome.narrowing(places, depths).real
    radii = np.outer(rng.uniform(0.6, 1.2, count).repeat(4), radius_mm * 0.72 ** (steps[1:] // 10))
    pairs = (np.c_[each[:, :-1].ravel(), each[:, 1:].ravel()] for each in (places, depths))
    return *pairs, radii.ravel()
