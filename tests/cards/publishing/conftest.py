import functools
import time

import pytest

from sonoset import solvers
from sonoset.cards import generate, publishing
from support.hub import loopback_hub
from support.photos import tiny_recipe


@pytest.fixture
def hub(request, tmp_path, monkeypatch):
    """Over Git LFS, unless a test parametrises this fixture with another transfer."""
    monkeypatch.setattr(solvers, "installed_engines", lambda: ("frontal",))
    with loopback_hub(tmp_path / "home", monkeypatch, getattr(request, "param", "lfs")) as hub:
        yield hub


@pytest.fixture
def waits(monkeypatch):
    """The seconds that sonoset, and the client below it, would have slept."""
    seconds = []
    monkeypatch.setattr(time, "sleep", seconds.append)
    return seconds


@pytest.fixture
def publish(hub):
    return functools.partial(publishing.publish, repository="lab/usct", tag="v1.0.0", sample=1)


@pytest.fixture(scope="session")
def second_version(tmp_path_factory, photo_folder):
    """Other rows in fewer shards, and no validation split."""
    out = tmp_path_factory.mktemp("second") / "photos"
    generate(tiny_recipe(seed=1, train=6, validation=0), [photo_folder], out)
    return out
