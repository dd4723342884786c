"""Reading what a run left behind."""

import hashlib

from sonoset.cards.dataset.shard_reader import read_shard
from sonoset.schemas.manifest import read_manifest


def checksums(folder):
    """Of every file, hidden ones too."""
    return {
        path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }


def rows_by_split(folder):
    manifest = read_manifest(folder / "manifest.json")
    rows = {split: [] for split in manifest.splits}
    for shard in manifest.shards:
        rows[shard.split] += read_shard(folder / shard.path, manifest.columns)
    return rows
