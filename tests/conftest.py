import os
import shutil
import signal
import tempfile
from pathlib import Path

import pytest

# Before any library reads them. Tests keep out of the user's cache, and share the cores.
DATASETS_CACHE = tempfile.mkdtemp(prefix="sonoset-tests-")
os.environ.update(
    HF_DATASETS_CACHE=DATASETS_CACHE,
    HF_UPDATE_DOWNLOAD_COUNTS="0",
    FIFTYONE_DO_NOT_TRACK="true",
    OMP_NUM_THREADS="1",
    OPENBLAS_NUM_THREADS="1",
)
# A shell starts background jobs deaf to Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
pytest.register_assert_rewrite("support")


def pytest_unconfigure():
    shutil.rmtree(DATASETS_CACHE, ignore_errors=True)


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("SONOSET_REAL_DATA"):
        from support.needs import missing

        missing("real data, in the folder that SONOSET_REAL_DATA names")
    return Path(os.environ["SONOSET_REAL_DATA"])


@pytest.fixture(scope="session")
def photo_folder(tmp_path_factory):
    from support.photos import write_photos

    return write_photos(tmp_path_factory.mktemp("sources") / "photos")


@pytest.fixture(scope="session")
def tiny_photos(tmp_path_factory, photo_folder):
    """A finished dataset that all tests share: copy it before changing it."""
    from sonoset.cards import generate
    from support.photos import tiny_recipe

    out = tmp_path_factory.mktemp("datasets") / "photos"
    generate(tiny_recipe(), [photo_folder], out)
    return out
