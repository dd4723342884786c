"""Photo-like pictures and the datasets made from them."""

import numpy as np
from PIL import Image

from sonoset.schemas import PhotosRecipe
from support.geometry import SMALL_RING


def picture(seed, size=(120, 90)):
    coarse = np.random.default_rng(seed).integers(0, 256, (9, 12, 3), dtype=np.uint8)
    return Image.fromarray(coarse).resize(size, Image.Resampling.BICUBIC)


def write_photos(folder, count=12, first_seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    for seed in range(first_seed, first_seed + count):
        picture(seed).save(folder / f"photo{seed:02d}.jpg")
    return folder


def tiny_recipe(**changes):
    counts = {"train": 12, "validation": 4, "test": 4, "rows_per_shard": 4}
    return PhotosRecipe(**{"acquisition": SMALL_RING, "solver": "frontal", **counts, **changes})


def cropped(image, share, left=0.5, top=0.5):
    """`share` of each side. `left` and `top` are the parts of the slack that lie before it."""
    x, y = (1 - share) * left * image.width, (1 - share) * top * image.height
    return image.crop((x, y, x + share * image.width, y + share * image.height))
