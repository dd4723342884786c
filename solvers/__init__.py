"""Sound-speed map in, signals out."""

from .adjoint import misfit_and_gradient
from .analytic import Disc, hankel_field, relative_error
from .checks import check_map, check_resolution
from .cost import Cost, estimate_cost
from .engines import Engine, choose_engine, engine_versions, installed_engines
from .simulator import Simulator, simulate, simulate_wavefields, water_signals

__all__ = [
    "Cost",
    "Disc",
    "Engine",
    "Simulator",
    "check_map",
    "check_resolution",
    "choose_engine",
    "engine_versions",
    "estimate_cost",
    "hankel_field",
    "installed_engines",
    "misfit_and_gradient",
    "relative_error",
    "simulate",
    "simulate_wavefields",
    "water_signals",
]
