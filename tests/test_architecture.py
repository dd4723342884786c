import ast
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["schemas", "solvers", "generators", "cards", "trainers", "cli"]


def imported_layers(relative_path, source):
    package = ["sonoset", *Path(relative_path).parts[:-1]]
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names = [alias.name.split(".") for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = package[: len(package) - node.level + 1] if node.level else []
            base += node.module.split(".") if node.module else []
            names = [[*base, alias.name] for alias in node.names]
        else:
            continue
        yield from (name[1] for name in names if name[0] == "sonoset" and len(name) > 1)


@pytest.mark.parametrize("layer", LAYERS)
def test_imports_point_one_way(layer):
    allowed = set(LAYERS[: LAYERS.index(layer) + 1])
    for path in (ROOT / layer).rglob("*.py"):
        assert set(imported_layers(path.relative_to(ROOT), path.read_text())) <= allowed, path


@pytest.mark.parametrize(
    "line", ["from ..cards import x", "from .. import cards", "import sonoset.cards.card"]
)
def test_the_check_sees_an_import_that_points_back(line):
    assert list(imported_layers("solvers/a.py", f"def f():\n    {line}")) == ["cards"]


def test_every_package_is_in_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    folders = {
        ".".join(["sonoset", *path.parent.relative_to(ROOT).parts])
        for layer in LAYERS
        for pattern in ("*.py", "*.j2")
        for path in (ROOT / layer).rglob(pattern)
    }
    assert folders == set(listed)


def modules_after(code):
    script = f"import sys\n{code}\nprint(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-P", "-c", script], text=True).split())


def test_importing_a_package_loads_nothing_heavy():
    loaded = modules_after("\n".join(f"import sonoset.{layer}" for layer in LAYERS))
    assert not loaded & {"torch", "fiftyone", "petsc4py", "mpi4py.MPI"}


def test_help_loads_no_numerical_library():
    loaded = modules_after("from sonoset.cli.app import build_app\nbuild_app()")
    assert "sonoset.cli.commands.generate" in loaded
    assert not loaded & {"numpy", "pydantic", "pyarrow", "PIL"}
