"""Sound-speed map in, signals out."""

from .checks import check_map, check_resolution
from .cost import Cost, estimate_cost
from .engines import Engine, choose_engine, engine_versions, installed_engines
from .simulator import Simulator, simulate, water_signals

__all__ = [
    "Cost",
    "Engine",
    "Simulator",
    "check_map",
    "check_resolution",
    "choose_engine",
    "engine_versions",
    "estimate_cost",
    "installed_engines",
    "simulate",
    "water_signals",
]
