"""Weights and checkpoints as safetensors, the optimiser's state included."""

from collections.abc import Mapping
from typing import TypeVar

import safetensors
import safetensors.torch
import torch
from pydantic import BaseModel

from ..schemas.errors import InputError
from .run_folder import Run

Tensors = dict[str, torch.Tensor]
State = TypeVar("State", bound=BaseModel)


def write_tensors(
    run: Run, path: str, tensors: Mapping[str, torch.Tensor], state: BaseModel | None = None
) -> None:
    plain = {name: each.detach().cpu().contiguous() for name, each in tensors.items()}
    metadata = {"state": state.model_dump_json()} if state else None
    run.write(path, safetensors.torch.save(plain, metadata))


def read_tensors(run: Run, path: str, prefix: str = "") -> Tensors:
    """The tensors whose names start with `prefix`, named without it."""
    try:
        with safetensors.safe_open(run.file(path), "pt") as file:
            names = [name for name in file.keys() if name.startswith(prefix)]  # noqa: SIM118
            return {name.removeprefix(prefix): file.get_tensor(name).clone() for name in names}
    except safetensors.SafetensorError as error:
        raise InputError(f"{run.folder / path} is damaged: {error}.") from error


def read_state(run: Run, path: str, state_type: type[State]) -> State:
    """A checkpoint's counters, or those of a fresh start where there is no checkpoint yet."""
    if not (run.folder / path).exists():
        return state_type()
    try:
        with safetensors.safe_open(run.file(path), "pt") as file:
            return state_type.model_validate_json(file.metadata()["state"])
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"{run.folder / path} is not a checkpoint that can be read.") from error


def load_weights(run: Run, path: str, network: torch.nn.Module, prefix: str = "") -> None:
    try:
        network.load_state_dict(read_tensors(run, path, prefix))
    except RuntimeError as error:
        raise InputError(f"{run.folder / path} does not fit the run's network.") from error


def prefixed(prefix: str, tensors: Mapping[str, torch.Tensor]) -> Tensors:
    return {prefix + name: each for name, each in tensors.items()}


def adam(network: torch.nn.Module, learning_rate: float) -> torch.optim.Adam:
    return torch.optim.Adam(network.parameters(), learning_rate, fused=True)


def training_tensors(network: torch.nn.Module, optimiser: torch.optim.Optimizer) -> Tensors:
    tensors = prefixed("network/", network.state_dict())
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= prefixed(f"optimiser/{index}/", state)
    return tensors


def restore_training(
    run: Run, path: str, network: torch.nn.Module, optimiser: torch.optim.Optimizer
) -> None:
    load_weights(run, path, network, "network/")
    stored = read_tensors(run, path, "optimiser/")
    state = {}
    try:
        for index, parameter in enumerate(network.parameters()):
            # The fused step walks raw memory, so each moment must be laid out as its parameter is.
            state[index] = {
                name: torch.empty_like(parameter).copy_(stored[f"{index}/{name}"])
                for name in ("exp_avg", "exp_avg_sq")
            } | {"step": stored[f"{index}/step"]}
    except (KeyError, RuntimeError) as error:
        raise InputError(f"{run.folder / path} does not fit the run's network.") from error
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
