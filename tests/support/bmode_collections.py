"""Small B-mode collections under any names, and the rows that sonoset plans for them."""

import hashlib
from collections import defaultdict

import numpy as np
from PIL import Image

from sonoset.cards import generate, open_dataset
from sonoset.generators.bmode import plan_bmode
from sonoset.generators.world import World
from sonoset.schemas import BmodeRecipe
from support.bmode import bmode_image

SHAPE = (64, 80)
LESION = np.hypot(*np.mgrid[-20:44, -24:56]) < 13
"""Off the centre, so that no turn or mirror leaves it in place."""


def recipe(**fields):
    """Only equal pixels are copies unless a test says otherwise, which spares the search."""
    return BmodeRecipe(
        **{"image_size": 64, "transform_size": 32, "duplicate_threshold": 1} | fields
    )


def scan(seed, shape=SHAPE):
    """The same image for the same text, and an unrelated one for any other."""
    rng = np.random.default_rng(list(hashlib.sha256(str(seed).encode()).digest()))
    return bmode_image("normal", rng, shape)[0]


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(pixels, bytes):
        path.write_bytes(pixels)
    else:
        Image.fromarray(pixels).save(path, **options)
    return path


def write_scans(folder, names):
    for name in names:
        save(folder / name, scan(f"{folder.name}/{name}"))
    return folder


def numbered(count=10, pattern="{label}/{number}.png"):
    labels = ("benign", "malignant")
    return [pattern.format(label=labels[number % 2], number=number) for number in range(count)]


def write_table(path, heading, rows):
    lines = [heading, *(row if isinstance(row, str) else ",".join(map(str, row)) for row in rows)]
    return save(path, "\n".join(lines).encode())


def plan(sources, settings=None, **options):
    listed = sources if isinstance(sources, list) else [sources]
    return plan_bmode(recipe(**settings or {}), listed, World(), **{"keep_names": True} | options)


def rows_of(planned):
    """By `source`, with the `split`, and with the name of the class as `class`."""
    classes = [label for column in planned.columns for label in column.labels]
    return {
        row["source"]: row | {"split": split, "class": classes[row["label"]] if classes else None}
        for split, count in planned.split_rows.items()
        for row in planned.rows(split, range(count))
    }


def planned_rows(sources, settings=None, **options):
    return rows_of(plan(sources, settings, **options))


def made(sources, out, settings=None, **options):
    """Generate the dataset, and return its stored rows by `source`."""
    generate(recipe(**settings or {}), sources, out, **options)
    return stored_rows(out)


def stored_rows(folder):
    dataset = open_dataset(folder)
    return {
        row["source"]: row | {"split": split}
        for split in dataset.manifest.splits
        for row in dataset.rows(split)
    }


def values_by(rows, key, value):
    found = defaultdict(set)
    for row in rows.values():
        found[row[key]].add(row[value])
    return found


def as_stored(lesion):
    resized = Image.fromarray(lesion.astype(np.float32)).resize((64, 64), Image.Resampling.BILINEAR)
    return np.where(np.asarray(resized) >= 0.5, 255, 0)
