"""The manual's examples run, its commands parse, and its links lead somewhere."""

import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
import typer.main

from sonoset.cards import generate
from sonoset.cli.app import build_app
from sonoset.generators.phantoms import write_synthetic_breasts
from sonoset.schemas import BmodeRecipe, PhantomsRecipe, load_recipe
from support.bmode import write_bmode_folder
from support.needs import need

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
LAUNCHED = r"(?:(?:mpirun|mpiexec|srun) .*?)?(?:sonoset|\./mpi_launch\.sh(?: -n \d+)?) (.*)"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def pages_with(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(scope="module")
def readers_folder(tmp_path_factory, tiny_photos):
    folder = tmp_path_factory.mktemp("reader")
    shutil.copytree(tiny_photos, folder / "out/photos")
    write_synthetic_breasts(folder / "breasts")
    recipe = PhantomsRecipe(train=8, validation=2, test=2)
    generate(recipe, [folder / "breasts"], folder / "out/breast")
    write_bmode_folder(folder / "busi")
    generate(BmodeRecipe(), [folder / "busi"], folder / "out/busi")
    return folder


@pages_with("python")
def test_python_examples_run(page, readers_folder, monkeypatch):
    code = "\n".join(blocks(page, "python"))
    if re.search(r"torch|sonoset\.trainers", code):
        need("torch")
    monkeypatch.chdir(readers_folder)
    Path("example.py").write_text(code)
    assert runpy.run_path("example.py")


@pages_with("sh")
def test_commands_parse(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if not (found := re.fullmatch(LAUNCHED, line.strip())):
            continue
        command, words = typer.main.get_command(build_app()), shlex.split(found[1], comments=True)
        while hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        given = command.make_context("sonoset", words).params
        if str(given.get("recipe")).startswith("recipes/"):
            assert (ROOT / given["recipe"]).exists(), line


@pages_with("toml")
def test_recipes_in_the_manual_load(page, tmp_path):
    for text in blocks(page, "toml"):
        (tmp_path / "recipe.toml").write_text(text)
        assert load_recipe(tmp_path / "recipe.toml", None if "kind =" in text else page.stem)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists(), target
