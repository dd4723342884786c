"""The engines on ring20, on one core, beside the baseline in the same run.

python benchmarks/solvers.py [--rounds N]
"""

import argparse
import os
import resource
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from baseline import baseline_signals
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from threadpoolctl import threadpool_info, threadpool_limits

from sonoset.schemas import Acquisition
from sonoset.solvers import Simulator, installed_engines, misfit_and_gradient

RING20 = Acquisition.preset("ring20")
SAMPLES_A_ROUND = {"baseline": 1, "petsc": 4, "frontal": 40}


def textured_map(seed: int) -> NDArray[np.float32]:
    texture = gaussian_filter(np.random.default_rng(seed).random(RING20.map_shape), 3)
    speed = np.interp(texture, (texture.min(), texture.max()), (1382, 1766))
    return np.where(RING20.ring_mask(), speed, RING20.water_speed_m_s).astype(np.float32)


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare_with_baseline(rounds: int) -> dict[str, float]:
    """The methods take turns, so that a change in the machine's load falls on all alike."""
    simulators = {engine: Simulator(RING20, engine) for engine in installed_engines()}
    methods = {"baseline": partial(baseline_signals, acquisition=RING20)}
    methods |= {engine: simulator.signals for engine, simulator in simulators.items()}
    reference = baseline_signals(textured_map(0), RING20)
    errors = {
        engine: np.linalg.norm(simulator.signals(textured_map(0)) - reference)
        / np.linalg.norm(reference)
        for engine, simulator in simulators.items()
    }
    maps = [textured_map(seed) for seed in range(max(SAMPLES_A_ROUND.values()))]
    samples: dict[str, list[float]] = {name: [] for name in methods}
    for _ in range(rounds):
        for name, method in methods.items():
            samples[name] += [seconds_of(partial(method, c)) for c in maps[: SAMPLES_A_ROUND[name]]]
    medians = {name: float(np.median(seconds)) for name, seconds in samples.items()}
    print(f"baseline: {medians['baseline'] * 1e3:.0f} ms a sample (medians throughout)")
    for engine, simulator in simulators.items():
        print(
            f"{engine}: {medians[engine] * 1e3:.1f} ms, "
            f"{medians['baseline'] / medians[engine]:.1f}x, "
            f"{errors[engine]:.0e} from the baseline, {simulator.redone} solves redone"
        )
    return medians


def frontal_flops() -> float:
    """What eliminating the fronts takes, all real, with symmetry used and no padding counted."""
    from sonoset.solvers.frontal.engine import build_plan
    from sonoset.solvers.frontal.tree import with_channels

    _, tree, (block,) = build_plan(RING20)
    tree = with_channels(tree, len(block.channel_diagonal))
    sizes = np.diff(tree.unknown_starts).astype(float)
    return float(np.sum(sizes**3 - (sizes - tree.pivot_counts) ** 3) / 3)


def report_arithmetic(frontal_seconds: float) -> None:
    matrix, flops = np.random.default_rng(0).random((1500, 1500)), frontal_flops()
    dgemm = 2 * len(matrix) ** 3 / min(seconds_of(lambda: matrix @ matrix) for _ in range(3))
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    print(
        f"frontal: {flops / 1e9:.2f} GFLOP a sample, {flops / frontal_seconds / 1e9:.0f} GFLOP/s "
        f"with assembly and the check; dgemm: {dgemm / 1e9:.0f} GFLOP/s "
        f"({blas['internal_api']}, {blas.get('architecture')} kernel)"
    )


def first_row(engine: str) -> tuple[float, float]:
    """In a new process: the seconds to the first signals, and the peak MB after twenty more."""
    from sonoset.solvers import simulate

    seconds = seconds_of(partial(simulate, textured_map(0), RING20, engine))
    for seed in range(20):
        simulate(textured_map(seed), RING20, engine)
    return seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6


def report_start_up() -> None:
    with tempfile.TemporaryDirectory() as cache:
        os.environ["NUMBA_CACHE_DIR"] = cache
        runs = [("frontal", "compiling"), *((engine, "cached") for engine in installed_engines())]
        for engine, state in runs:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                seconds, peak = pool.submit(first_row, engine).result()
            print(f"{engine}, kernels {state}: first row after {seconds:.2f} s, peak {peak:.0f} MB")
        del os.environ["NUMBA_CACHE_DIR"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=7)
    rounds = parser.parse_args().rounds
    report_start_up()  # First, because a child's peak memory starts from its parent's.
    with threadpool_limits(1):
        report_arithmetic(compare_with_baseline(rounds)["frontal"])
        observed = baseline_signals(textured_map(1), RING20)
        gradient = partial(misfit_and_gradient, textured_map(0), observed, RING20)
        seconds = np.median([seconds_of(gradient) for _ in range(20)])
    print(f"misfit and gradient: {seconds * 1e3:.0f} ms")


if __name__ == "__main__":
    main()
