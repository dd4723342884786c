"""The clinical ring on one core: error, time and memory for each frequency.

python benchmarks/ring220.py [--solver frontal|petsc] [--only-highest] [--attenuation DB_CM]
"""

import argparse
import resource
import time

from sonoset.schemas import Acquisition
from sonoset.schemas.medium import ATTENUATION
from sonoset.solvers import Disc, Simulator, estimate_cost, hankel_field, relative_error


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--solver", default="frontal")
    parser.add_argument("--only-highest", action="store_true", help="650 kHz alone")
    parser.add_argument("--attenuation", type=float, default=0.0, help="of the disc, at 1 MHz")
    arguments = parser.parse_args()
    changes = {"frequencies_hz": (650e3,)} if arguments.only_highest else {}
    ring = Acquisition.preset("ring220", **changes)
    disc = Disc(0.030, 1550.0, attenuation_db_cm_mhz=arguments.attenuation)

    start = time.perf_counter()
    simulator = Simulator(ring, arguments.solver)
    print(f"{simulator.engine}: set-up {time.perf_counter() - start:.1f} s")
    water = hankel_field(ring)
    for name, maps, exact in [
        ("water", (ring.water_map(),), water),
        ("60 mm disc at 1550 m/s", disc.maps(ring), water + disc.scattered_field(ring)),
    ]:
        start = time.perf_counter()
        signals = simulator.signals(*maps)
        print(f"{name}: {(time.perf_counter() - start) / len(signals):.2f} s a frequency")
        for frequency, *pair in zip(ring.frequencies_hz, signals, exact, strict=True):
            print(f"  {frequency / 1e3:.0f} kHz: {relative_error(*pair):.2%}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    cost = estimate_cost(
        ring, simulator.engine, properties=[ATTENUATION] if arguments.attenuation else []
    )
    print(
        f"peak memory {peak / 1e9:.2f} GB (estimated {cost.bytes_per_rank / 1e9:.2f}), "
        f"{simulator.redone} solves redone"
    )


if __name__ == "__main__":
    main()
