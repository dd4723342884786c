"""Procedural B-mode images, laid out as BUSI is, with classes that a network can learn."""

import numpy as np
from PIL import Image
from scipy import ndimage

CLASSES = ("benign", "malignant", "normal")


def bmode_image(label, rng, shape=(96, 112)):
    """(uint8 image, bool mask). Benign is a dark oval, malignant a bright star, normal neither."""
    height, width = shape
    y, x = np.mgrid[:height, :width] / np.array(shape)[:, None, None]
    grain = max(1.0, min(shape) / 96)
    tissue = ndimage.gaussian_filter(rng.normal(size=shape), (1.2 * grain, 2.5 * grain))
    speckle = ndimage.gaussian_filter(rng.normal(size=shape), 0.7)
    image = 135 - 50 * y + 22 * tissue / tissue.std() + 12 * speckle / speckle.std()
    dy, dx = y - rng.uniform(0.35, 0.6), x - rng.uniform(0.35, 0.65)
    radius, turn = rng.uniform(0.16, 0.24), rng.uniform(0, 2 * np.pi)
    mask = np.zeros(shape, bool)
    if label == "benign":
        mask = np.hypot(1.3 * dy, dx) < radius
    if label == "malignant":
        mask = np.hypot(dy, dx) < radius * (1 + 0.3 * np.sin(5 * np.arctan2(dy, dx) + turn))
    inside = ndimage.gaussian_filter(mask.astype(float), 2.5 * grain)
    image += inside * (-85 if label == "benign" else 95)
    return image.clip(0, 255).astype(np.uint8), mask


def annotated_shift(image, rng):
    """The same frame a moment later: shifted, with fresh noise and a pair of callipers."""
    step = max(1, min(image.shape) // 32)
    moved = ndimage.shift(image, rng.integers(-step, step + 1, 2), order=0, mode="reflect")
    noisy = (moved + rng.normal(0, 4, image.shape)).clip(0, 255).astype(np.uint8)
    for column in (image.shape[1] // 3, 2 * image.shape[1] // 3):
        row = image.shape[0] // 2
        noisy[row - step : row + step + 1, column] = 255
        noisy[row, column - step : column + step + 1] = 255
    return noisy


def write_bmode_folder(folder, per_class=10, seed=0):
    """Write `per_class` images of each class, with masks, and return `folder`.

    In each class, image 2 is a near-duplicate of image 1. `benign (3)` has a second mask.
    """
    rng = np.random.default_rng(seed)
    for label in CLASSES:
        (folder / label).mkdir(parents=True, exist_ok=True)
        for number in range(1, per_class + 1):
            if number != 2:
                image, mask = bmode_image(label, rng, tuple(rng.integers(88, 120, 2)))
            else:
                image = annotated_shift(image, rng)
            stem = folder / label / f"{label} ({number})"
            Image.fromarray(image).save(f"{stem}.png")
            Image.fromarray(mask).save(f"{stem}_mask.png")
            if (label, number) == ("benign", 3):
                corner = np.zeros_like(mask)
                corner[2:12, 2:12] = True
                Image.fromarray(corner).save(f"{stem}_mask_1.png")
    return folder
