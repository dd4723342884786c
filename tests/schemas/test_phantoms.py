from pathlib import Path

import pytest

from sonoset.schemas import InputError, load_recipe
from sonoset.schemas.medium import SOUND_SPEED
from sonoset.schemas.recipe_file import recipe_toml


def load(tmp_path, text):
    (tmp_path / "recipe.toml").write_text(text)
    return load_recipe(tmp_path / "recipe.toml", "phantoms")


def test_a_recipe_changes_only_what_it_names_and_survives_saving(tmp_path):
    recipe = load(
        tmp_path,
        'voxel_size_mm = 0.5\nlabels = {0 = "water", -7 = "fat", 88 = "ligament"}\n'
        "tissues.fat.jitter_m_s = 20\ntissues.ligament.speed_m_s = 1670\n",
    )
    assert recipe.labels == {0: "water", -7: "fat", 88: "ligament"}
    assert recipe.tissues["fat"].limits(SOUND_SPEED) == (1458, 1498)
    again = load(tmp_path, recipe_toml(recipe))
    assert again == recipe
    assert list(again.tissues) == list(recipe.tissues)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('labels = "viktre"', "oa-breast"),
        ('labels = {1 = "fat"}', "background"),
        ('labels = {0 = "water", 1 = "gland"}', "label 1 stands for 'gland'"),
        ("labels = {water = 0, fat = 1}", 'as in 1 = "fat"'),
        ("tissues.fatt.speed_m_s = 1470", "tissues.fatt"),
        ("tissues.fat.speed = 1470", "unknown key"),
        ("tissues.fat.jitter_m_s = 2000", "below"),
        ("tissues.fat.speed_m_s = 1.478", "from 300 to 7000 m/s"),
        ("tissues.fat.speed_m_s = {mean = 1440, sd = 20, least = 1450}", "between least and most"),
        ("tissues.fat = {speed_m_s = {sd = 20}, jitter_m_s = 5}", "fixed speed_m_s"),
        ("tissues.fat.density_kg_m3 = 950", "density = true"),
        ("density = true\ntissues.fat.density_kg_m3 = 0.95", "kg/m³"),
        ('subject_pattern = "p.."', "brackets"),
        ("pixel_size_mm = 0.0005", "millimetres"),
        ("tissues.fat.attenuation_db_cm_mhz = 0.6", "attenuation = true"),
        (
            'attenuation = true\nlabels = {0 = "water", 1 = "x"}\ntissues.x.speed_m_s = 1600',
            "tissues.x needs",
        ),
    ],
)
def test_mistakes_are_named(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


def test_a_distribution_amends_its_table_and_survives_saving(tmp_path):
    recipe = load(
        tmp_path,
        'tissue_table = "anastasio"\ndensity = true\ntissues.fat.speed_m_s.texture_sd = 0\n'
        "tissues.tumor.speed_m_s.sd = 10\ntissues.skin.speed_m_s = 1600\n",
    )
    fat, skin, tumor = (recipe.tissues[name] for name in ("fat", "skin", "tumor"))
    assert (fat.limits(SOUND_SPEED), fat.speed_m_s.texture_sd) == ((1412, 1485), 0)
    assert (skin.speed_m_s, skin.density_kg_m3.mean) == (1600, 1109)
    assert tumor.limits(SOUND_SPEED) == (1518, 1578)
    assert load(tmp_path, recipe_toml(recipe)) == recipe


def test_the_papers_recipe():
    recipe = load_recipe(Path(__file__).parents[2] / "recipes" / "paper-breast.toml")
    assert (recipe.train, recipe.protocol, recipe.keeps_true_size) == (80_000, "paper", False)


def test_the_victre_recipe_draws_all_three_properties():
    recipe = load_recipe(Path(__file__).parents[2] / "recipes" / "victre-open-ust.toml")
    assert len(recipe.properties) == 3
    assert all(recipe.tissues["fat"].distribution(each).sd for each in recipe.properties)
