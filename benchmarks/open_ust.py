"""Simulated against measured delays, through the phantom of the open-UST scanner.

python benchmarks/open_ust.py FOLDER [--centre-khz 450] [--bandwidth 0.7]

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
ONSET_SHARE = 0.2


def phantom_on_grid(path: Path, scanner: Acquisition) -> np.ndarray:
    design = loadmat(path, simplify_cells=True)
    speed = design["phantom"].T  # It is stored as [x, y], and dx is in millimetres.
    pixels = 1e3 * scanner.node_coordinates_m() / design["dx"] + (len(speed) - 1) / 2
    places = np.meshgrid(pixels, pixels, indexing="ij")
    return WATER_M_S + ndimage.map_coordinates(speed - WATER_M_S, places, order=1)


def lags(through: np.ndarray, clear: np.ndarray) -> np.ndarray:
    """For each pair, the lag in samples at which its two traces match best."""
    correlation = signal.fftconvolve(through, clear[:, ::-1], axes=1)
    return correlation.argmax(axis=1) - (clear.shape[1] - 1)


def first_arrivals(traces: np.ndarray) -> np.ndarray:
    """The first sample at which each trace's envelope passes a share of its peak."""
    envelopes = np.abs(signal.hilbert(traces))
    return (envelopes > ONSET_SHARE * envelopes.max(axis=1, keepdims=True)).argmax(axis=1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--centre-khz", type=float, default=450)
    parser.add_argument("--bandwidth", type=float, default=0.7)
    arguments = parser.parse_args()
    folder = arguments.folder
    scanner = Acquisition.preset(
        "ring220",
        positions_m=read_positions(folder / "example_element_positions.mat"),
        water_speed_m_s=WATER_M_S,
        pulse={"centre_hz": 1e3 * arguments.centre_khz, "bandwidth": arguments.bandwidth},
        trace_duration_s=180e-6,
    )
    measured = loadmat(folder / "delta_tof_phantom.mat")["delta_tof"]
    pairs = ~np.isnan(measured)
    signals = simulate(phantom_on_grid(folder / "phantom_true_sound_speed.mat", scanner), scanner)
    through, clear = (
        time_traces(each[:, pairs].astype(np.complex64), scanner, sample_rate_hz=SAMPLE_RATE_HZ)[0]
        for each in (signals, hankel_field(scanner))
    )
    lowest, *_, highest = scanner.frequencies_hz
    print(f"{len(signals)} frequencies from {lowest / 1e3:.0f} to {highest / 1e3:.0f} kHz")
    print(f"{pairs.sum():,} measured delays, with an SD of {1e6 * measured[pairs].std():.2f} µs")
    for name, samples in {
        "First arrivals": first_arrivals(through) - first_arrivals(clear),
        "Cross-correlation": lags(through, clear),
    }.items():
        delays = samples / SAMPLE_RATE_HZ
        print(
            f"{name}: correlation {np.corrcoef(delays, measured[pairs])[0, 1]:.2f}, "
            f"SD of the differences {1e6 * (delays - measured[pairs]).std():.2f} µs"
        )


if __name__ == "__main__":
    main()
