"""A turned disc of a photo's red channel, on the nodes inside the ring."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from ...schemas.acquisition import Acquisition
from ..readers.pictures import decode_picture

MARGIN_NODES = 2
"""Bicubic rotation reads this far beyond the disc, so the photo must reach there too."""
DECODE_HEADROOM = 1.5
"""A reduced JPEG decode filters poorly, so the last of the shrinking is left to Lanczos."""
FLAT_RANGE = 1e-3
"""On 0 to 255: below one level of a 16-bit file, and above float32's rounding."""


class Crop(NamedTuple):
    """In pixels of the upright photo."""

    x_px: float
    y_px: float
    diameter_px: float
    rotation_deg: float


@dataclass(frozen=True)
class Cropper:
    ring_nodes: float
    window_nodes: int
    """The side of the square that holds the ring and its margin."""
    inside: NDArray[np.bool_]
    """The ring's mask within that square."""

    @classmethod
    def of(cls, acquisition: Acquisition) -> "Cropper":
        ring_nodes = acquisition.region.diameter_m / acquisition.spacing_m
        start = math.floor((acquisition.grid_size - ring_nodes) / 2) - MARGIN_NODES
        window = slice(start, acquisition.grid_size - start)
        inside = acquisition.region.mask()[window, window]
        return cls(ring_nodes, len(inside), inside)

    def largest(self, size: tuple[int, int]) -> Crop:
        return Crop(size[0] / 2, size[1] / 2, min(size) * self.ring_nodes / self.window_nodes, 0.0)

    def draw(self, size: tuple[int, int], min_fraction: float, rng: np.random.Generator) -> Crop:
        """A disc of random size, place and angle, not enlarged unless the photo is too small."""
        short = min(size)
        side = rng.uniform(max(min_fraction * short, min(self.window_nodes, short)), short)
        x, y = (rng.uniform(side / 2, length - side / 2) for length in size)
        return Crop(x, y, side * self.ring_nodes / self.window_nodes, rng.uniform(0, 360))

    def red_channel(self, data: bytes, crop: Crop) -> Image.Image:
        """Of the whole photo, decoded no finer than this crop needs."""
        picture = decode_picture(data, shrink=crop.diameter_px / self.ring_nodes / DECODE_HEADROOM)
        return picture.getchannel("R") if picture.mode == "RGB" else picture

    def brightness(
        self, red: Image.Image, size: tuple[int, int], crop: Crop
    ) -> NDArray[Any] | None:
        """(I − I_min)/(I_max − I_min) at the nodes inside the ring. None if the crop is flat."""
        pixels_per_node = crop.diameter_px / self.ring_nodes
        half = pixels_per_node * self.window_nodes / 2
        corners = np.add.outer((-half, half), (crop.x_px, crop.y_px)) / size
        left, top, right, bottom = (corners.clip(0, 1) * red.size).ravel()
        # A disc is the same disc at any angle, so the cheap order serves: shrink, then turn.
        window = red.resize(self.inside.shape, Image.Resampling.LANCZOS, (left, top, right, bottom))
        turned = window.rotate(crop.rotation_deg, Image.Resampling.BICUBIC)
        values = np.asarray(turned)[self.inside].astype(np.float64)
        spread = np.ptp(values)
        return (values - values.min()) / spread if spread > FLAT_RANGE else None
