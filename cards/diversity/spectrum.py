"""The spatial spectrum of a map inside the ring, averaged over all directions."""

import numpy as np
import scipy.fft
from numpy.typing import NDArray

from ..schemas.acquisition import Acquisition


class RadialSpectrum:
    """A(k) = mean of |FFT(w·(c − c̄))| / Σw over the frequencies from k/D to (k + 1)/D, in m/s.

    D is the ring's diameter, w = cos²(πr/D) is the Hann window inside it, and c̄ is the mean of c
    under w: left in, the constant would leak through the window into the first bands. k runs from
    1, which leaves out wavelengths above D, to the last whole band below the grid's Nyquist
    frequency. Bands of 1/D, unlike the FFT's own bins, do not depend on the margin around the ring.
    """

    def __init__(self, acquisition: Acquisition) -> None:
        diameter_m = acquisition.region.diameter_m
        nodes_m = acquisition.node_coordinates_m()
        radii_m = np.hypot(nodes_m[:, None], nodes_m)
        window = np.cos(np.pi * radii_m / diameter_m) ** 2 * acquisition.region.mask()
        self._weights = window / window.sum()

        cycles = scipy.fft.fftfreq(acquisition.grid_size, acquisition.spacing_m) * diameter_m
        self._band_of_bin = np.hypot(cycles[:, None], cycles).astype(np.intp).ravel()
        self._bands = np.arange(1, int(diameter_m / (2 * acquisition.spacing_m)))
        self._bins_per_band = np.bincount(self._band_of_bin)[self._bands]

        self.frequencies_per_m = (self._bands + 0.5) / diameter_m
        """The centre of each band, in cycles per metre."""
        self.boundary_per_m = 2 / acquisition.wavelength_m
        """The frequency of structure that is half an ultrasound wavelength long."""

    def __call__(self, sound_speed: NDArray[np.floating]) -> NDArray[np.float64]:
        contrast = sound_speed - np.sum(self._weights * sound_speed)
        amplitudes = np.abs(scipy.fft.fft2(self._weights * contrast)).ravel()
        return np.bincount(self._band_of_bin, amplitudes)[self._bands] / self._bins_per_band

    def coarse_and_fine(self, amplitudes: NDArray[np.float64]) -> tuple[float, float]:
        """The summed amplitude at wavelengths above, and below, half the ultrasound's."""
        fine = self.frequencies_per_m > self.boundary_per_m
        return float(amplitudes[~fine].sum()), float(amplitudes[fine].sum())
