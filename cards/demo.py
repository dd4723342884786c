"""A small dataset from photos that come with scikit-image, so that it needs no download."""

from importlib.metadata import distribution
from pathlib import Path

from ..schemas.photos import PhotosRecipe

DEMO_RECIPE = PhotosRecipe(train=24, validation=4, test=4, rows_per_shard=8, seed=3)
_PHOTOS = (
    *("astronaut.png", "brick.png", "camera.png", "chelsea.png", "coffee.png", "coins.png"),
    *("gravel.png", "retina.jpg", "rocket.jpg"),
)


def demo_photos() -> list[Path]:
    folder = Path(str(distribution("scikit-image").locate_file("skimage/data")))
    return [folder / name for name in _PHOTOS]
