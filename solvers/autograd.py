"""`simulate` on torch tensors, with exact gradients. Importing this module loads PyTorch."""

from typing import TYPE_CHECKING, Any

import numpy as np

from ..schemas import Acquisition, InputError
from ..schemas.errors import import_extra
from ..schemas.medium import PROPERTIES
from .adjoint import loss_gradients
from .checks import check_map
from .medium import Array, Medium
from .simulator import simulator_for

if TYPE_CHECKING:
    import torch
else:
    torch = import_extra("torch", "train")

__all__ = ["simulate"]


def simulate(
    sound_speed: "torch.Tensor",
    acquisition: Acquisition,
    solver: str = "auto",
    *,
    region_only: bool = False,
    **maps: "torch.Tensor | None",
) -> "torch.Tensor":
    """`sonoset.solvers.simulate` on tensors, differentiable once in every map.

    The solves run on the CPU in double precision, one sample after another. The backward pass
    factors each matrix again, so memory does not grow with the batch or the frequencies.

    Args:
        sound_speed: (..., N, N) in m/s, indexed `[y, x]`, with any leading batch axes.
        acquisition: The scanner, its frequencies and the grid.
        solver: `auto`, `petsc` or `frontal`.
        region_only: Count the nodes outside the acquisition's region as known. Their gradient is
            then zero, and on a small grid the backward pass is faster.
        **maps: `attenuation` in dB/cm at 1 MHz and `density` in kg/m³, each (..., N, N). The
            batch axes of all maps broadcast.

    Returns:
        The signals, `[..., frequency, source, receiver]`, on the device of `sound_speed`. They are
        complex128 if any map is float64, and complex64 otherwise.
    """
    given = {"sound_speed": sound_speed} | maps
    tensors = {name: torch.as_tensor(each) for name, each in given.items() if each is not None}
    shapes = {name: tuple(each.shape) for name, each in tensors.items()}
    try:
        broadcast = torch.broadcast_tensors(*tensors.values())
    except RuntimeError:
        broadcast = ()
    if not broadcast or {shape[-2:] for shape in shapes.values()} != {acquisition.map_shape}:
        raise InputError(
            f"each map's shape must end in {acquisition.map_shape}, after batch axes that "
            f"broadcast; the shapes are {shapes}"
        )
    return _Simulation.apply(acquisition, solver, region_only, tuple(tensors), *broadcast)


class _Simulation(torch.autograd.Function):
    @staticmethod
    def forward(
        context: Any,
        acquisition: Acquisition,
        solver: str,
        region_only: bool,
        names: tuple[str, ...],
        *maps: "torch.Tensor",
    ) -> "torch.Tensor":
        context.settings = acquisition, solver, region_only, names
        context.save_for_backward(*maps)
        is_double = any(each.dtype == torch.float64 for each in maps)
        batch_shape, precision = maps[0].shape[:-2], np.complex128 if is_double else np.complex64
        signals = np.empty((*batch_shape, *acquisition.signal_shape), precision)
        for index in np.ndindex(batch_shape):
            sample = _sample(names, maps, index)
            check_map(acquisition=acquisition, **sample)  # before the set-up, which can be slow
            signals[index] = simulator_for(acquisition, solver).signals(**sample)
        return torch.from_numpy(signals).to(maps[0].device)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, upstream: "torch.Tensor") -> tuple["torch.Tensor | None", ...]:
        (acquisition, solver, region_only, names), maps = context.settings, context.saved_tensors
        needs = zip(names, maps, context.needs_input_grad[-len(maps) :], strict=True)
        totals = {
            PROPERTIES[name]: each.new_empty(each.shape) for name, each, need in needs if need
        }
        # PyTorch passes ∂J/∂Re S + i·∂J/∂Im S, whose conjugate is the R of dJ = Re Σ R·dS.
        all_weights = upstream.numpy(force=True).astype(np.complex128).conj()
        for index in np.ndindex(maps[0].shape[:-2]):
            weights = all_weights[index]
            gradients = loss_gradients(
                simulator_for(acquisition, solver),
                Medium.of(acquisition=acquisition, **_sample(names, maps, index)),
                np.flatnonzero(weights.any(axis=(1, 2))).tolist(),
                lambda frequency, _, weights=weights: weights[frequency],  # type: ignore[misc]
                totals,
                whole=not region_only,
            )
            for quantity, total in totals.items():
                total[index] = torch.from_numpy(gradients[quantity])
        return (None,) * len(context.settings) + tuple(totals.get(PROPERTIES[n]) for n in names)


def _sample(
    names: tuple[str, ...], maps: tuple["torch.Tensor", ...], index: tuple[int, ...]
) -> dict[str, Array]:
    """One sample's maps, by property. NumPy has no bfloat16, so real types become float64."""
    picked = (each[index].detach().cpu() for each in maps)
    arrays = ((each.double() if each.is_floating_point() else each).numpy() for each in picked)
    return dict(zip(names, arrays, strict=True))
