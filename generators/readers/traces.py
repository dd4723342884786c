"""A scanner's time traces, in WaveformInversionUST's layout, in zea's, or as a plain array."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np
import scipy

from ...schemas import Acquisition, InputError
from ...schemas.errors import naming, unreadable_as
from ...schemas.value import explained
from ...solvers.scans.spectra import Recording

TRACE_SUFFIXES = (".mat", ".h5", ".hdf5")
MATLAB_NAMES = ("full_dataset", "time", "transducerPositionsXY")


def open_traces(
    path: Path, sample_rate_hz: float | None = None, positions: Acquisition | None = None
) -> Recording:
    """Open a file of traces. Only MATLAB's older format, which ends at 2 GB, is read whole.

    Args:
        path: A `.mat` file of either version, zea's HDF5, or `.npy` `[source, receiver, time]`.
        sample_rate_hz: Of the `.npy` array. The other layouts state their own.
        positions: Gives the array's positions and transmitters, or replaces the file's positions.

    Returns:
        The traces, to be read one shot at a time, and where and when they were recorded.
    """
    path.open("rb").close()  # The libraries would each word a missing file differently.
    layouts = f"a MATLAB file of {', '.join(MATLAB_NAMES)}; zea's HDF5; an .npy array of traces"
    with naming(path), unreadable_as(f"it is damaged, or is none of: {layouts}"):
        read_shot, rate_hz, starts_s, senders, places = _layout(path, sample_rate_hz, positions)
        places = positions.element_positions_m() if positions else np.array(places, float)
        with explained("its scanner is invalid:"):
            scanner = Acquisition.preset("ring220", positions_m=places, transmitters=senders)
        return Recording(read_shot, rate_hz, starts_s, scanner)


def _layout(path: Path, rate_hz: float | None, positions: Acquisition | None) -> Any:
    """A reader of shots, the sample rate, each shot's start, the transmitters and the positions."""
    if rate_hz:
        if not positions or path.suffix.lower() in TRACE_SUFFIXES:
            raise InputError("--sample-rate is for an .npy array, with --positions or --preset")
        traces = np.lib.format.open_memmap(path, "r")
        return traces.__getitem__, rate_hz, np.zeros(len(traces)), positions.transmitters, None
    if not h5py.is_hdf5(path):
        arrays = scipy.io.loadmat(path, variable_names=MATLAB_NAMES)
        return _matlab(*(arrays[name].T for name in MATLAB_NAMES))
    # A compressed chunk may span many shots, and should not be unpacked again for each.
    file = h5py.File(path, locking=False, rdcc_nbytes=2**28, rdcc_nslots=100_003)
    return _zea(file) if "tracks" in file else _matlab(*(file[name] for name in MATLAB_NAMES))


def _matlab(traces: Any, times: Any, positions: Any) -> Any:
    """From the arrays with their axes reversed, as HDF5 holds them."""
    times = np.ravel(times).astype(float)
    step = np.diff(times).mean()
    if len(times) != traces.shape[-1] or not np.abs(np.diff(times) - step).max() < step / 10:
        raise InputError("time must rise in even steps, with one for each row of full_dataset")
    return traces.__getitem__, 1 / step, np.full(len(traces), times[0]), None, positions


def _zea(file: h5py.File) -> Any:
    traces, scan = file["tracks/track_0/data/raw_data"], file["tracks/track_0/scan"]
    shots, senders = np.nonzero(scan["tx_apodizations"])
    if traces.shape[::4] != (1, 1) or not np.array_equal(shots, range(traces.shape[1])):
        raise InputError("it must hold one frame of RF traces, with one element sending at a time")
    rate, starts = scan["sampling_frequency"][()].item(), scan["initial_times"][()]
    positions = file["probe/probe_geometry"][:, ::2]
    return lambda shot: traces[0, shot, :, :, 0].T, rate, starts, senders, positions
