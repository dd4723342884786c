"""The random values of a row's tissues, and their texture."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import NDArray
from scipy import fft, special

from ...schemas.medium import Property
from ...schemas.phantoms import PhantomsRecipe
from ...schemas.tissues import Tissue
from ..maps.mixing import Ranges, averaged_ranges

MAX_TEXTURE_SD = 4


def quantile_function(tissue: Tissue, quantity: Property) -> Callable[[float], float]:
    """Turns a uniform number from 0 to 1 into a draw of the tissue's value."""
    own, jitter = tissue.distribution(quantity), tissue.jitter(quantity)
    if not own.sd:
        return lambda uniform: own.mean + (2 * uniform - 1) * jitter
    least, most = own.limits
    low, high = special.ndtr(np.subtract(own.limits, own.mean) / own.sd)

    def truncated_normal(uniform: float) -> float:
        value = own.mean + own.sd * float(special.ndtri(low + uniform * (high - low)))
        return min(max(value, least), most)

    return truncated_normal


def texture(rng: np.random.Generator, recipe: PhantomsRecipe) -> NDArray[np.float32]:
    """A Gaussian field of unit variance whose correlation is exp(−r²/κ²), shape (N, N).

    The grid holds its spectrum up to the Nyquist frequency, which includes all that scatters the
    waves. So the values on a grid coarser than κ vary by less than 1.
    """
    size, spacing_mm = recipe.acquisition.grid_size, recipe.acquisition.spacing_m * 1e3
    nodes = recipe.texture_length_mm / spacing_mm
    gain = np.exp(-((2 * np.pi * fft.fftfreq(size) * nodes) ** 2) / 8).astype(np.float32)
    spectrum = fft.rfft2(rng.standard_normal((size, size), dtype=np.float32))
    spectrum *= gain[:, None] * gain[: size // 2 + 1] * (math.sqrt(math.pi) * nodes)
    return fft.irfft2(spectrum, (size, size)).clip(-MAX_TEXTURE_SD, MAX_TEXTURE_SD)


def value_ranges(recipe: PhantomsRecipe, tissues: Mapping[str, Tissue]) -> Ranges:
    """The least and the greatest value that each map of these tissues can hold."""

    def drawn(quantity: Property) -> tuple[float, float]:
        limits = [limit for each in tissues.values() for limit in each.limits(quantity)]
        limits.append(quantity.in_water(recipe.acquisition))
        return min(limits), max(limits)

    ranges = averaged_ranges({quantity: drawn(quantity) for quantity in recipe.properties})
    for quantity, (least, most) in ranges.items():
        reach = MAX_TEXTURE_SD * max(
            each.distribution(quantity).texture_sd for each in tissues.values()
        )
        ranges[quantity] = max(quantity.minimum, least - reach), most + reach
    return ranges
