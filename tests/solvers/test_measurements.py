import numpy as np
import pytest

from sonoset.schemas import InputError
from sonoset.solvers import add_noise, relative_misfit, simulate
from support.geometry import FACING_LINES as SCANNER
from support.solving import rough_map

APART = ~SCANNER.self_pairs()


def test_noise_is_seeded_and_has_its_ratio_at_each_frequency():
    levels = np.array([1, 50j], np.complex64)[:, None, None]
    clean = np.tile(np.where(APART, levels, 1e4), (200, 1, 1, 1))
    clean[:, :, 0, 1] = np.nan
    noisy = add_noise(clean, SCANNER, 20, seed=3)
    assert noisy.dtype == np.complex64
    np.testing.assert_array_equal(np.isnan(noisy), np.isnan(clean))
    deviation = np.nanstd(noisy - clean, axis=(0, 2, 3))
    np.testing.assert_allclose(deviation, [0.1, 5], rtol=0.02)
    np.testing.assert_array_equal(add_noise(clean, SCANNER, 20, seed=3), noisy)
    assert not np.array_equal(add_noise(clean, SCANNER, 20, seed=4), noisy, equal_nan=True)


def test_the_relative_misfit_covers_measured_pairs_of_different_elements():
    speed = rough_map(SCANNER)
    observed = np.where(APART, 2 * simulate(speed, SCANNER), 99)
    observed[:, 2] = np.nan
    assert relative_misfit(speed, observed, SCANNER) == pytest.approx(0.5)
    with pytest.raises(InputError, match="transpose"):
        relative_misfit(speed, observed.transpose(0, 2, 1), SCANNER)
