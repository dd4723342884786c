"""The private key from a dataset's opaque names back to its files. It lies beside the folder."""

import itertools
from pathlib import Path

from .atomic import move, replacing

OWNER_ONLY = 0o600


def key_path(dataset_folder: Path) -> Path:
    folder = dataset_folder.resolve()
    return folder.with_name(f"{folder.name}.key.csv")


def write_key(dataset_folder: Path, key: bytes) -> Path:
    """Another key at that path is renamed and kept, since its dataset may have been published."""
    path = key_path(dataset_folder)
    if path.exists():
        if path.read_bytes() == key:
            return path
        spare_names = (path.with_suffix(f".{number}.csv") for number in itertools.count(1))
        move(path, next(each for each in spare_names if not each.exists()))
    with replacing(path) as partial:
        partial.touch(OWNER_ONLY)
        partial.write_bytes(key)
    return path
