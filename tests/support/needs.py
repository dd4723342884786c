"""Optional dependencies: a test that lacks one skips, except in CI, where it fails."""

import importlib.util
import os
import shutil
import sys
from pathlib import Path

import pytest


def missing(what):
    if os.environ.get("CI") == "true":
        pytest.fail(f"CI must provide {what}")
    pytest.skip(f"needs {what}")


def need(module):
    if importlib.util.find_spec(module) is None:
        missing(module)


def need_program(name):
    """The program's path. The one beside the interpreter comes first."""
    search = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    return shutil.which(name, path=search) or missing(name)
