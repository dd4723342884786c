import numpy as np
import pytest

from sonoset.schemas import Acquisition, InputError
from sonoset.schemas.pulse import Pulse
from sonoset.solvers import Disc, hankel_field, simulate, time_traces
from support.solving import difference

PULSE = Pulse(centre_hz=400e3, bandwidth=0.5)
SCANNER = Acquisition(ring_diameter_m=0.008, element_count=6, transmitters=(1, 4), pulse=PULSE)
APART = ~SCANNER.self_pairs()


def pulse_in_water(waveform, times):
    """The pulse convolved with H(t − r/c) / 2π√(t² − r²/c²), in the variable t = (r/c)·cosh u."""
    positions = SCANNER.element_positions_m()
    delays = np.linalg.norm(positions[[1, 4], None] - positions, axis=-1)[APART] / 1500
    u = (np.arange(800) + 0.5) * 0.005
    earlier = times[:, None] - delays[:, None, None] * np.cosh(u)
    return waveform(earlier).sum(axis=-1) * 0.005 / (2 * np.pi)


def test_simulated_traces_are_the_analytic_pulse_in_water(engine):
    values, times = time_traces(simulate(SCANNER.water_map(), SCANNER, engine), SCANNER)
    assert values.shape == (2, 6, len(times))
    assert times[-1] == pytest.approx(SCANNER.trace_duration_s, rel=0.01)
    assert difference(values[APART], pulse_in_water(PULSE.waveform, times)) < 0.01


def test_any_sampled_pulse_can_be_sent():
    def chirp(t):
        t = t - 10e-6
        return np.exp(-((t / 3e-6) ** 2)) * np.cos(2 * np.pi * (400e3 + 3e9 * t) * t)

    signals = hankel_field(SCANNER).astype(np.complex64)
    values, times = time_traces(signals, SCANNER, chirp(np.arange(100) / 5e6), sample_rate_hz=5e6)
    assert (values.dtype, times[1]) == (np.float32, 2e-7)
    assert np.isnan(values[~APART]).all()
    assert difference(values[APART], pulse_in_water(chirp, times)) < 0.01


def test_a_fast_disc_brings_the_pulse_forward():
    scanner = Acquisition(ring_diameter_m=0.06, element_count=2, pulse=PULSE)
    water = hankel_field(scanner)
    through_disc = water + Disc(0.025, 1530.0).scattered_field(scanner)
    first, second = (
        time_traces(each[:, 0, 1], scanner, sample_rate_hz=1e8).values
        for each in (through_disc, water)
    )
    lead = (np.correlate(second, first, "same").argmax() - len(first) // 2) / 1e8
    assert lead == pytest.approx(0.05 / 1500 - 0.05 / 1530, rel=0.05)


def test_an_echo_that_would_wrap_around_is_refused():
    frequencies = np.array(SCANNER.frequencies_hz)[:, None, None]
    late = np.exp(2j * np.pi * frequencies * (SCANNER.trace_duration_s - PULSE.length_s * 0.7))
    with pytest.raises(InputError, match="wrap around to their start"):
        time_traces(hankel_field(SCANNER) * (1 + 0.2 * late), SCANNER)


@pytest.mark.parametrize(
    ("frequencies", "options", "cause"),
    [
        ((400e3,), {}, "evenly spaced"),
        ((300e3, 400e3, 450e3), {}, "evenly spaced"),
        (np.arange(100e3, 750e3, 100e3), {}, "10 µs would wrap around"),
        (np.arange(300e3, 500e3, 20e3), {}, "outside the signals' band"),
        (SCANNER.frequencies_hz, {"pulse": None}, "no pulse"),
        (SCANNER.frequencies_hz, {"pulse": [0, 1, -1]}, "with sample_rate_hz"),
        (SCANNER.frequencies_hz, {"sample_rate_hz": 1e6}, "twice the highest"),
        (SCANNER.frequencies_hz, {"sample_rate_hz": 1e18}, "GB of memory"),
    ],
)
def test_signals_that_cannot_give_the_traces_are_refused(frequencies, options, cause):
    scanner = Acquisition(ring_diameter_m=0.008, element_count=3, frequencies_hz=frequencies)
    with pytest.raises(InputError, match=cause):
        time_traces(hankel_field(scanner), scanner, **{"pulse": PULSE} | options)
