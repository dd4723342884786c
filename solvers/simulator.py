"""Sound-speed map in, signals out."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.sparse.linalg import splu

from ..schemas import Acquisition
from .checks import check_map
from .discretisation import element_weights, system_matrix
from .engines import choose_engine
from .medium import Medium


class Simulator:
    def __init__(
        self,
        acquisition: Acquisition,
        engine: str,
        *,
        comm: Any = None,
        share: Callable[[Callable[[], Any]], Any] | None = None,
    ) -> None:
        self.acquisition = acquisition
        self.engine = choose_engine(acquisition, engine)
        self.redone = 0

    def signals(
        self, sound_speed: ArrayLike, attenuation: ArrayLike | None = None
    ) -> NDArray[np.complex128]:
        check_map(sound_speed, self.acquisition, attenuation)
        medium = Medium.of(sound_speed, self.acquisition, attenuation)
        weights = element_weights(self.acquisition)
        signals = []
        for frequency in self.acquisition.frequencies_hz:
            matrix = system_matrix(self.acquisition, frequency, medium.radians_per_node(frequency))
            factors = splu(matrix.tocsc(), "MMD_AT_PLUS_A", 0.01, options={"SymmetricMode": True})
            signals.append(weights.T @ factors.solve(weights.toarray().astype(complex)))
        return np.stack(signals)


def simulate(
    sound_speed: ArrayLike,
    acquisition: Acquisition,
    solver: str = "auto",
    *,
    attenuation: ArrayLike | None = None,
) -> NDArray[np.complex128]:
    return _simulator(acquisition, solver).signals(sound_speed, attenuation)


_simulator = lru_cache(maxsize=2)(Simulator)


def water_signals(acquisition: Acquisition) -> NDArray[np.complex128]:
    return simulate(acquisition.water_map(), acquisition)
