"""A filtered back-projection whose filter is fitted to the training rows by least squares.

Turning the medium by one element only shifts the signals round the ring. A linear estimate of the
map on a polar grid is therefore a circular convolution: one small matrix for each angular order.
Its inputs are the signals divided by the water's, as they are (the Born approximation) and as their
logarithm (Rytov's). Their products with powers of the mean delay let the filter follow the mean
speed, about which the problem is nearly linear.
"""

import math
from collections.abc import Callable, Iterable

import numpy as np
import torch
from scipy import ndimage
from torch import Tensor, nn
from torch.nn import functional

from ...schemas.acquisition import Acquisition
from ...schemas.errors import InputError
from ...solvers.memory import check_memory
from .batches import Batch

POLAR_SPACING_NODES = 2
RIDGES = (1e-1, 1e-2, 1e-3, 1e-4, 1e-5)
"""Tried in turn, as shares of each input's own power."""
MAX_FILTER_BYTES = 2**30
"""Past this, the weights are unwieldy and the fit would need many more rows than it reads."""
FIT_COPIES = 4
"""Solving the normal equations holds about this many copies of them."""


def check_backprojection(acquisition: Acquisition, speed_terms: int) -> None:
    """Refuse a scanner for which no back-projection can be fitted."""
    if not acquisition.is_full_ring:
        raise InputError(
            "A back-projection needs a perfect ring on which every element sends. In the recipe, "
            'set network = "resnet", which takes any scanner.'
        )
    orders, inputs, outputs = _filter_shape(acquisition, speed_terms)
    if 8 * orders * inputs * max(inputs, outputs) > MAX_FILTER_BYTES:
        raise InputError(
            f"A back-projection for {acquisition.element_count} elements and "
            f"{len(acquisition.frequencies_hz)} frequencies is too large to fit. In the recipe, "
            'lower speed_terms or set network = "resnet".'
        )


class BackProjection(nn.Module):
    """Signals (B, F, M, M) to the speed's difference from water's, in m/s, (B, N, N)."""

    water: Tensor
    delay_range: Tensor
    filter: Tensor
    to_polar: Tensor
    to_cartesian: Tensor
    nearest_inside: Tensor

    def __init__(self, acquisition: Acquisition, speed_terms: int) -> None:
        super().__init__()
        self.elements = acquisition.element_count
        self.speed_terms, self.water_speed = speed_terms, acquisition.water_speed_m_s
        radius, self.radii, steps = _polar_grid(acquisition)
        shape = _filter_shape(acquisition, speed_terms)
        # Complex numbers are stored as pairs, and flat, which channels_last leaves alone.
        self.filter_shape = shape
        self.register_buffer("filter", torch.zeros(math.prod(shape), 2))
        self.register_buffer("water", torch.ones(math.prod(acquisition.signal_shape), 2))
        self.register_buffer("delay_range", torch.tensor([-1.0, 1.0]))
        grids = _sampling_grids(acquisition.grid_size, radius, self.radii, steps * self.elements)
        for name, grid in zip(("to_polar", "to_cartesian"), grids, strict=True):
            self.register_buffer(name, grid, persistent=False)
        nearest = ndimage.distance_transform_edt(~acquisition.region.mask(), return_indices=True)[1]
        self.register_buffer("nearest_inside", torch.from_numpy(nearest).long(), persistent=False)

    def forward(self, signals: Tensor) -> Tensor:
        weights = torch.view_as_complex(self.filter).view(self.filter_shape)
        polar = torch.fft.irfft(self._inputs(signals) @ weights, self.elements, dim=0)
        polar = polar.transpose(0, 1).reshape(len(signals), -1, self.radii)
        return _sample(torch.cat([polar, polar[:, :1]], 1), self.to_cartesian)

    @torch.no_grad()
    def fit(
        self, water: Tensor, batches: Callable[[], Iterable[Batch]], error: Callable[[], float]
    ) -> float:
        """Solve the normal equations with the ridge of least validation `error`, and return it."""
        orders, inputs, outputs = self.filter_shape
        needed = FIT_COPIES * 16 * orders * inputs * (inputs + outputs)
        check_memory(needed, "Fitting the back-projection", "Lower speed_terms in the recipe")
        self.water.copy_(torch.view_as_real(water).view(-1, 2))
        delays = torch.cat([self._ratios(batch.signals)[1] for batch in batches()])
        self.delay_range.copy_(torch.stack([delays.min() - 1e-3, delays.max() + 1e-3]))
        gram = self.filter.new_zeros((orders, inputs, inputs), dtype=torch.complex128)
        moments = gram.new_zeros((orders, inputs, outputs))
        for batch in batches():
            polar = self._polar(batch.maps)
            # Rows of high contrast are the least linear, and would dominate a sum of squares.
            weight = (polar.std((0, 2)) + 0.01 * self.water_speed).reciprocal()[:, None]
            given, wanted = self._inputs(batch.signals) * weight, torch.fft.rfft(polar, dim=0)
            gram += given.mH @ given
            moments += given.mH @ (wanted * weight)
        power = gram.diagonal(dim1=1, dim2=2).real
        power = power + 1e-6 * power.mean()
        best = (math.inf, self.filter.clone())
        for ridge in RIDGES:
            solution = torch.linalg.solve(gram + torch.diag_embed(ridge * power), moments)
            self.filter.copy_(torch.view_as_real(solution).reshape(-1, 2))
            if not (score := error()) < best[0]:
                break
            best = (score, self.filter.clone())
        self.filter.copy_(best[1])
        return best[0]

    def _ratios(self, signals: Tensor) -> tuple[Tensor, Tensor]:
        """(B, M, channels) by source, and each row's mean delay in radians.

        The diagonal is left out, since it depends on the grid and no instrument measures it.
        """
        ratio = signals / torch.view_as_complex(self.water).view(signals.shape[1:])
        sources = torch.arange(self.elements, device=signals.device)[:, None]
        receivers = (sources + 1 + sources[: self.elements // 2].T) % self.elements
        ratio = (ratio[..., sources, receivers] + ratio[..., receivers, sources]) / 2
        real, imaginary = ratio.real.contiguous(), ratio.imag.contiguous()
        # Unwrapped from the nearest receiver, where the delay is small, to the opposite one.
        wrapped = torch.atan2(imaginary, real)
        jumps = wrapped.diff(prepend=wrapped[..., :1]).div(2 * math.pi).round().cumsum(-1)
        phase = wrapped - 2 * math.pi * jumps
        loss = (real.square() + imaginary.square()).clamp(min=1e-4).log() / 2
        channels = torch.cat([loss, phase, real - 1, imaginary], 1)
        return channels.transpose(1, 2).flatten(2), phase.mean((1, 2, 3))

    def _inputs(self, signals: Tensor) -> Tensor:
        """Complex, (orders, B, inputs)."""
        channels, delay = self._ratios(signals)
        spectrum = torch.fft.rfft(functional.pad(channels, (0, 1), value=1.0), dim=1)
        low, high = self.delay_range
        # Chebyshev polynomials over the range of the training rows, and constant beyond it.
        angle = ((2 * delay - low - high) / (high - low)).clamp(-1, 1).acos()
        terms = (angle[:, None] * torch.arange(self.speed_terms, device=angle.device)).cos()
        pairs = torch.view_as_real(spectrum.transpose(0, 1).contiguous()).flatten(2)
        products = pairs[:, :, None] * terms[..., None]
        return torch.view_as_complex(products.view(*pairs.shape[:2], -1, 2))

    def _polar(self, maps: Tensor) -> Tensor:
        """(M, B, outputs). The region's edge is continued outwards, so that no water mixes in."""
        rows, columns = self.nearest_inside
        polar = _sample(maps[:, rows, columns] - self.water_speed, self.to_polar)
        return polar.reshape(len(maps), self.elements, -1).transpose(0, 1)


def _polar_grid(acquisition: Acquisition) -> tuple[float, int, int]:
    """The region's radius in nodes, the number of radii, and the angles between two elements."""
    radius = acquisition.region.diameter_nodes / 2
    steps = math.ceil(2 * math.pi * radius / POLAR_SPACING_NODES / acquisition.element_count)
    return radius, math.ceil(radius / POLAR_SPACING_NODES) + 1, steps


def _filter_shape(acquisition: Acquisition, speed_terms: int) -> tuple[int, int, int]:
    """Angular orders, inputs and outputs."""
    _, radii, steps = _polar_grid(acquisition)
    receivers = acquisition.element_count // 2
    inputs = (4 * len(acquisition.frequencies_hz) * receivers + 1) * speed_terms
    return receivers + 1, inputs, steps * radii


def _sample(images: Tensor, grid: Tensor) -> Tensor:
    return functional.grid_sample(
        images[None], grid[None], padding_mode="border", align_corners=True
    )[0]


def _sampling_grids(size: int, radius: float, radii: int, angles: int) -> tuple[Tensor, Tensor]:
    """Where each polar node lies on the map, and each of the map's nodes on (angle, radius)."""
    half = (size - 1) / 2
    polar = np.exp(2j * np.pi * np.arange(angles) / angles)[:, None] * np.linspace(0, radius, radii)
    axis = np.arange(size) - half
    nodes = axis + 1j * axis[:, None]
    grids = (
        (polar.real / half, polar.imag / half),
        (2 * np.abs(nodes) / radius - 1, np.angle(nodes) % (2 * np.pi) / np.pi - 1),
    )
    to_polar, to_cartesian = (torch.from_numpy(np.stack(each, -1)).float() for each in grids)
    return to_polar, to_cartesian
