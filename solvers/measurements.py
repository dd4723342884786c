"""Signals as a scanner gives them: with noise, and with pairs that were not measured."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..schemas import Acquisition, InputError
from .analytic import far_field_in_water
from .checks import check_map, close_pairs, speed_bounds
from .medium import Array, Medium
from .simulator import simulator_for

MISTAKE_ADVANTAGE = 0.2
"""Signals are refused if water explains this much more of them once conjugated or transposed."""


def measured_signals(observed: ArrayLike, acquisition: Acquisition) -> NDArray[np.complex128]:
    """A checked copy of `observed`, (F, T, M), with NaN for masked entries and for self pairs."""
    signals, expected = np.ma.asarray(observed), acquisition.signal_shape
    if signals.dtype.kind not in "cfiu":
        raise InputError(f"the observed signals must be complex numbers, not {signals.dtype}")
    if signals.shape != expected:
        swapped = sorted(signals.shape) == sorted(expected)
        raise InputError(
            f"the observed signals have shape {signals.shape}, and this acquisition gives "
            f"{expected}: [frequency, source, receiver]"
            + ("; transpose them into that order" if swapped else "")
        )
    measured = np.array(np.ma.filled(signals.astype(np.complex128), np.nan))
    measured[:, acquisition.self_pairs()] = np.nan
    if np.isinf(measured).any():
        raise InputError("the observed signals hold infinity; mark a missing pair with NaN")
    if np.isnan(measured).all():
        raise InputError("the observed signals hold no measured pair: all are NaN or masked")
    known = measured[~np.isnan(measured)]
    if known.real.any() and not known.imag.any():
        raise InputError(
            "the observed signals have no imaginary part; pass their complex values, and not a "
            "real part or a magnitude"
        )
    return measured


def live_signals(observed: ArrayLike, acquisition: Acquisition) -> NDArray[np.complex128]:
    """`measured_signals`, with NaN also for `close_pairs`, and for the zeros of dead channels."""
    measured = measured_signals(observed, acquisition)
    measured[(measured == 0) | close_pairs(acquisition)] = np.nan
    return measured_signals(measured, acquisition)


def source_gains(signals: Array, measured: Array) -> Array:
    """The complex gain g of each source that minimises Σ |g·signals − measured|² over receivers."""
    known = np.where(np.isnan(measured), 0, signals)
    with np.errstate(invalid="ignore"):
        return np.nansum(known.conj() * measured, axis=-1) / np.sum(np.abs(known) ** 2, axis=-1)


def gain_fitted_misfit(signals: Array, measured: Array) -> float:
    """‖g·signals − measured‖ / ‖measured‖ for each source with its best gain g, as an RMS."""
    left = np.abs(source_gains(signals, measured)[..., None] * signals - measured) ** 2
    energy = np.nansum(np.abs(measured) ** 2, axis=-1)
    return float(np.sqrt(np.mean(np.nansum(left, axis=-1)[energy > 0] / energy[energy > 0])))


def reciprocity_errors(measured: Array, acquisition: Acquisition) -> Array:
    """Each signal less the one on its path reversed, over √2 and the RMS of its source's signals.

    The two are equal in any medium, but for the elements' gains, so this samples the noise. It is
    (..., T, T), and NaN where a path was not measured both ways.
    """
    with np.errstate(invalid="ignore", divide="ignore"):
        power = np.nansum(np.abs(measured) ** 2, axis=-1) / np.sum(~np.isnan(measured), axis=-1)
        there = measured[..., acquisition.source_elements()] / np.sqrt(power)[..., None]
        # The gains converge in three sweeps with all paths scaled alike. The last is unscaled.
        size, gains = np.sqrt(np.abs(there * there.mT)), np.ones(there.shape[:-1])
        for divisor in (size, size, size, 1 + 0 * size):
            back = (there / gains[..., None]).mT
            gains = source_gains(np.nan_to_num(back / divisor), there / divisor)
    return (there - gains[..., None] * back) / np.sqrt(2)


def noise_level(measured: Array, acquisition: Acquisition) -> float:
    """The relative misfit that noise alone leaves. It is 0 if few paths run both ways."""
    errors = np.abs(reciprocity_errors(measured, acquisition))
    known = errors[~np.isnan(errors)]
    return float(np.sqrt(np.mean(known**2))) if known.size > 4 * errors[..., 0].size else 0.0


def lowest_measured(measured: Array, acquisition: Acquisition) -> int:
    """The index of the lowest frequency at which any pair was measured."""
    is_missing = np.isnan(measured).all(axis=(1, 2))
    return int(np.where(is_missing, np.inf, acquisition.frequencies_hz).argmin())


def check_conventions(measured: Array, acquisition: Acquisition) -> None:
    """Raise `InputError` if the waves in these signals travel towards their sources.

    It is also raised if the source and receiver axes look swapped, which a square shape hides.
    """
    frequencies = np.array(acquisition.frequencies_hz)
    lowest = lowest_measured(measured, acquisition)
    signals, (water,) = measured[lowest], far_field_in_water(acquisition, frequencies[[lowest]])

    def explained_share(model: Array, signals: Array = signals) -> float:
        return 1 - gain_fitted_misfit(model, signals) ** 2

    far_better = explained_share(water) + MISTAKE_ADVANTAGE
    if explained_share(water.conj()) > far_better:
        raise InputError(
            "the signals look conjugated: their phase falls with distance, as under the time "
            "factor e^(+iωt) of numpy.fft and MATLAB's fft. sonoset uses e^(−iωt), so pass their "
            "complex conjugate"
        )
    # A gain for each receiver would fit anything if only a few sources were measured.
    is_full_square = len(signals) == acquisition.element_count and np.isnan(signals).mean() < 0.5
    if is_full_square and explained_share(water, signals.T) > far_better:
        raise InputError(
            "the signals have an unknown gain for each receiver, and not for each source; "
            "transpose them to [frequency, source, receiver], or calibrate the receivers"
        )


def relative_misfit(
    sound_speed: ArrayLike, observed: ArrayLike, acquisition: Acquisition, **maps: ArrayLike | None
) -> float:
    """‖S(map) − observed‖ / ‖observed‖, over the measured pairs of different elements.

    Args:
        sound_speed: (N, N) in m/s. Speeds that the grid cannot resolve are raised until it can.
        observed: Complex, (F, T, M). NaN and masked entries were not measured.
        acquisition: The scanner, its frequencies and the grid.
        **maps: `attenuation` and `density`, as in `simulate`.

    Returns:
        The ratio of the two L2 norms.
    """
    measured = measured_signals(observed, acquisition)
    resolved = np.maximum(sound_speed, speed_bounds(acquisition)[0])
    # A network's answer may have any contrast, and is scored all the same.
    check_map(resolved, acquisition, **maps)
    medium = Medium.of(resolved, acquisition, **maps)
    (simulated,) = simulator_for(acquisition, "auto").signals_of(media=[medium])
    error, known = simulated - measured, ~np.isnan(measured)
    return float(np.linalg.norm(error[known]) / np.linalg.norm(measured[known]))


def check_snr(snr_db: float) -> None:
    if not abs(snr_db) <= 300:
        raise InputError(f"The SNR must be from -300 to 300 dB, and is {snr_db:g}.")


def add_noise(
    signals: ArrayLike,
    acquisition: Acquisition,
    snr_db: float,
    seed: int | np.random.Generator = 0,
) -> Array:
    """Add complex white noise, `snr_db` below each frequency's mean signal power.

    The mean is over the measured pairs of different elements, for each row of a batch.

    Args:
        signals: Complex, (..., F, T, M). NaN and masked entries give NaN.
        acquisition: The scanner that recorded them.
        snr_db: The signal-to-noise ratio, in dB of power.
        seed: A seed, or a generator to draw from.

    Returns:
        The noisy signals, with the shape and precision of `signals`.
    """
    clean, apart = np.ma.filled(signals, np.nan), ~acquisition.self_pairs()
    check_snr(snr_db)
    if clean.shape[-2:] != apart.shape:
        raise InputError(f"signals of shape {clean.shape} do not end in {apart.shape}")
    counted = apart & ~np.isnan(clean)
    energy = np.sum(np.abs(clean) ** 2, axis=(-2, -1), where=counted, keepdims=True)
    power = energy / np.maximum(counted.sum(axis=(-2, -1), keepdims=True), 1)
    deviation = np.sqrt(power * 10 ** (-snr_db / 10) / 2).astype(energy.dtype)
    noise = np.random.default_rng(seed).standard_normal((*clean.shape, 2), np.float32)
    return clean + deviation * noise.view(np.complex64)[..., 0]
