import numpy as np
import pytest

from sonoset.cards import generate
from sonoset.generators.kinds import KINDS, Kind
from sonoset.generators.plan import Plan, digest, seeded_rng
from sonoset.schemas import BmodeRecipe, Column, ScatteringRecipe
from sonoset.schemas.manifest import Provenance
from sonoset.schemas.medium import PROPERTIES
from support.bmode import write_bmode_folder
from support.geometry import ARC


@pytest.fixture(scope="session")
def small_bmode(tmp_path_factory):
    """Six images of each class, of which the first two are near-duplicates."""
    folder = tmp_path_factory.mktemp("viewing")
    sources = write_bmode_folder(folder / "images", per_class=6)
    generate(BmodeRecipe(image_size=32, transform_size=64), [sources], folder / "lesions")
    return folder / "lesions"


def plan_speckle(recipe, sources, world):
    acquisition = recipe.acquisition
    spreads = {"sound_speed": 50, "attenuation": 1, "density": 100}

    def rows(split, indices):
        for index in indices:
            rng, name = seeded_rng(0, split, index), f"{split}/{index}"
            speckle = rng.random((len(spreads), *acquisition.map_shape)) * acquisition.ring_mask()
            yield {"source": name, "group": name} | {
                name: np.float32(PROPERTIES[name].in_water(acquisition) + spread * values)
                for (name, spread), values in zip(spreads.items(), speckle, strict=True)
            }

    columns = (
        *(Column(name=name, dtype="string", description="") for name in ("source", "group")),
        PROPERTIES["sound_speed"].column(acquisition, 1500, 1550),
        *(PROPERTIES[name].column(acquisition) for name in ("attenuation", "density")),
    )
    return Plan(columns, {"train": 2, "test": 2}, rows, digest([]), Provenance())


@pytest.fixture(scope="session")
def arc_dataset(tmp_path_factory):
    """Of a kind that no longer exists when it is read, with three transmitters of an arc of wide
    elements, two frequencies, every property, and two wavefields a row."""
    out = tmp_path_factory.mktemp("datasets") / "arc"
    acquisition = ARC.model_copy(update={"frequencies_hz": (400e3, 500e3)})
    recipe = ScatteringRecipe(kind="speckle", acquisition=acquisition, wavefields=2)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(KINDS, "speckle", Kind(ScatteringRecipe, plan_speckle))
        generate(recipe, [], out)
    return out
