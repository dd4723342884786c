"""The card's own statement of the system, which shares no code with the engines."""

import re
from importlib.resources import files

import jinja2
import pytest

from sonoset.schemas import Acquisition
from sonoset.solvers import simulate
from support.geometry import SMALL_RING
from support.solving import (
    COMPACT_RING,
    ENGINES,
    difference,
    installed,
    rough_attenuation,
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


def simulate_from_card(acquisition):
    source = (files("sonoset.cards.card.templates") / "discretisation.md.j2").read_text("utf-8")
    template = jinja2.Template(source, trim_blocks=True, undefined=jinja2.StrictUndefined)
    (code,) = re.findall(r"```python\n(.*?)```", template.render(acquisition=acquisition), re.S)
    assert "sonoset" not in code
    namespace = {}
    exec(code, namespace)
    return namespace["simulate"]


@pytest.mark.parametrize(
    "acquisition",
    [SMALL_RING, COMPACT_RING, Acquisition(**UNUSUAL), Acquisition(**UNUSUAL, stencil="compact")],
)
@pytest.mark.parametrize("attenuating", [False, True])
@pytest.mark.parametrize("engine", ENGINES)
def test_the_cards_code_reproduces_the_engines(acquisition, attenuating, engine):
    speed = rough_map(acquisition)
    attenuation = rough_attenuation(acquisition) if attenuating else None
    signals = simulate(speed, acquisition, installed(engine), attenuation=attenuation)
    assert difference(simulate_from_card(acquisition)(speed, attenuation), signals) < 1e-9
