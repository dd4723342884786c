"""What both environments share: the case, and the search for a peer's cheapest accurate setting."""

import sys
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

ALLOWANCE = 1.25
"""A peer's error may be this many times sonoset's."""

Solver = Callable[[NDArray], NDArray]


class Case(NamedTuple):
    """A disc in water, with sonoset's own results. Signals are (sources, elements)."""

    sound_speed: NDArray
    water_speed: float
    spacing_m: float
    frequency_hz: float
    positions_m: NDArray
    weights: NDArray
    """(N, N, elements): each element as a windowed sinc on the grid."""
    region: NDArray
    sources: NDArray
    pairs: NDArray
    """False where a source is its own receiver."""
    series: NDArray
    """The exact scattered field."""
    observed: NDArray
    """The gradient is that of ½ Σ |signals − observed|², over the pairs."""
    error: float
    gradient: NDArray
    signal_seconds: float
    gradient_seconds: float

    @classmethod
    def from_arguments(cls) -> "Case":
        return cls(**{name: value[()] for name, value in np.load(sys.argv[1]).items()})


def relative_error(values: NDArray, exact: NDArray) -> float:
    return float(np.linalg.norm(values - exact) / np.linalg.norm(exact))


def cpu_seconds(work: Callable[[], object], repeats: int) -> float:
    """The median. The work must have run once before, so that nothing is compiled in it."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        seconds.append(time.process_time() - start)
    return float(np.median(seconds))


def report(
    name: str,
    case: Case,
    build: Callable[..., tuple[Solver, Solver | None]],
    settings: Iterable[dict[str, Any]],
) -> None:
    """Time the first of the ever dearer `settings` that is accurate enough, or else the last.

    `build(case, **setting)` gives functions from a map to the signals, and to the gradient.
    """
    water = np.full_like(case.sound_speed, case.water_speed)
    for setting in settings:
        signals, gradient = build(case, **setting)
        scattered = signals(case.sound_speed) - signals(water)
        error = relative_error(scattered[case.pairs], case.series[case.pairs])
        print(f"  {name}, {setting}: error {error:.2%}", flush=True)
        if error <= ALLOWANCE * case.error:
            break
    scale = len(case.positions_m) / len(case.sources)
    seconds = scale * cpu_seconds(lambda: signals(case.sound_speed), 1)
    print(f"{name}: signals {seconds:.2f} s, {seconds / case.signal_seconds:,.0f}x", flush=True)
    if gradient:
        difference = relative_error(gradient(case.sound_speed) * case.region, case.gradient)
        seconds = scale * cpu_seconds(lambda: gradient(case.sound_speed), 1)
        print(
            f"{name}: gradient {seconds:.2f} s, {seconds / case.gradient_seconds:,.0f}x, "
            f"{difference:.1%} from sonoset's",
            flush=True,
        )
