"""What a job will take, from its geometry alone."""

from typing import NamedTuple

from ..schemas import Acquisition


class Cost(NamedTuple):
    seconds_per_row: float
    bytes_per_rank: int


def estimate_cost(
    acquisition: Acquisition, engine: str, *, attenuating: bool = False, ranks_per_solve: int = 1
) -> Cost:
    scale = acquisition.grid_size / 128
    seconds = (0.015 if engine == "frontal" else 0.13) * scale**3 * (3 if attenuating else 1)
    return Cost(
        seconds * len(acquisition.frequencies_hz) / ranks_per_solve, int(2e8 + 8e7 * scale**2)
    )
