"""The pulse that a scanner sends, and the frequencies from which its time traces are summed."""

import math
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field, PositiveFloat

from .errors import InputError
from .value import Value

BAND_EDGE_AMPLITUDE = 1e-2
"""The band ends where the spectrum has fallen to this share of its peak, which is −40 dB."""
HALF_LENGTH_SIGMAS = 4


class Pulse(Value):
    """s(t) = exp(−(t − t₀)²/2σ²)·sin(2π f (t − t₀)), which starts at t = 0 and peaks at t₀ = 4σ.

    Args:
        centre_hz: The centre frequency f.
        bandwidth: The width of the spectrum at half its peak (−6 dB), as a fraction of f.
    """

    centre_hz: PositiveFloat
    bandwidth: Annotated[float, Field(ge=0.01, le=1.5)] = 0.6

    @property
    def sigma_s(self) -> float:
        """The standard deviation σ of the Gaussian envelope, in seconds."""
        return math.sqrt(2 * math.log(2)) / (math.pi * self.bandwidth * self.centre_hz)

    @property
    def length_s(self) -> float:
        """The time from the pulse's start to its end, in seconds."""
        return 2 * HALF_LENGTH_SIGMAS * self.sigma_s

    @property
    def band_hz(self) -> tuple[float, float]:
        """The lowest and highest frequencies that matter."""
        half_width = math.sqrt(-2 * math.log(BAND_EDGE_AMPLITUDE)) / (2 * math.pi * self.sigma_s)
        return max(self.centre_hz - half_width, 0.0), self.centre_hz + half_width

    def waveform(self, times_s: ArrayLike) -> NDArray[np.float64]:
        """s(t) at these times."""
        shifted = np.asarray(times_s) - self.length_s / 2
        envelope = np.exp(-((shifted / self.sigma_s) ** 2) / 2)
        return envelope * np.sin(2 * np.pi * self.centre_hz * shifted)

    def frequencies_hz(self, duration_s: float, limit: int) -> tuple[float, ...]:
        """The multiples of 1 / `duration_s` within the band. More than `limit` are refused."""
        lowest, highest = (edge * duration_s for edge in self.band_hz)
        if not highest - lowest < limit:
            raise InputError(
                f"traces of {duration_s:g} s with this pulse need {highest - lowest:,.0f} "
                f"frequencies, and the limit is {limit}; trace_duration_s is in seconds"
            )
        multiples = range(max(math.ceil(lowest), 1), math.floor(highest) + 1)
        return tuple(round(multiple / duration_s, 6) for multiple in multiples)
