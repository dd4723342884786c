"""Every kind of dataset goes straight into PyTorch, which cannot put a null cell in a batch."""

import datasets
import numpy as np
import pytest

from sonoset.cards import generate, open_dataset
from sonoset.schemas import BmodeRecipe, MapsRecipe, PhantomsRecipe
from support.bmode import write_bmode_folder
from support.geometry import SMALL_RING
from support.needs import need


@pytest.fixture
def phantoms(tmp_path):
    """Most rows have neither an inserted tumour nor a twin."""
    counts = {"train": 4, "validation": 1, "test": 1, "test_tumor": 1}
    recipe = PhantomsRecipe(acquisition=SMALL_RING, tumor_diameters_wavelengths=(0.3,), **counts)
    generate(recipe, "synthetic", tmp_path / "out")
    return tmp_path / "out"


@pytest.fixture
def maps(tmp_path):
    contrasts = np.random.default_rng(0).uniform(-50, 50, (4, *SMALL_RING.map_shape))
    np.save(tmp_path / "maps.npy", 1500 + contrasts * SMALL_RING.ring_mask())
    generate(MapsRecipe(acquisition=SMALL_RING), tmp_path / "maps.npy", tmp_path / "out")
    return tmp_path / "out"


@pytest.fixture
def bmode_with_unknown_patients(tmp_path):
    images = write_bmode_folder(tmp_path / "images", per_class=5)
    names = sorted(path.name for path in images.rglob("*).png"))
    lines = (
        f"{name},{name.split()[0]},{f'P{n}' if n % 2 else 'n/a'}" for n, name in enumerate(names)
    )
    (tmp_path / "labels.csv").write_text("\n".join(["file,label,patient", *lines]))
    recipe = BmodeRecipe(image_size=32, transform_size=32, entropy_window=5)
    generate(recipe, images, tmp_path / "out", labels=tmp_path / "labels.csv")
    return tmp_path / "out"


@pytest.mark.parametrize(
    "fixture", ["tiny_photos", "phantoms", "maps", "bmode_with_unknown_patients", "arc_dataset"]
)
def test_every_split_loads_in_batches(fixture, request):
    need("torch")
    from torch.utils.data import DataLoader

    folder = request.getfixturevalue(fixture)
    columns = open_dataset(folder).manifest.columns
    assert not [column.name for column in columns if column.nullable]
    for split in datasets.load_dataset(str(folder)).values():
        batches = list(DataLoader(split.with_format("torch"), batch_size=4))
        assert [each for batch in batches for each in batch["id"]] == list(split["id"])
        for column in (each for each in columns if each.is_array):
            assert batches[0][column.name].shape == (min(4, len(split)), *column.shape)
