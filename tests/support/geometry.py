import numpy as np

from sonoset.schemas import Acquisition

SMALL_RING = Acquisition.preset("ring20", ring_diameter_m=0.006, element_count=16, grid_size=44)
SMALL_RING_TOML = "[acquisition]\nring_diameter_m = 0.006\nelement_count = 16\ngrid_size = 44\n"

_ANGLES = np.radians(np.linspace(-100, 130, 11))
ARC = Acquisition(
    positions_m=0.003 * np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]),
    transmitters=(7, 0, 4),
    element_width_m=0.7e-3,
    pml_nodes=10,
)
LONG_LINE = Acquisition.preset(
    "ring220",
    positions_m=[(x, 0.03) for x in np.linspace(-0.03, 0.03, 5)],
    frequencies_hz=4e5,
    pml_nodes=8,
)
FACING_LINES = Acquisition.preset(
    "ring220",
    positions_m=[(x, y) for y in (-0.005, 0.005) for x in np.linspace(-0.006, 0.006, 7)],
    transmitters=tuple(range(7)),
    frequencies_hz=(350e3, 600e3),
    water_density_kg_m3=994.3,
    pml_nodes=10,
)
