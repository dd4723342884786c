"""Full-waveform inversion: L-BFGS on the adjoint gradient, from low frequencies to high."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # It loads each subpackage on first use, which spares every generating rank.
from numpy.typing import ArrayLike

from ..schemas import Acquisition, InputError
from ..schemas.medium import ATTENUATION, SOUND_SPEED, Property
from ..schemas.progress import Progress
from .adjoint import loss_gradients
from .checks import check_map, speed_bounds
from .measurements import check_conventions, far_field_in_water, measured_signals, source_gains
from .medium import Array, Medium, wavenumber
from .ray_tomography import straight_ray_maps
from .simulator import simulator_for
from .solution import Request

DEFAULT_ITERATIONS = 40
MAX_STAGES = 8
RAMP_END = 0.3
"""The ramp filter is flat above this share of the wavenumber, where it would only raise noise."""
ATTENUATION_STEP = 0.3
"""Attenuation takes shorter steps than speed, or it would explain what scattering removes."""

Maps = dict[str, Array]


class Step(NamedTuple):
    """One evaluation of the misfit and its gradient."""

    stage: int
    lowest_hz: float
    highest_hz: float
    misfit: float
    """‖gain·S − observed‖ / ‖observed‖ at the stage's frequencies."""


@dataclass(frozen=True)
class Inversion:
    """What `invert` found."""

    maps: Mapping[str, Array]
    """By property, each (N, N): `sound_speed`, and any that was fitted or given."""
    gains: Array
    """Each source's complex gain, `[frequency, source]`. NaN where it has no signals."""
    misfit: float
    """‖gain·S − observed‖ / ‖observed‖ of these maps, at all frequencies."""
    history: tuple[Step, ...]

    @property
    def sound_speed(self) -> Array:
        """(N, N) in m/s, indexed `[y, x]`."""
        return self.maps[SOUND_SPEED.name]


def invert(
    observed: ArrayLike,
    acquisition: Acquisition,
    solver: str = "auto",
    *,
    start: ArrayLike | None = None,
    iterations: int = DEFAULT_ITERATIONS,
    estimate_gains: bool = True,
    continuation: bool = True,
    fit_attenuation: bool = False,
    progress: Progress | None = None,
    **maps: ArrayLike | None,
) -> Inversion:
    """Minimise ‖gain·S(map) − observed‖² over the maps inside the acquisition's region.

    Args:
        observed: The total field under the time factor e^(−iωt), complex,
            `[frequency, source, receiver]`. NaN and masked entries were not measured.
        acquisition: The scanner, its frequencies and the grid.
        solver: `auto`, `petsc` or `frontal`.
        start: The first sound-speed map, (N, N) in m/s. By default it is water, or the map from
            straight-ray travel times if that fits the signals better.
        iterations: Of L-BFGS, shared among the stages. Stopping early is the only regularisation.
        estimate_gains: Fit one complex gain for each source and frequency, so that the signals
            may be in any unit. Otherwise they must have the scale of `simulate`.
        continuation: Fit up to eight bands of frequencies one after another, from low to high.
            Otherwise all frequencies are fitted together.
        fit_attenuation: Seek the attenuation as well as the sound speed.
        progress: Is told of each iteration.
        **maps: Known `attenuation` and `density`, as in `simulate`. A fitted map starts there.

    Returns:
        The maps, the gains, the final misfit and the misfit's history.
    """
    if iterations < 1:
        raise InputError(f"inversion needs at least one iteration, not {iterations}")
    acquisition.region.check_usable()
    measured = measured_signals(observed, acquisition)
    # No measurement is exactly zero, so that marks a dead channel too.
    measured = measured_signals(np.where(measured == 0, np.nan, measured), acquisition)
    check_conventions(measured, acquisition)
    given = {name: each for name, each in maps.items() if each is not None}
    given[SOUND_SPEED.name] = acquisition.water_map() if start is None else start
    if fit_attenuation:
        water = np.full(acquisition.map_shape, ATTENUATION.in_water(acquisition))
        given.setdefault(ATTENUATION.name, water)
    check_map(acquisition=acquisition, **given)
    current = {name: np.array(each, np.float64) for name, each in given.items()}

    fit = _Fit(measured, acquisition, solver, estimate_gains)
    rising = [i for i in np.argsort(acquisition.frequencies_hz) if not np.isnan(measured[i]).all()]
    stage_count = min(len(rising), MAX_STAGES, iterations) if continuation else 1
    bands = [band.tolist() for band in np.array_split(rising, stage_count)]
    progress = progress or Progress()
    progress.start("Inverting", iterations)
    if start is None:
        candidates = [
            current,
            *(current | {SOUND_SPEED.name: each} for each in fit.ray_maps(rising)),
        ]
        current = min(candidates, key=lambda each: fit.misfit(each, rising[:1]))
    unknowns = (SOUND_SPEED, ATTENUATION) if fit_attenuation else (SOUND_SPEED,)
    history: list[Step] = []
    for number, band in enumerate(bands):
        stage = _Stage(fit, band, current, unknowns)
        # Any iterations that are left over go to the last stages.
        reachable = history[-1].misfit if history else 0.0
        current = stage.descend((iterations + number) // stage_count, reachable, progress)
        hertz = [acquisition.frequencies_hz[index] for index in band]
        history += [Step(number, hertz[0], hertz[-1], misfit) for misfit in stage.misfits]
    misfit = fit.misfit(current, rising)
    return Inversion(current, fit.gains, misfit, tuple(history))


class _Fit:
    """The misfit between maps and the measured signals, and its gradient."""

    def __init__(
        self, measured: Array, acquisition: Acquisition, solver: str, estimate_gains: bool
    ) -> None:
        self.acquisition, self.bounds = acquisition, speed_bounds(acquisition)
        self.gains = np.full(measured.shape[:2], np.nan, np.complex128)
        self._measured, self._estimates_gains = measured, estimate_gains
        self._simulator = simulator_for(acquisition, solver)
        self._squared_errors: dict[int, float] = {}

    def ray_maps(self, indices: Sequence[int]) -> list[Array]:
        frequencies = np.array(self.acquisition.frequencies_hz)[indices]
        measured, water = self._measured[indices], far_field_in_water(self.acquisition, frequencies)
        with np.errstate(invalid="ignore"):
            ratios = measured / (self._gains(water, measured)[..., None] * water)
        maps = straight_ray_maps(ratios, frequencies, self.acquisition)
        return [each.clip(*self.bounds) for each in maps]

    def misfit(self, maps: Maps, indices: Sequence[int]) -> float:
        medium = Medium.of(acquisition=self.acquisition, **maps)
        for index in indices:
            request = Request(index, self.acquisition.source_elements())
            self._weigh(index, self._simulator.solve(medium, request).signals)
        return math.sqrt(np.mean([self._squared_errors[index] for index in indices]))

    def square_and_gradients(
        self, maps: Maps, indices: Sequence[int], wanted: Sequence[Property]
    ) -> tuple[float, dict[Property, Array]]:
        """The square of `misfit`, and its gradients."""
        medium = Medium.of(acquisition=self.acquisition, **maps)
        gradients = loss_gradients(self._simulator, medium, indices, self._weigh, wanted)
        square = float(np.mean([self._squared_errors[index] for index in indices]))
        return square, {quantity: each / len(indices) for quantity, each in gradients.items()}

    def _gains(self, signals: Array, measured: Array) -> Array:
        if self._estimates_gains:
            return source_gains(signals, measured)
        return np.where(np.isnan(measured).all(axis=-1), np.nan, 1)

    def _weigh(self, index: int, signals: Array) -> Array:
        """Record one frequency's squared misfit J, and give the R of dJ = Re Σ R·dS.

        The gains minimise J, so their own change adds nothing to its gradient.
        """
        measured = self._measured[index]
        self.gains[index] = self._gains(signals, measured)
        # Each source counts alike, however strong it is.
        energy = np.nansum(np.abs(measured) ** 2, axis=1, keepdims=True)
        weight = np.divide(1 / np.count_nonzero(energy), energy, where=energy > 0, out=0 * energy)
        gains = np.nan_to_num(self.gains[index])[:, None]
        error = np.where(np.isnan(measured), 0, gains * signals - measured)
        self._squared_errors[index] = float(np.sum(weight * np.abs(error) ** 2))
        return 2 * weight * gains * error.conj()


class _Stage:
    """L-BFGS at one band of frequencies, on variables in which the misfit is nearly round.

    The variables are changes to the wavenumber, real for speed and imaginary for attenuation. The
    signals are far more sensitive to broad changes than to fine ones, which a ramp filter evens
    out, as in filtered back-projection.
    """

    def __init__(
        self, fit: _Fit, band: Sequence[int], start: Maps, unknowns: Sequence[Property]
    ) -> None:
        self.misfits: list[float] = []
        self._fit, self._band, self._start, self._unknowns = fit, band, start, unknowns
        acquisition = fit.acquisition
        frequency, water = acquisition.frequencies_hz[band[-1]], acquisition.water_speed_m_s
        k = wavenumber(frequency, water)
        per_attenuation = wavenumber(frequency, math.inf, 1.0, acquisition.attenuation_power).imag
        self._units = {SOUND_SPEED: water / k, ATTENUATION: ATTENUATION_STEP / per_attenuation}
        self._inside = acquisition.region.mask()
        along = np.pi * np.arange(acquisition.grid_size) / acquisition.grid_size
        spatial = np.hypot(along, along[:, None]) / acquisition.spacing_m
        broadest = 2 * np.pi / acquisition.region.diameter_m
        self._ramp = np.sqrt(np.minimum(np.hypot(spatial, broadest), RAMP_END * k))

    def descend(self, iterations: int, reachable: float, progress: Progress) -> Maps:
        """The maps after these iterations. `reachable` is a guess at the misfit of the noise."""
        origin = np.zeros(len(self._unknowns) * self._inside.size)
        first = square, gradient = self._objective(origin)
        if not gradient.any():
            progress.advance(iterations)
            return self._start
        # SciPy's first step has unit length. Polyak's rule says how long it should be.
        length = max(square - reachable**2, square / 10) / np.linalg.norm(gradient)

        def scaled(values: Array) -> tuple[float, Array]:
            value, slope = self._objective(length * values) if values.any() else first
            return value / square, slope * (length / square)

        options = {"maxiter": iterations, "maxfun": 2 * iterations, "ftol": 0, "gtol": 0}
        result = scipy.optimize.minimize(
            scaled,
            origin,
            method="L-BFGS-B",
            jac=True,
            callback=lambda _: progress.advance(),
            options=options,
        )
        progress.advance(iterations - result.nit)
        maps = self._maps(length * result.x)
        # The search lets attenuation go below zero, which keeps the misfit smooth at water's.
        return {name: each.clip(0) for name, each in maps.items()}

    def _maps(self, values: Array) -> Maps:
        changes = scipy.fft.idctn(
            self._ramp * values.reshape(-1, *self._inside.shape), axes=(1, 2), norm="ortho"
        )
        maps = dict(self._start)
        for quantity, change in zip(self._unknowns, changes * self._inside, strict=True):
            maps[quantity.name] = maps[quantity.name] + self._units[quantity] * change
        speed = maps[SOUND_SPEED.name]
        return maps | {
            SOUND_SPEED.name: np.where(self._inside, speed.clip(*self._fit.bounds), speed)
        }

    def _objective(self, values: Array) -> tuple[float, Array]:
        maps = self._maps(values)
        square, gradients = self._fit.square_and_gradients(maps, self._band, self._unknowns)
        self.misfits.append(math.sqrt(square))
        gradients[SOUND_SPEED][np.isin(maps[SOUND_SPEED.name], self._fit.bounds)] = 0
        slopes = [self._units[quantity] * gradients[quantity] for quantity in self._unknowns]
        return square, (self._ramp * scipy.fft.dctn(slopes, axes=(1, 2), norm="ortho")).ravel()
