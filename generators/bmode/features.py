"""A dataset's feature maps of any image, and the files that publish what was fitted."""

import io
import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self

import numpy as np
from PIL import Image, ImageOps

from ...schemas.bmode import BmodeRecipe, MapScale, MapSettings
from ...schemas.errors import InputError, naming, unreadable_as
from ...schemas.value import Value, explained
from ..readers.listing import SourceFile
from ..readers.pictures import as_seen, resize
from .entropy import local_entropy
from .frames import as_grey, read_frames
from .phase import on_transform_grid, own_magnitude, phase_image

MAPS_FOLDER = "feature_maps"
SCALES_FILE = f"{MAPS_FOLDER}/scales.json"
_MAGNITUDE_FILE = MAPS_FOLDER + "/{}_magnitude.npy"
_MAX_SCALES_BYTES = 2**20

AnyImage = str | os.PathLike[str] | Image.Image | np.ndarray


class _Published(Value):
    version: Literal[1] = 1
    settings: MapSettings
    scales: dict[str, MapScale]


@dataclass(frozen=True, eq=False)
class FeatureMaps:
    """Everything that turns an image into one dataset's maps. Call it with the image."""

    settings: MapSettings
    magnitudes: Mapping[str, np.ndarray]
    """By phase column, in the layout of `numpy.fft.rfftn`."""
    scales: Mapping[str, MapScale]

    def __call__(self, image: AnyImage) -> dict[str, np.ndarray]:
        """Each map by its column's name, as the dataset would store it: uint8 (size, size)."""
        grey, size = _read_grey(image), self.settings.image_size
        values = {"bmode": resize(grey, size, size)}
        for name, window in self.settings.entropy_maps.items():
            values[name] = resize(local_entropy(grey, window), size, size)
        values |= phase_values(grey, self.settings, self.magnitudes)
        return {name: _to_pixels(each, self.scales[name]) for name, each in values.items()}

    def files(self) -> dict[str, bytes]:
        """By relative path: what `load` reads. They hold JSON and plain arrays, never a pickle."""
        published = _Published(settings=self.settings, scales=dict(self.scales))
        files = {SCALES_FILE: (published.model_dump_json(indent=1) + "\n").encode()}
        for name, magnitude in self.magnitudes.items():
            buffer = io.BytesIO()
            np.save(buffer, magnitude.astype("<f8"), allow_pickle=False)
            files[_MAGNITUDE_FILE.format(name)] = buffer.getvalue()
        return files

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """From a dataset's folder, or any other that holds a copy of its `feature_maps/`."""
        path = Path(folder, SCALES_FILE)
        if not path.is_file():
            raise InputError(f"{folder} is not a B-mode dataset: it has no {SCALES_FILE}.")
        with explained(f"{path}:"), path.open("rb") as file:
            published = _Published.model_validate_json(file.read(_MAX_SCALES_BYTES))
        settings = published.settings
        if set(published.scales) != set(settings.map_names):
            raise InputError(f"{path} must hold the scales of {', '.join(settings.map_names)}.")
        magnitudes = {name: _load_magnitude(folder, name, settings) for name in settings.phase_maps}
        return cls(settings, magnitudes, published.scales)


def feature_maps(image: AnyImage, dataset: str | os.PathLike[str]) -> dict[str, np.ndarray]:
    """The maps that the dataset in this folder would store for an image of any size.

    `image` is a file, a Pillow image or a uint8 array, grey or RGB. The result holds `bmode`,
    `entropy`, `phase` and any extended map, each uint8 on the dataset's own scale.
    """
    return FeatureMaps.load(dataset)(image)


def phase_values(
    grey: np.ndarray, settings: MapSettings, magnitudes: Mapping[str, np.ndarray]
) -> dict[str, np.ndarray]:
    """Each phase map at the stored size, before it is put on its scale."""
    square = on_transform_grid(grey, settings.transform_size)
    size = settings.image_size
    return {
        name: resize(phase_image(square, magnitudes[name], variant), size, size)
        for name, variant in settings.phase_maps.items()
    }


def _to_pixels(values: np.ndarray, scale: MapScale) -> np.ndarray:
    levels = (values - scale.black) * (255 / (scale.white - scale.black))
    return np.rint(levels.clip(0, 255)).astype(np.uint8)


def _read_grey(image: AnyImage) -> np.ndarray:
    if isinstance(image, np.ndarray):
        is_picture = image.ndim >= 2 and image.shape[2:] in ((), (3,), (4,)) and image.size
        if image.dtype != np.uint8 or not is_picture:
            raise InputError(
                "An image must be uint8, of shape (height, width) or (height, width, 3), "
                f"not {image.dtype} of shape {image.shape}."
            )
        image = Image.fromarray(image)
    with naming(f"The image {image}"):
        if isinstance(image, Image.Image):
            return as_grey(as_seen(ImageOps.exif_transpose(image), background="black"))
        return next(read_frames(SourceFile("", os.fspath(image)).read(), BmodeRecipe())).grey()


def _load_magnitude(folder: str | os.PathLike[str], name: str, settings: MapSettings) -> np.ndarray:
    path = Path(folder, _MAGNITUDE_FILE.format(name))
    shape = own_magnitude(np.zeros([settings.transform_size] * 2), settings.phase_maps[name]).shape
    # Mapped, so that a header which claims a huge array costs nothing.
    with unreadable_as(f"{path} is missing, or is not an array that can be read."):
        mapped = np.lib.format.open_memmap(path, mode="r")
    if mapped.shape != shape or mapped.dtype != "<f8" or not np.isfinite(mapped).all():
        raise InputError(f"{path} must hold finite float64 values, of shape {shape}.")
    return np.array(mapped)
