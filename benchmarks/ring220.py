"""The errors on the clinical ring at each frequency, against exact solutions.

python benchmarks/ring220.py [frontal|petsc]
"""

import sys

from sonoset.schemas import Acquisition
from sonoset.solvers import Disc, hankel_field, relative_error, simulate


def main(solver: str = "auto") -> None:
    ring, disc = Acquisition.preset("ring220"), Disc(0.030, 1550.0)
    water = hankel_field(ring)
    for name, maps, exact in [
        ("water", {"sound_speed": ring.water_map()}, water),
        ("60 mm disc at 1550 m/s", disc.named_maps(ring), water + disc.scattered_field(ring)),
    ]:
        print(name)
        signals = simulate(acquisition=ring, solver=solver, **maps)
        for frequency, *pair in zip(ring.frequencies_hz, signals, exact, strict=True):
            print(f"  {frequency / 1e3:.0f} kHz: {relative_error(*pair):.2%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
