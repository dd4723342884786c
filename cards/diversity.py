"""How diverse the maps of scattering datasets are, by their coarse and fine structure."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.spatial import ConvexHull, QhullError

from ..schemas import Acquisition, InputError, Progress
from .dataset import StoredDataset, open_dataset
from .dataset.stored import check_row_limit

PERCENTILES = {"p5": 5, "median": 50, "p95": 95}
EDGE_TOLERANCE_M_S = 1e-9


class RadialSpectrum:
    """The spatial spectrum of a map, averaged over all directions.

    A(k) is the mean of |FFT(w·(c − c̄))| / Σw over the frequencies from k/D to (k + 1)/D, in m/s.
    D is the region's diameter, w = cos²(πr/D) is the Hann window inside it, and c̄ is the mean of
    c under w, which would otherwise leak through the window into the first bands. k runs from
    1, which leaves out wavelengths above D, to the last whole band below the grid's Nyquist
    frequency. Bands of 1/D, unlike the FFT's own bins, do not depend on the grid's margin.
    """

    def __init__(self, acquisition: Acquisition) -> None:
        diameter_m = acquisition.region.diameter_m
        nodes_m = acquisition.node_coordinates_m()
        radii_m = np.hypot(nodes_m[:, None], nodes_m)
        window = np.cos(np.pi * radii_m / diameter_m) ** 2 * acquisition.region.mask()
        self._weights = window / window.sum()

        cycles = np.fft.fftfreq(acquisition.grid_size, acquisition.spacing_m) * diameter_m
        self._band_of_bin = np.hypot(cycles[:, None], cycles).astype(np.intp).ravel()
        self._bands = np.arange(1, int(diameter_m / (2 * acquisition.spacing_m)))
        self._bins_per_band = np.bincount(self._band_of_bin)[self._bands]

        self.frequencies_per_m = (self._bands + 0.5) / diameter_m
        """The centre of each band, in cycles per metre."""
        self.boundary_per_m = 2 / acquisition.wavelength_m
        """The frequency of structure that is half an ultrasound wavelength long."""

    def __call__(self, sound_speed: NDArray[np.floating]) -> NDArray[np.float64]:
        contrast = sound_speed - np.sum(self._weights * sound_speed)
        amplitudes = np.abs(np.fft.fft2(self._weights * contrast)).ravel()
        return np.bincount(self._band_of_bin, amplitudes)[self._bands] / self._bins_per_band

    def coarse_and_fine(self, amplitudes: NDArray[np.float64]) -> NDArray[np.float64]:
        """Sum the last axis over the wavelengths above, and below, half the ultrasound's."""
        fine = self.frequencies_per_m > self.boundary_per_m
        return amplitudes @ np.column_stack([~fine, fine])


@dataclass(frozen=True)
class MeasuredSplit:
    """One split of a dataset, with each map as a point of coarse and fine amplitude."""

    name: str
    split: str
    points: NDArray[np.float64]
    """Shape (rows, 2): the summed amplitude above and below half a wavelength, in m/s."""
    spectrum: RadialSpectrum
    mean_amplitudes: NDArray[np.float64]

    @property
    def hull(self) -> ConvexHull | None:
        """None where the points span no area."""
        try:
            return ConvexHull(self.points)
        except QhullError:
            return None

    def share_within(self, other: "MeasuredSplit") -> float | None:
        """The share of these points that lie in the convex hull of the other's."""
        if (hull := other.hull) is None:
            return None
        beyond_edges = self.points @ hull.equations[:, :2].T + hull.equations[:, 2]
        return float(np.mean(beyond_edges.max(axis=1) <= EDGE_TOLERANCE_M_S))

    def summary(self, others: Iterable["MeasuredSplit"]) -> dict[str, Any]:
        coarse, fine = np.percentile(self.points, list(PERCENTILES.values()), axis=0).T.tolist()
        return {
            "name": self.name,
            "split": self.split,
            "rows": len(self.points),
            "half_wavelength_m": 1 / self.spectrum.boundary_per_m,
            "coarse_m_s": dict(zip(PERCENTILES, coarse, strict=True)),
            "fine_m_s": dict(zip(PERCENTILES, fine, strict=True)),
            "hull_area_m2_s2": hull.volume if (hull := self.hull) else 0.0,
            "share_within": {each.name: self.share_within(each) for each in others},
            "points_m_s": self.points.tolist(),
        }


@dataclass(frozen=True)
class Comparison:
    splits: tuple[MeasuredSplit, ...]

    def numbers(self) -> list[dict[str, Any]]:
        """One summary for each dataset, ready for JSON."""
        return [own.summary(each for each in self.splits if each is not own) for own in self.splits]

    def figure(self) -> Figure:
        """The scatter with each dataset's hull, beside the mean spectra."""
        figure = Figure(figsize=(10, 4.4), dpi=110, layout="constrained")
        scatter, spectra = figure.subplots(1, 2)
        for index, measured in enumerate(self.splits):
            colour = f"C{index}"
            opacity = float(np.clip(12 / np.sqrt(len(measured.points)), 0.05, 0.8))
            scatter.plot(*measured.points.T, ".", color=colour, markersize=4, alpha=opacity)
            if hull := measured.hull:
                scatter.fill(*measured.points[hull.vertices].T, fill=False, color=colour, lw=0.8)
            per_mm = measured.spectrum.frequencies_per_m / 1000
            spectra.plot(per_mm, measured.mean_amplitudes, color=colour, label=colour)
            spectra.axvline(measured.spectrum.boundary_per_m / 1000, color="grey", ls=":")
        scatter.set(
            xlabel="Coarse: summed amplitude above λ/2 (m/s)",
            ylabel="Fine: summed amplitude below λ/2 (m/s)",
            title="Each map, and each dataset's convex hull",
            xlim=0,
            ylim=0,
        )
        spectra.set(
            xlabel="Spatial frequency (cycles/mm); dotted at λ/2",
            ylabel="Amplitude (m/s)",
            title="Mean spectrum",
        )
        if any(measured.mean_amplitudes.any() for measured in self.splits):
            spectra.set_yscale("log")
        # As labels, names would be parsed as mathematics, or hidden if they start with "_".
        legend = spectra.legend(loc="upper right")
        for text, measured in zip(legend.get_texts(), self.splits, strict=True):
            text.set(text=f"{measured.name} ({len(measured.points):,} rows)", parse_math=False)
        return figure


def compare(
    addresses: Sequence[str | Path],
    *,
    split: str | None = None,
    limit: int | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Measure the coarse and the fine structure of the sound-speed maps of several datasets.

    Args:
        addresses: The scattering datasets, each a folder or `owner/name[:config][@tag]`.
        split: The split to measure. By default, each dataset's first.
        limit: How many of its first rows to measure. By default, all.
        progress: Receives the count of rows.

    Returns:
        Each map's two amplitudes in m/s, with a summary in `numbers()` and a `figure()`.
    """
    if not addresses:
        raise InputError("There is no dataset to compare.")
    check_row_limit(limit)
    datasets = [open_dataset(address) for address in addresses]
    spectra = [RadialSpectrum(dataset.acquisition) for dataset in datasets]
    names, progress = [dataset.name for dataset in datasets], progress or Progress()
    splits = []
    for number, (dataset, spectrum) in enumerate(zip(datasets, spectra, strict=True), 1):
        name = dataset.name if names.count(dataset.name) == 1 else f"{dataset.name} #{number}"
        chosen = split or next(iter(dataset.manifest.splits))
        amplitudes = np.array(list(map(spectrum, _maps(dataset, chosen, limit, progress))))
        points = spectrum.coarse_and_fine(amplitudes)
        splits.append(MeasuredSplit(name, chosen, points, spectrum, amplitudes.mean(axis=0)))
    return Comparison(tuple(splits))


def _maps(dataset: StoredDataset, split: str, limit: int | None, progress: Progress) -> Iterator:
    rows = dataset.rows(split, ["id", "sound_speed"], limit)
    available = dataset.manifest.splits[split]
    progress.start(f"Measuring {dataset.name}", min(available, limit or available))
    for row in rows:
        speeds = row["sound_speed"]
        if speeds.shape != dataset.acquisition.map_shape or not np.isfinite(speeds).all():
            raise InputError(f"{row['id']} of {dataset.name} is damaged. Run sonoset verify.")
        yield speeds
        progress.advance()
