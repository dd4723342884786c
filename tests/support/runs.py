"""Tiny datasets that a network can learn from, and tiny runs on them."""

import functools
import shutil

from sonoset.cards import generate
from sonoset.schemas import BmodeRecipe
from support.bmode import write_bmode_folder
from support.needs import need
from support.photos import tiny_recipe, write_photos

TINY_SOUND_SPEED = {"widths": (6, 8), "speed_terms": 1, "batch_size": 4, "steps": 6}
TINY_BMODE = {"weights": "random", "epochs": 1, "steps_per_epoch": 1, "precision": "float32"}


def tiny_sound_speed_run(dataset, out, *, checkpoints=False, **settings):
    """On `SMALL_RING` and without its checkpoints, the folder is under 300 kB."""
    return _train(dataset, out, checkpoints, TINY_SOUND_SPEED | settings)


def tiny_bmode_run(dataset, out, *, checkpoints=False, **settings):
    """Fifteen ResNet-18s of one step each, from random weights: 700 MB all the same."""
    return _train(dataset, out, checkpoints, TINY_BMODE | settings)


@functools.cache
def learnable_photos(folder):
    recipe = tiny_recipe(train=192, validation=16, test=24, rows_per_shard=64)
    generate(recipe, [write_photos(folder / "photo-files", 40)], folder / "learnable")
    return folder / "learnable"


@functools.cache
def learnable_bmode(folder, protocol="grouped", **changes):
    recipe = BmodeRecipe(image_size=32, transform_size=64, protocol=protocol, **changes)
    out = folder / "-".join(["bmode", protocol, *changes])
    generate(recipe, [write_bmode_folder(folder / "bmode-files", 20)], out)
    return out


def use_small_backbone(monkeypatch):
    """Put a two-layer network in every backbone's place, for tests of all that surrounds it."""
    import timm
    from torch import nn

    def create_model(name, pretrained):
        assert not pretrained
        layers = [nn.Conv2d(3, 8, 5, 2), nn.BatchNorm2d(8), nn.ReLU(), nn.Conv2d(8, 8, 3, 2)]
        model = nn.Sequential(*layers, nn.AdaptiveMaxPool2d(1), nn.Flatten(), nn.Linear(8, 1000))
        model.pretrained_cfg = {"mean": (0.5,) * 3, "std": (0.25,) * 3}
        return model

    monkeypatch.setattr(timm, "create_model", create_model)


def _train(dataset, out, checkpoints, settings):
    need("timm")
    from sonoset.trainers import train

    run = train(dataset, out, **settings)
    if not checkpoints:
        shutil.rmtree(out / "checkpoints")
    return run
