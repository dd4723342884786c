import pytest

from sonoset.cards import generate
from sonoset.schemas import BmodeRecipe
from support.bmode import write_bmode_folder


@pytest.fixture(scope="session")
def small_bmode(tmp_path_factory):
    """Six images of each class, of which the first two are near-duplicates."""
    folder = tmp_path_factory.mktemp("viewing")
    sources = write_bmode_folder(folder / "images", per_class=6)
    generate(BmodeRecipe(image_size=32, transform_size=64), [sources], folder / "lesions")
    return folder / "lesions"
