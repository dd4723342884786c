"""j-Wave's two Helmholtz solvers, on its Fourier discretisation, compiled by JAX."""

import sys
import warnings

import jax
import jax.numpy as jnp
import numpy as np
from harness import Case, Solver, report
from jwave import FourierSeries
from jwave.acoustics.time_harmonic import born_series, helmholtz_solver
from jwave.geometry import Domain, Medium

# The Born series wants a wide and weak absorbing layer: with its default alpha, errors stay at 7%.
SETTINGS = {
    "born": [
        {"tol": tol, "pml_size": size, "alpha": alpha}
        for tol, size, alpha in [(1e-3, 48, 0.45), (1e-3, 64, 0.4), (1e-4, 64, 0.4)]
    ],
    "gmres": [{"tol": tol, "pml_size": 32} for tol in (2e-3, 1e-3, 1e-4)],
}


def build(
    case: Case, method: str, tol: float, pml_size: int, **options: float
) -> tuple[Solver, Solver | None]:
    """In units of the spacing and of 1/ω, which keeps float32 in range."""
    is_born = method == "born"
    margin = 0 if is_born else pml_size  # The Born series adds its own layer.
    weights = jnp.pad(jnp.asarray(case.weights), [(margin, margin)] * 2 + [(0, 0)])
    domain = Domain(weights.shape[:2], (1.0, 1.0))
    speed_unit = 2 * np.pi * case.frequency_hz * case.spacing_m

    def solve(speed: jax.Array) -> jax.Array:
        speed = jnp.pad(speed, margin, constant_values=case.water_speed) / speed_unit
        medium = Medium(domain, FourierSeries(speed[..., None], domain), pml_size=pml_size)

        def receive(source: jax.Array) -> jax.Array:
            field = FourierSeries(source[..., None] + 0j, domain)
            if is_born:
                field = -1 * born_series(medium, field, tol=tol, max_iter=10_000, **options)
            else:
                field = helmholtz_solver(
                    medium, 1.0, field, method=method, tol=tol, checkpoint=False
                )
            # j-Wave scales a source by 2/(dx·min c), and a field by −iω.
            return jnp.einsum("yx,yxm->m", field.on_grid[..., 0], weights) * speed.min() / 2j

        return jax.lax.map(receive, jnp.moveaxis(weights[..., case.sources], -1, 0))

    def misfit(speed: jax.Array) -> jax.Array:
        error = (solve(speed) - case.observed)[case.pairs]
        return jnp.vdot(error, error).real / 2

    signals, gradient = jax.jit(solve), jax.jit(jax.grad(misfit))
    # JAX cannot differentiate the Born series' loop in reverse.
    return (
        lambda speed: np.asarray(signals(speed)),
        None if is_born else lambda speed: np.asarray(gradient(speed)),
    )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "A JAX array is being set as static")
    method = sys.argv[2]
    settings = [{"method": method, **each} for each in SETTINGS[method]]
    report(f"j-Wave ({method})", Case.from_arguments(), build, settings)
