import numpy as np
import pytest

from sonoset.cards import complex_signals, open_dataset
from sonoset.schemas import InputError


def signals_of(rows):
    return np.array([complex_signals(row) for row in rows])


def test_the_noise_has_the_power_asked_for_and_differs_by_row_and_seed(tiny_photos):
    dataset = open_dataset(tiny_photos)
    clean = signals_of(dataset.rows("train"))
    noise, other = (signals_of(dataset.with_noise(30, s).rows("train")) - clean for s in (0, 1))
    apart = ~np.eye(16, dtype=bool)

    ratio = np.mean(np.abs(clean[..., apart]) ** 2) / np.mean(np.abs(noise) ** 2)

    assert 10 * np.log10(ratio) == pytest.approx(30, abs=0.3)
    for first, second in ((noise, other), (noise[1:], noise[:-1])):
        assert abs(np.vdot(first, second)) < 0.1 * np.vdot(first, first).real


def test_a_row_gets_the_same_noise_however_it_is_read(arc_dataset):
    dataset = open_dataset(arc_dataset)
    noisy = dataset.with_noise(20, seed=5)
    expected = signals_of(noisy.rows("test"))

    assert not np.allclose(expected, signals_of(dataset.rows("test")))
    for loaded in (noisy.load("test"), noisy.load()["test"], noisy.load("test", streaming=True)):
        np.testing.assert_array_equal(signals_of(loaded.with_format("numpy")), expected)
    assert noisy.load("test").features == dataset.load("test").features
    batch = dataset.load("test").with_format("numpy")[[1, 0]]
    np.testing.assert_array_equal(complex_signals(noisy.noise(batch)), expected[::-1])
    (part,) = noisy.rows("test", ["signal_imag"], limit=1)
    assert list(part) == ["signal_imag"]
    np.testing.assert_array_equal(part["signal_imag"], expected[0].imag)
    other_seed = dataset.with_noise(20, seed=6).load("test")
    assert not np.allclose(signals_of(other_seed), expected)


def test_noise_that_cannot_be_added_is_refused(tiny_photos, small_bmode):
    with pytest.raises(InputError, match="no signals"):
        open_dataset(small_bmode).with_noise(30)
    with pytest.raises(InputError, match="SNR"):
        open_dataset(tiny_photos).with_noise(float("nan"))
