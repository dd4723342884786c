"""Simulated against measured delays, through the phantom of the open-UST scanner.

python benchmarks/open_ust.py FOLDER

The folder holds open-UST's example_element_positions.mat, phantom_true_sound_speed.mat and
delta_tof_phantom.mat.
"""

import argparse
from pathlib import Path

import numpy as np
from scipy import ndimage, signal
from scipy.io import loadmat

from sonoset.generators.readers.positions import read_positions
from sonoset.schemas import Acquisition
from sonoset.solvers import hankel_field, simulate, time_traces

WATER_M_S = 1482.46
SAMPLE_RATE_HZ = 12.5e6
"""That of the measurements."""


def phantom_on_grid(path: Path, scanner: Acquisition) -> np.ndarray:
    design = loadmat(path, simplify_cells=True)
    speed = design["phantom"].T  # It is stored as [x, y].
    pixels = scanner.node_coordinates_m() / design["dx"] + (len(speed) - 1) / 2
    places = np.meshgrid(pixels, pixels, indexing="ij")
    return WATER_M_S + ndimage.map_coordinates(speed - WATER_M_S, places, order=1)


def delays_s(signals: np.ndarray, water: np.ndarray, scanner: Acquisition) -> np.ndarray:
    """For each pair, the lag at which its trace best matches its trace through water."""
    through, clear = (
        time_traces(each.astype(np.complex64), scanner, sample_rate_hz=SAMPLE_RATE_HZ).values
        for each in (signals, water)
    )
    correlation = signal.fftconvolve(through, clear[:, ::-1], axes=1)
    return (correlation.argmax(axis=1) - (clear.shape[1] - 1)) / SAMPLE_RATE_HZ


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    scanner = Acquisition.preset(
        "ring220",
        positions_m=read_positions(folder / "example_element_positions.mat"),
        water_speed_m_s=WATER_M_S,
        pulse={"centre_hz": 500e3, "bandwidth": 0.4},
        trace_duration_s=180e-6,
    )
    measured = loadmat(folder / "delta_tof_phantom.mat")["delta_tof"]
    pairs = ~np.isnan(measured)
    signals = simulate(phantom_on_grid(folder / "phantom_true_sound_speed.mat", scanner), scanner)
    simulated = delays_s(signals[:, pairs], hankel_field(scanner)[:, pairs], scanner)
    correlation = np.corrcoef(simulated, measured[pairs])[0, 1]
    lowest, *_, highest = scanner.frequencies_hz
    print(
        f"{pairs.sum():,} pairs, {len(signals)} frequencies from {lowest / 1e3:.0f} to "
        f"{highest / 1e3:.0f} kHz: correlation {correlation:.3f}; "
        f"SD of the measured delays {1e6 * measured[pairs].std():.2f} µs, and of the differences "
        f"{1e6 * (simulated - measured[pairs]).std():.2f} µs"
    )


if __name__ == "__main__":
    main()
