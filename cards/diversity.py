"""How diverse the maps of scattering datasets are, by their coarse and fine structure."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import ConvexHull, QhullError

from ..schemas.errors import InputError
from ..schemas.progress import Progress
from .dataset import StoredDataset, open_dataset
from .spectrum import RadialSpectrum

if TYPE_CHECKING:
    from matplotlib.figure import Figure

PERCENTILES = {"p5": 5, "median": 50, "p95": 95}
EDGE_TOLERANCE_M_S = 1e-9


@dataclass(frozen=True)
class Cloud:
    """One split of a dataset, with each map as a point."""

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

    def share_within(self, other: "Cloud") -> float | None:
        """The share of these points that lie in the convex hull of the other's."""
        if (hull := other.hull) is None:
            return None
        beyond_edges = self.points @ hull.equations[:, :2].T + hull.equations[:, 2]
        return float(np.mean(beyond_edges.max(axis=1) <= EDGE_TOLERANCE_M_S))


@dataclass(frozen=True)
class Comparison:
    clouds: tuple[Cloud, ...]

    def numbers(self) -> list[dict[str, Any]]:
        """One summary for each dataset, ready for JSON."""

        def spread(values: NDArray[np.float64]) -> dict[str, float]:
            return {name: float(np.percentile(values, q)) for name, q in PERCENTILES.items()}

        return [
            {
                "name": cloud.name,
                "split": cloud.split,
                "rows": len(cloud.points),
                "half_wavelength_m": 1 / cloud.spectrum.boundary_per_m,
                "coarse_m_s": spread(cloud.points[:, 0]),
                "fine_m_s": spread(cloud.points[:, 1]),
                "hull_area_m2_s2": hull.volume if (hull := cloud.hull) else 0.0,
                "share_within": {
                    other.name: cloud.share_within(other)
                    for other in self.clouds
                    if other is not cloud
                },
                "points_m_s": cloud.points.tolist(),
            }
            for cloud in self.clouds
        ]

    def figure(self) -> "Figure":
        """The scatter with each dataset's hull, beside the mean spectra."""
        from matplotlib.figure import Figure

        figure = Figure(figsize=(10, 4.4), dpi=110, layout="constrained")
        scatter, spectra = figure.subplots(1, 2)
        lines = []
        for index, cloud in enumerate(self.clouds):
            colour = f"C{index}"
            opacity = float(np.clip(12 / np.sqrt(len(cloud.points)), 0.05, 0.8))
            scatter.plot(*cloud.points.T, ".", color=colour, markersize=4, alpha=opacity)
            if hull := cloud.hull:
                scatter.fill(*cloud.points[hull.vertices].T, fill=False, color=colour, lw=0.8)
            per_mm = cloud.spectrum.frequencies_per_m / 1000
            lines += spectra.plot(per_mm, cloud.mean_amplitudes, color=colour)
            spectra.axvline(cloud.spectrum.boundary_per_m / 1000, color="grey", ls=":")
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
        if any(cloud.mean_amplitudes.any() for cloud in self.clouds):
            spectra.set_yscale("log")
        legend = spectra.legend(lines, [""] * len(lines), loc="upper right")
        for text, cloud in zip(legend.get_texts(), self.clouds, strict=True):
            text.set(text=f"{cloud.name} ({len(cloud.points):,} rows)", parse_math=False)
        return figure


def compare(
    addresses: Sequence[str | Path],
    *,
    split: str | None = None,
    limit: int | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Measure the first `limit` maps of `split`: by default all, of each dataset's first split."""
    if not addresses:
        raise InputError("There is no dataset to compare.")
    if limit is not None and limit < 1:
        raise InputError(f"The limit on rows must be at least 1, and is {limit}.")
    datasets = [open_dataset(address) for address in addresses]
    spectra = [RadialSpectrum(dataset.acquisition) for dataset in datasets]
    names = [dataset.name for dataset in datasets]
    clouds = []
    for index, (dataset, spectrum) in enumerate(zip(datasets, spectra, strict=True)):
        name = dataset.name if names.count(dataset.name) == 1 else f"{dataset.name} #{index + 1}"
        chosen = split or next(iter(dataset.manifest.splits))
        clouds.append(_measure(dataset, name, chosen, limit, spectrum, progress or Progress()))
    return Comparison(tuple(clouds))


def _measure(
    dataset: StoredDataset,
    name: str,
    split: str,
    limit: int | None,
    spectrum: RadialSpectrum,
    progress: Progress,
) -> Cloud:
    rows = dataset.rows(split, ["id", "sound_speed"], limit)
    available = dataset.manifest.splits[split]
    progress.start(f"Measuring {name}", min(available, limit or available))
    points = []
    total = np.zeros_like(spectrum.frequencies_per_m)
    for row in rows:
        speeds = row["sound_speed"]
        if speeds.shape != dataset.acquisition.map_shape or not np.isfinite(speeds).all():
            raise InputError(f"The map of {row['id']} in {name} is damaged. Run sonoset verify.")
        amplitudes = spectrum(speeds)
        points.append(spectrum.coarse_and_fine(amplitudes))
        total += amplitudes
        progress.advance()
    return Cloud(name, split, np.array(points), spectrum, total / len(points))
