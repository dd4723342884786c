"""sonoset beside j-Wave and Deepwave on one core, at the same accuracy, on ring20.

python -m venv PEERS && PEERS/bin/pip install -r benchmarks/peers/requirements.txt
python benchmarks/peers/compare.py PEERS/bin/python [deepwave] [born] [gmres]
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import Case, cpu_seconds, relative_error

from sonoset.schemas import Acquisition
from sonoset.solvers import Disc, misfit_and_gradient, simulate, water_signals
from sonoset.solvers.discretisation import element_weights, padded_size

RING = Acquisition.preset("ring20")
DISC = Disc(4e-3, 1600.0, centre_m=(-3e-3, 1.5e-3))
METHODS = {
    "deepwave": ("with_deepwave.py", 64),
    "born": ("with_jwave.py", 64),
    "gmres": ("with_jwave.py", 2),
}
"""Each method's script, and how many sources it solves. Its time is scaled from those to all 64."""


def make_case(source_count: int) -> Case:
    speed, water = DISC.named_maps(RING)["sound_speed"], water_signals(RING)
    sources = np.arange(source_count) * RING.element_count // source_count
    some = Acquisition.preset("ring20", transmitters=tuple(map(int, sources)))
    size, on_map = padded_size(RING), slice(RING.pml_nodes, -RING.pml_nodes)
    series, pairs = DISC.scattered_field(some)[0], ~some.self_pairs()
    scattered = (simulate(speed, RING) - water)[0, sources]
    return Case(
        sound_speed=speed,
        water_speed=RING.water_speed_m_s,
        spacing_m=RING.spacing_m,
        frequency_hz=RING.frequencies_hz[0],
        positions_m=RING.element_positions_m(),
        weights=element_weights(RING).toarray().reshape(size, size, -1)[on_map, on_map],
        region=RING.region.mask(),
        sources=sources,
        pairs=pairs,
        series=series,
        observed=water[0, sources],
        error=relative_error(scattered[pairs], series[pairs]),
        gradient=misfit_and_gradient(speed, water[:, sources], some)[1],
        signal_seconds=cpu_seconds(lambda: simulate(speed, RING), 50),
        gradient_seconds=cpu_seconds(lambda: misfit_and_gradient(speed, water, RING), 20),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the interpreter of the peers' environment")
    parser.add_argument("methods", nargs="*", help=f"of {', '.join(METHODS)}; all by default")
    options = parser.parse_args()
    if sys.platform == "linux":  # The peers size their thread pools by the cores that they may use.
        os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    for method in options.methods or METHODS:
        script, source_count = METHODS[method]
        case = make_case(source_count)
        print(
            f"sonoset: error {case.error:.2%} over {source_count} sources, signals "
            f"{case.signal_seconds * 1e3:.1f} ms, gradient {case.gradient_seconds * 1e3:.1f} ms",
            flush=True,
        )
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "case.npz"
            np.savez(path, **case._asdict())
            command = [options.python, Path(__file__).with_name(script), path, method]
            subprocess.run(command, check=True)


if __name__ == "__main__":
    main()
