"""The network from signals to sound speed. Its buffers hold what is fitted before training."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from ...schemas.acquisition import Acquisition
from ...schemas.errors import InputError, SonosetError
from ...schemas.training import SoundSpeedTraining
from ..checkpoints import load_weights
from ..hardware import best_device, on_device
from ..run_folder import WEIGHTS_NAME, Run
from .backprojection import BackProjection, check_backprojection
from .batches import Batch
from .layers import EncoderDecoder, UNet

FEATURE_SHRINKAGE = 1e-3
MAX_DEVIATIONS = 10
"""The linear estimate is clipped at this many SDs, since unfamiliar signals can blow it up."""


class SoundSpeedNetwork(nn.Module):
    inside: Tensor
    speed_mean: Tensor
    speed_scale: Tensor
    signal_mean: Tensor
    signal_scale: Tensor
    self_pairs: Tensor
    feature_mean: Tensor
    feature_whitening: Tensor

    def __init__(self, acquisition: Acquisition, recipe: SoundSpeedTraining) -> None:
        super().__init__()
        self.acquisition = acquisition
        frequencies, *pairs = acquisition.signal_shape
        self.backprojection: BackProjection | None = None
        self.body: nn.Module
        if chosen_network(acquisition, recipe) == "backprojection":
            self.backprojection = BackProjection(acquisition, recipe.speed_terms)
            self.body = UNet(2, recipe.widths, recipe.patch_nodes)
        else:
            self.body = EncoderDecoder(2 * frequencies, recipe.widths, acquisition.grid_size)
            self.register_buffer("signal_mean", torch.zeros(2 * frequencies, *pairs))
            self.register_buffer("signal_scale", torch.ones(()))
            self_pairs = torch.from_numpy(acquisition.self_pairs())
            self.register_buffer("self_pairs", self_pairs, persistent=False)
        self.register_buffer(
            "inside", torch.from_numpy(acquisition.region.mask()), persistent=False
        )
        self.register_buffer("speed_mean", torch.zeros(()))
        self.register_buffer("speed_scale", torch.ones(()))
        self.register_buffer("feature_mean", torch.zeros(recipe.widths[-1]))
        self.register_buffer("feature_whitening", torch.eye(recipe.widths[-1]))

    def forward(self, signals: Tensor) -> tuple[Tensor, Tensor]:
        """Maps in m/s with water outside the region, (B, N, N), and features, (B, width)."""
        water = self.acquisition.water_speed_m_s
        if self.backprojection is None:
            scaled, coarsest = self.body(
                (self._parts(signals) - self.signal_mean) / self.signal_scale
            )
        else:
            with torch.no_grad(), torch.autocast(signals.device.type, enabled=False):
                first = (self.backprojection(signals) + water - self.speed_mean) / self.speed_scale
                first = first.clamp(-MAX_DEVIATIONS, MAX_DEVIATIONS) * self.inside
            correction, coarsest = self.body(torch.stack([first, self.inside.expand_as(first)], 1))
            scaled = first + correction
        # In bfloat16, speeds near 1500 would lie 8 m/s apart.
        maps = self.speed_mean + self.speed_scale * scaled.float()
        return torch.where(self.inside, maps, water), coarsest.detach().float().mean((2, 3))

    def errors(self, predicted: Tensor, true: Tensor) -> Tensor:
        """Each row's mean absolute error inside the region, in m/s."""
        inside = self.inside.to(true.device)
        return ((predicted - true).abs() * inside).sum((1, 2)) / inside.sum()

    @torch.no_grad()
    def answer(self, signals: Tensor) -> tuple[Tensor, Tensor]:
        """Maps, and their features' Mahalanobis distance from the training rows', in float32."""
        self.eval()
        maps, features = self(signals.to(self.inside.device))
        if not maps.isfinite().all():
            raise SonosetError("The network's answer is not finite: its weights or input are not.")
        whitened = (features - self.feature_mean) @ self.feature_whitening
        return maps.cpu(), whitened.square().mean(1).sqrt().cpu()

    @torch.no_grad()
    def fit_scales(self, speeds: Tensor, batches: Callable[[], Iterable[Batch]]) -> None:
        """Fit the scale of the output to a sample of the training speeds, and that of the input."""
        self.speed_mean.copy_(speeds.median())
        self.speed_scale.copy_(speeds.std().clamp(min=1))
        if self.backprojection is None:
            self.signal_mean.copy_(_mean(self._parts(batch.signals) for batch in batches()))
            squares = _mean((self._parts(b.signals) - self.signal_mean).square() for b in batches())
            self.signal_scale.copy_(squares.mean().sqrt().clamp(min=1e-9))

    @torch.no_grad()
    def fit_features(self, batches: Iterable[Batch]) -> None:
        self.eval()
        features = torch.cat([self(batch.signals)[1] for batch in batches]).double()
        variances, axes = torch.linalg.eigh(features.T.cov())
        floor = FEATURE_SHRINKAGE * variances.mean() + 1e-12
        self.feature_mean.copy_(features.mean(0))
        self.feature_whitening.copy_(axes / (variances.clamp(min=0) + floor).sqrt())

    def _parts(self, signals: Tensor) -> Tensor:
        """Real and imaginary parts as channels. Self pairs depend on the grid, so they are 0."""
        return torch.cat([signals.real, signals.imag], 1).masked_fill(self.self_pairs, 0)


def chosen_network(acquisition: Acquisition, recipe: SoundSpeedTraining) -> str:
    """The recipe's network. `auto` is the back-projection, unless the scanner rules that out."""
    if recipe.network == "resnet":
        return "resnet"
    try:
        check_backprojection(acquisition, recipe.speed_terms)
    except InputError:
        if recipe.network == "auto":
            return "resnet"
        raise
    return "backprojection"


def load_network(run: Run) -> SoundSpeedNetwork:
    recipe, acquisition = run.record.recipe, run.record.dataset.acquisition
    assert isinstance(recipe, SoundSpeedTraining)
    assert acquisition is not None
    network = SoundSpeedNetwork(acquisition, recipe)
    load_weights(run, WEIGHTS_NAME, network)
    on_device(network, best_device())
    return network


def _mean(batches: Iterable[Tensor]) -> Tensor:
    total, count = torch.zeros(()), 0
    for batch in batches:
        total, count = total + batch.sum(0), count + len(batch)
    return total / count
