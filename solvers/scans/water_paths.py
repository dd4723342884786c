"""Fitting the water's speed and the elements' errors to the paths that cross only water.

Each pair's phase against water's is a delay, which is linear in small changes of the positions, the
elements' delays and the slowness. Its log amplitude is linear in the gains and the spreading. Each
source has a free gain at each frequency, so the pulse need not be known.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import sparse

from ...schemas import Acquisition, ScannerFaults
from ..analytic import far_field_in_water, pair_distances
from ..measurements import lowest_measured
from ..medium import Array
from .element_errors import ElementErrors

NEAREST_SHARE = 0.1
"""Of the scanner's span. Closer pairs are spoiled by crosstalk and by the elements' size."""
SPEED_SHARES = np.linspace(0.92, 1.08, 161)
"""The speeds of water that are searched, as shares of the stated one."""
USUAL = ScannerFaults()
"""The prior, which settles what the paths leave open, such as a shift of the whole ring."""

Term = tuple[Any, Array, float]
"""A group of unknowns: their Jacobian, their present values, and the SD of their prior."""


def median(values: Array, axis: int | None = None) -> Array:
    """Of the finite values, and NaN without a warning where there are none."""
    return np.ma.filled(np.ma.median(np.ma.masked_invalid(values), axis), np.nan)


@dataclass(frozen=True)
class WaterPaths:
    """A model of the signals on the paths that pass the centre at `clear_radius_m` or more."""

    measured: Array
    stated: Acquisition
    """The stated positions, with the fitted speed of water."""
    errors: ElementErrors
    clear_radius_m: float

    @cached_property
    def is_clear(self) -> Array:
        """Which pairs those are, (T, M)."""
        places = self.stated.element_positions_m() @ [1, 1j]
        start = places[self.stated.source_elements(), None]
        path = np.where(self.stated.self_pairs(), 1, places - start)
        clearance = np.abs(start + path * (-start / path).real.clip(0, 1))
        is_far = pair_distances(self.stated) > NEAREST_SHARE * self.stated.span_m
        return is_far & (clearance >= self.clear_radius_m) & ~np.isnan(self.measured).all(axis=0)

    @cached_property
    def ratios(self) -> Array:
        """The signals over the model's, (F, T, M), with NaN for other pairs."""
        scanner = self.errors.moved(self.stated)
        model = far_field_in_water(scanner, scanner.frequencies_hz) * self.errors.factors(scanner)
        with np.errstate(invalid="ignore"):
            ratios = np.where(self.is_clear, self.measured / model, np.nan)
            # Phases and a median give each source's gain, so that a spike counts for little.
            phases = np.angle(np.nansum(ratios / np.abs(ratios), axis=-1))
            return ratios / (np.exp(1j * phases) * median(np.abs(ratios), -1))[..., None]

    @cached_property
    def deviations(self) -> Array:
        """Each pair's usual |ratio − 1|, (T, M)."""
        return median(np.abs(self.ratios - 1), 0)

    @property
    def deviation(self) -> float:
        return float(median(self.deviations))

    @property
    def speed_m_s(self) -> float:
        return self.stated.water_speed_m_s

    def with_speed(self, speed_m_s: float) -> Self:
        return replace(self, stated=self.stated.model_copy(update={"water_speed_m_s": speed_m_s}))

    def with_best_speed(self) -> Self:
        """With the speed at which the phases line up best, at the lowest frequency."""
        hertz, speed = np.array(self.stated.frequencies_hz), self.speed_m_s
        lowest = lowest_measured(self.measured, self.stated)
        phasors = np.nan_to_num(np.exp(1j * np.angle(self.ratios[lowest])))
        phases = 2 * np.pi * hertz[lowest] / speed * pair_distances(self.stated)
        sums = [np.sum(phasors * np.exp(1j * phases * (1 - 1 / each)), 1) for each in SPEED_SHARES]
        return self.with_speed(speed * float(SPEED_SHARES[np.abs(sums).sum(axis=1).argmax()]))

    def refined(self, share: float = 1) -> Self:
        """After one step of Gauss-Newton, with the phases in this lower share of the band."""
        stated, errors, hertz = self.stated, self.errors, np.array(self.stated.frequencies_hz)
        sources, receivers = pairs = np.nonzero(np.isfinite(self.deviations))
        logs = np.nan_to_num(np.log(self.ratios[:, sources, receivers]))
        # Cauchy's weights, under which a pair that is far from the model counts for little.
        weights = 1 / np.hypot(2 * self.deviation + 1e-3, self.deviations[pairs])
        elements = sparse.eye_array(stated.element_count, format="csr")
        sent, received = elements[stated.source_elements()[sources]], elements[receivers]
        paths = (received - sent) @ (stated.element_positions_m() + errors.offsets_m)
        lengths, slowness = np.linalg.norm(paths, axis=1, keepdims=True), 1 / self.speed_m_s
        moves = [(received - sent) * each[:, None] for each in (slowness * paths / lengths).T]

        omegas = 2 * np.pi * hertz * (hertz <= np.quantile(hertz, share))
        terms: list[Term] = [
            (moves[0], errors.offsets_m[:, 0], USUAL.position_m),
            (moves[1], errors.offsets_m[:, 1], USUAL.position_m),
            (received, errors.delays_s, USUAL.delay_s),
            (sent, 0 * errors.delays_s, 100 * USUAL.delay_s),
            (lengths, np.zeros(1), slowness),
        ]
        late = omegas @ logs.imag / (omegas @ omegas)
        x, y, delays, _, (change,) = _least_squares(terms, late, weights * np.linalg.norm(omegas))
        terms = [
            (received * np.log(10) / 20, errors.gains_db.T, 10 * USUAL.gain_db),
            (sent, 0 * errors.gains_db.T, 100),
            (-np.log(lengths / stated.span_m), errors.spreading[None], 1),
        ]
        gains, _, (spreading,) = _least_squares(terms, logs.real.T, weights)
        fitted = ElementErrors(np.column_stack([x, y]), delays, gains.T, spreading)
        return replace(self, errors=fitted).with_speed(float(1 / (slowness + change)))


def _least_squares(terms: list[Term], residuals: Array, weights: Array) -> list[Array]:
    """Each term's unknowns by ridge regression. `residuals` are those of their present values."""
    slopes, present, spreads = zip(*terms, strict=True)
    sizes, weighting = [len(each) for each in present], sparse.diags_array(weights)
    matrix = weighting @ sparse.hstack([sparse.csr_array(each) for each in slopes], format="csr")
    values = weighting @ residuals + matrix @ np.concatenate(present)
    spread = sparse.diags_array(np.repeat(spreads, sizes), dtype=float)
    scaled = matrix @ spread
    normal = (scaled.T @ scaled).toarray() + np.eye(sum(sizes))
    return np.split(spread @ np.linalg.solve(normal, scaled.T @ values), np.cumsum(sizes)[:-1])
