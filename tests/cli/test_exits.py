import errno
import os
import shutil
import sys

import pytest
from huggingface_hub import constants

from sonoset.cli.exits import one_message_on_failure
from sonoset.generators.full_disk import naming_full_disk

FULL = os.strerror(errno.ENOSPC)


def wrapped(cause):
    error = RuntimeError("An error occurred while generating the dataset")
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (OSError(errno.ENOSPC, FULL), f"/cache: {FULL}"),
        (OSError(errno.EDQUOT, "quota", "/home/file"), f"/home/file: {os.strerror(errno.EDQUOT)}"),
        (wrapped(OSError(f"Error writing bytes. Detail: [errno 28] {FULL}")), f"/cache: {FULL}"),
        (OSError("Not enough disk space. Needed: 4 GiB"), f"/cache: {FULL}"),
        (ConnectionError("The network is down."), "The network is down"),
    ],
)
def test_a_full_disk_is_named_however_a_library_reports_it(capsys, error, message):
    with pytest.raises(SystemExit), one_message_on_failure(), naming_full_disk("/cache"):
        raise error
    assert capsys.readouterr().err == f"Error: {message}.\n"


def test_an_error_without_a_path_names_the_fullest_place(capsys, monkeypatch, tmp_path):
    for name in ("cache", "out"):
        (tmp_path / name).mkdir()
    usage = shutil.disk_usage(tmp_path)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(sys, "argv", ["sonoset", "train", f"--out={tmp_path / 'out'}"])
    monkeypatch.setattr(
        shutil, "disk_usage", lambda path: usage._replace(free=0 if path.endswith("cache") else 1)
    )
    with pytest.raises(SystemExit), one_message_on_failure():
        raise OSError(errno.ENOSPC, FULL)
    named = f"{tmp_path / 'cache'} (a cache, which HF_HOME moves)"
    assert capsys.readouterr().err == f"Error: most likely {named}: {FULL}.\n"
