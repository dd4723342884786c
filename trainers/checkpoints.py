"""Weights and checkpoints as safetensors, the optimiser's state included."""

from collections.abc import Mapping
from dataclasses import dataclass

import safetensors
import safetensors.torch
import torch
from pydantic import AliasChoices, BaseModel, Field

from ..schemas.errors import InputError
from .run_folder import CHECKPOINTS, Run

Tensors = dict[str, torch.Tensor]


class State(BaseModel):
    """How far one network has trained."""

    steps: int = Field(default=0, validation_alias=AliasChoices("steps", "step"))
    epochs: int = 0
    seconds: float = 0
    losses: tuple[float, int] = (0, 0)
    """The sum and the number of the training losses of the latest epoch."""
    history: list[dict[str, float]] = []

    @property
    def mean_loss(self) -> float:
        return self.losses[0] / max(self.losses[1], 1)

    def count_step(self, loss: float) -> None:
        self.steps += 1
        self.losses = (self.losses[0] + loss, self.losses[1] + 1)


@dataclass(frozen=True)
class Checkpoint:
    """One file with all that a network needs to resume: weights, Adam's moments and a `State`."""

    run: Run
    name: str

    @property
    def path(self) -> str:
        return f"{CHECKPOINTS}/{self.name}.safetensors"

    def state(self) -> State:
        """The stored state, or that of a fresh start if nothing is stored yet."""
        if not (self.run.folder / self.path).exists():
            return State()
        try:
            with safetensors.safe_open(self.run.file(self.path), "pt") as file:
                return State.model_validate_json(file.metadata()["state"])
        except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
            raise InputError(f"{self.run.folder / self.path} is damaged.") from error

    def tensors(self, prefix: str) -> Tensors:
        return read_tensors(self.run, self.path, prefix)

    def save(
        self,
        network: torch.nn.Module,
        optimiser: torch.optim.Optimizer,
        state: State,
        more: Tensors,
    ) -> None:
        tensors = more | prefixed("network/", network.state_dict())
        for index, moments in optimiser.state_dict()["state"].items():
            tensors |= prefixed(f"optimiser/{index}/", moments)
        write_tensors(self.run, self.path, tensors, state)

    def restore(self, network: torch.nn.Module, optimiser: torch.optim.Optimizer) -> None:
        load_weights(self.run, self.path, network, "network/")
        stored, state = self.tensors("optimiser/"), {}
        try:
            for index, parameter in enumerate(network.parameters()):
                # The fused step walks raw memory, so each moment needs its parameter's layout.
                state[index] = {
                    name: torch.empty_like(parameter).copy_(stored[f"{index}/{name}"])
                    for name in ("exp_avg", "exp_avg_sq")
                } | {"step": stored[f"{index}/step"]}
        except (KeyError, RuntimeError) as error:
            raise _misfit(self.run, self.path) from error
        optimiser.load_state_dict(optimiser.state_dict() | {"state": state})


def write_tensors(
    run: Run, path: str, tensors: Mapping[str, torch.Tensor], state: State | None = None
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


def load_weights(run: Run, path: str, network: torch.nn.Module, prefix: str = "") -> None:
    try:
        network.load_state_dict(read_tensors(run, path, prefix))
    except RuntimeError as error:
        raise _misfit(run, path) from error


def prefixed(prefix: str, tensors: Mapping[str, torch.Tensor]) -> Tensors:
    return {prefix + name: each for name, each in tensors.items()}


def _misfit(run: Run, path: str) -> InputError:
    return InputError(f"{run.folder / path} does not fit the run's network.")
