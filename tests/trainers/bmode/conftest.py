import pytest

from sonoset.trainers import train
from support.runs import (
    LEARNING_CHANNELS,
    LEARNING_HEAD,
    learnable_bmode,
    use_small_backbones,
)


@pytest.fixture
def small_backbone(monkeypatch):
    use_small_backbones(monkeypatch)


@pytest.fixture(scope="session")
def scans(datasets_folder):
    return learnable_bmode(datasets_folder)


@pytest.fixture(scope="session")
def channel_run(scans, datasets_folder):
    with pytest.MonkeyPatch.context() as patch:
        use_small_backbones(patch)
        return train(scans, datasets_folder / "bmode-run", **LEARNING_CHANNELS)


@pytest.fixture(scope="session")
def head_run(scans, datasets_folder):
    with pytest.MonkeyPatch.context() as patch:
        use_small_backbones(patch)
        return train(scans, datasets_folder / "head-run", **LEARNING_HEAD)
