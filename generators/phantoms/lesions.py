"""Lesions, for the sections of procedural breasts and of real volumes alike."""

from typing import Any, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ...schemas.synthetic import Lesions, LesionType, chances
from .dome import ANGLES, towards

SAMPLES = np.add.outer(np.arange(-3, 4, 2) / 8, np.arange(-3, 4, 2) / 8j).ravel()
"""Sixteen places in a pixel, as x + iy."""
TYPES = {
    # The tissue, the least ratio of the short axis to the long, the roughness, and the spicules.
    "cyst": ("cyst", 0.7, 0.008, 0),
    "smooth": ("fibroadenoma", 0.5, 0.025, 0),
    "irregular": ("tumor", 0.55, 0.07, 0),
    "spiculated": ("tumor", 0.7, 0.06, 30),
}


class Lesion(NamedTuple):
    type: LesionType
    tissue: str
    share: NDArray[np.float32]
    """Of each pixel. Its mask is where this is a half or more."""


def draw_lesion(
    rng: np.random.Generator, settings: Lesions, allowed: NDArray, pixel_mm: float, gland: Any = 0
) -> Lesion | None:
    """Draw a lesion's type, size, outline and place.

    A lesion that fits nowhere shrinks until it does. Only spicules are cut off by `allowed`.

    Args:
        rng: Decides everything.
        settings: The types' shares and the diameters. The caller applies the rate.
        allowed: A Boolean image of the pixels that lie wholly under the skin.
        pixel_mm: A pixel's side at the breast's true size.
        gland: The gland's share of each pixel. Lesions arise in gland, so their centres favour it.

    Returns:
        The lesion. None if not even the least diameter fits, or if the lesion covers half of no
        pixel and so would have an empty mask.
    """
    lesion_type = get_args(LesionType)[rng.choice(4, p=chances(settings.type_shares, LesionType))]
    room = ndimage.distance_transform_edt(np.pad(allowed, 1))[1:-1, 1:-1] - 1
    least, most = np.divide(settings.diameter_mm, 2 * pixel_mm)
    radius = min(least * (most / least) ** rng.random(), room.max())
    if radius < least:
        return None
    places = np.arange(room.shape[1]) + 1j * np.arange(len(room))[:, None]
    odds = ((room >= radius) * (0.02 + np.asarray(gland, float))).ravel()
    places -= rng.choice(places.ravel(), p=odds / odds.sum())

    outline, share = radius * _outline(rng, lesion_type), np.zeros(room.shape, np.float32)
    near = allowed & (np.abs(places) < outline.max() + 1)
    points = np.add.outer(places[near], SAMPLES, dtype=np.complex64)
    # The twist grows with the distance, which bends spicules and makes lobes overhang.
    angles = np.angle(points) + 0.07 * np.sin(np.abs(points) * float(rng.uniform(1, 4) / radius))
    share[near] = (np.abs(points) < towards(outline, angles)).mean(1)
    return Lesion(lesion_type, TYPES[lesion_type][0], share) if share.max() >= 0.5 else None


def _outline(rng: np.random.Generator, lesion_type: LesionType) -> NDArray:
    """The radius at each of `ANGLES`. The body's is at most 1, and spicules reach further."""
    _, aspect, roughness, spicules = TYPES[lesion_type]
    # A rougher margin has deeper lobes, and finer ones too.
    orders = np.arange(2, 24)
    strengths = roughness * (3 / orders) ** 0.8 / (1 + (orders * 0.008 / roughness) ** 2)
    waves = np.r_[0, 0, strengths * (rng.normal(size=(len(orders), 2)) @ (1, 1j))]
    ripple, turned = np.fft.irfft(waves, len(ANGLES), norm="forward"), ANGLES + rng.uniform(0, 7)
    body = np.exp(ripple) / np.hypot(np.cos(turned), np.sin(turned) / rng.uniform(aspect, 0.95))
    direction, width, length = rng.random((3, spicules, 1), np.float32)
    aside = np.abs(np.sin(ANGLES / 2 - np.pi * direction)) / (0.007 + 0.015 * width**2)
    return body / body.max() + ((0.2 + length**2) * np.exp(-aside)).max(0, initial=0)
