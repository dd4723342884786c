"""The card's own statement of the system, which shares no code with the engines."""

import re
from importlib.resources import files

import jinja2
import numpy as np
import pytest

from sonoset.cards import complex_signals, generate, open_dataset
from sonoset.schemas import Acquisition, MapsRecipe
from sonoset.solvers import simulate, simulate_wavefields, time_traces
from support.geometry import ARC, FACING_LINES, LONG_LINE, SMALL_RING
from support.solving import (
    COMPACT_RING,
    ENGINES,
    difference,
    installed,
    rough_attenuation,
    rough_density,
    rough_map,
)

UNUSUAL = {
    "ring_diameter_m": 0.0071,
    "grid_size": 49,
    "element_count": 7,
    "frequencies_hz": (310e3, 555.5e3),
    "pml_nodes": 11,
    "water_speed_m_s": 1482.3,
    "water_attenuation_db_cm_mhz": 0.7,
    "attenuation_power": 1.4,
}


def code_from_card(acquisition):
    source = (files("sonoset.cards.card.templates") / "discretisation.md.j2").read_text("utf-8")
    template = jinja2.Template(source, trim_blocks=True, undefined=jinja2.StrictUndefined)
    (code,) = re.findall(r"```python\n(.*?)```", template.render(acquisition=acquisition), re.S)
    assert "sonoset" not in code
    namespace = {}
    exec(code, namespace)
    return namespace


@pytest.mark.parametrize(
    "acquisition",
    [
        SMALL_RING,
        COMPACT_RING,
        ARC,
        FACING_LINES,
        Acquisition(**UNUSUAL, element_width_m=0.5e-3),
        Acquisition(**UNUSUAL, stencil="compact", element_width_m=4e-4, facing_deg=range(7)),
    ],
)
@pytest.mark.parametrize("more_maps", [False, True])
def test_the_cards_code_reproduces_the_engines(acquisition, more_maps):
    maps = {"sound_speed": rough_map(acquisition)}
    if more_maps:
        maps |= {
            "attenuation": rough_attenuation(acquisition),
            "density": rough_density(acquisition),
        }
    expected = code_from_card(acquisition)["simulate"](**maps)
    for engine in ENGINES:
        signals = simulate(acquisition=acquisition, solver=installed(engine), **maps)
        assert difference(signals, expected) < 1e-9


@pytest.mark.parametrize("acquisition", [ARC, FACING_LINES])
def test_the_cards_code_reproduces_wavefields(acquisition, engine):
    speed, density = rough_map(acquisition), rough_density(acquisition) + 20
    fields = simulate_wavefields(speed, acquisition, engine, density=density, sources=[4, 0])
    expected = code_from_card(acquisition)["simulate"](speed, None, density, np.int32([4, 0]))
    assert difference(fields, expected) < 1e-9


def test_the_cards_code_has_a_long_arrays_stronger_layer():
    expected = code_from_card(LONG_LINE)["simulate"](LONG_LINE.water_map())
    assert difference(simulate(LONG_LINE.water_map(), LONG_LINE), expected) < 1e-9


def test_the_cards_code_reproduces_time_traces():
    pulse = {"centre_hz": 3e5, "bandwidth": 0.9}
    scanner = Acquisition(ring_diameter_m=0.004, element_count=3, pml_nodes=8, pulse=pulse)
    signals = simulate(rough_map(scanner), scanner)
    values, times = time_traces(signals, scanner)
    assert difference(code_from_card(scanner)["time_traces"](signals, times), values) < 1e-3


def test_a_datasets_card_reproduces_its_row_with_every_feature(tmp_path):
    changes = {"frequencies_hz": None, "pulse": {"centre_hz": 4e5, "bandwidth": 0.3}}
    scanner = Acquisition(**ARC.model_dump() | changes)
    (tmp_path / "maps").mkdir()
    np.save(tmp_path / "maps/one.npy", rough_map(scanner))
    np.save(tmp_path / "maps/one.density.npy", rough_density(scanner))
    generate(MapsRecipe(acquisition=scanner, wavefields=2), tmp_path / "maps", tmp_path / "out")
    (row,) = open_dataset(tmp_path / "out").rows("train")

    card = (tmp_path / "out/README.md").read_text("utf-8")
    assert "∇·((ρ_water/ρ) ∇p)" in card
    assert not re.search("constant density|point elements|Ring radius|Symmetries", card)
    code = {}
    exec(re.search(r"```python\n(import numpy as np\nfrom scipy.*?)```", card, re.S)[1], code)
    maps = {name: row[name] for name in ("sound_speed", "density")}
    assert difference(code["simulate"](**maps), complex_signals(row)) < 1e-6
    fields = code["simulate"](**maps, wavefield_sources=row["wavefield_sources"])
    assert difference(fields, row["wavefield_real"] + 1j * row["wavefield_imag"]) < 1e-6
