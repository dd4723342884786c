import pytest

from support.needs import need
from support.runs import learnable_photos, tiny_sound_speed_run


class TrainingModule(pytest.Module):
    """Without the `train` extra, each file is reported as skipped or, in CI, as an error."""

    def collect(self):
        for package in ("torch", "timm", "safetensors", "sklearn"):
            need(package)
        return super().collect()


def pytest_pycollect_makemodule(module_path, parent):
    return TrainingModule.from_parent(parent, path=module_path)


@pytest.fixture(scope="session")
def datasets_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("trainers")


@pytest.fixture(scope="session")
def photos(datasets_folder):
    return learnable_photos(datasets_folder)


@pytest.fixture(scope="session")
def photo_run(photos, datasets_folder):
    """Shared by all tests: copy it before changing it."""
    settings = {"steps": 48, "batch_size": 16, "speed_terms": 2}
    return tiny_sound_speed_run(photos, datasets_folder / "photo-run", **settings).folder


@pytest.fixture
def interruption():
    """A progress report that stops the work at its nth step, as a kill would."""
    from sonoset.schemas.progress import Progress

    class Interruption(Progress):
        def __init__(self, steps):
            self.left = steps

        def advance(self, steps=1):
            self.left -= 1
            if not self.left:
                raise KeyboardInterrupt

    return Interruption
