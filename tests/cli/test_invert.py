import csv
import shlex
from pathlib import Path

import numpy as np
import pytest
import typer.main
from PIL import Image

from sonoset.cli.app import build_app
from sonoset.schemas import InputError
from sonoset.solvers import Disc, simulate
from support.geometry import SMALL_RING, SMALL_RING_TOML
from support.solving import run_script

TRUTH = Disc(1.8e-3, 1560.0, centre_m=(0.5e-3, 0.0)).maps(SMALL_RING)[0]


@pytest.fixture
def signals(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ring.toml").write_text(SMALL_RING_TOML)
    signals = simulate(TRUTH, SMALL_RING)
    np.save("scan.npy", signals)
    return signals


def invert(line):
    typer.main.get_command(build_app())(["invert", *shlex.split(line)], standalone_mode=False)


def test_signals_become_a_map_a_picture_and_a_history_without_torch(signals, tmp_path):
    printed = run_script("""
from sonoset.cli.app import build_app
line = "invert scan.npy --recipe ring.toml --attenuation --out new/found"
build_app()(line.split(), standalone_mode=False)
assert "torch" not in sys.modules
""")
    assert "scan.map.npy" in printed
    assert "do not trust" not in printed
    out = tmp_path / "new/found"
    found = np.load(out / "scan.map.npy")
    assert found.dtype == np.float32
    assert np.linalg.norm(found - TRUTH) < 0.4 * np.linalg.norm(TRUTH - 1500)
    assert np.load(out / "scan.attenuation.npy").shape == SMALL_RING.map_shape
    with (out / "scan.misfit.csv").open() as file:
        misfits = [float(row["misfit"]) for row in csv.DictReader(file)]
    assert misfits[-1] < misfits[0] / 20
    assert [Image.open(path).format for path in out.glob("*.png")] == ["PNG", "PNG"]


def test_two_parts_positions_and_a_start_are_taken(signals, capsys):
    order = np.random.default_rng(0).permutation(16)
    shuffled = signals[0][order][:, order]
    np.savez("parts.npz", signal_real=shuffled.real, signal_imag=shuffled.imag)
    np.save("elements.npy", SMALL_RING.element_positions_m()[order])
    np.save("truth.npy", TRUTH)
    line = "parts.npz --recipe ring.toml --start truth.npy --iterations 1 --no-gains --out ."
    np.save("parts.attenuation.npy", TRUTH)
    invert(f"{line} --positions elements.npy")
    assert not Path("parts.attenuation.npy").exists()
    np.testing.assert_allclose(np.load("parts.map.npy"), TRUTH, atol=0.01)
    assert "do not trust" not in capsys.readouterr().out
    invert(line)
    assert "do not trust" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("spoil", "line", "cause"),
    [
        (np.asarray, "scan.npy", "--preset or --recipe"),
        (np.asarray, "scan.npy --preset ring220", r"\(1, 16, 16\).*\(8, 256, 256\)"),
        (np.asarray, "scan.npy --recipe ring.toml --rows 0", "--rows is for a dataset"),
        (np.asarray, ". --preset ring20", "--preset is for a file of signals"),
        (np.asarray, "ring.toml --preset ring20", "neither a complex .npy"),
        (np.conj, "scan.npy --recipe ring.toml", "scan.npy: the signals look conjugated"),
        (np.abs, "scan.npy --recipe ring.toml", "holds float64"),
        (lambda signals: signals.astype(object), "scan.npy --recipe ring.toml", "neither"),
    ],
)
def test_bad_input_names_its_cause_and_writes_nothing(spoil, line, cause, signals, tmp_path):
    np.save("scan.npy", spoil(signals))
    with pytest.raises(InputError, match=cause):
        invert(f"{line} --out found")
    assert not (tmp_path / "found").exists()
