"""Damaging a dataset as thoroughly as a forger would: with every checksum made to match."""

from sonoset.cards.card.text import render_card
from sonoset.cards.dataset.shard_reader import read_shard
from sonoset.generators.job.parquet import write_parquet
from sonoset.schemas import load_recipe
from sonoset.schemas.manifest import FileRecord, ShardRecord, read_manifest


def manifest_of(folder):
    return read_manifest(folder / "manifest.json")


def shard_path(folder, split, number=0):
    return [shard.path for shard in manifest_of(folder).shards if shard.split == split][number]


def rows_of(folder, path):
    return list(read_shard(folder / path, manifest_of(folder).columns))


def write_rows(folder, path, rows):
    unlimited = {"minimum": None, "maximum": None}
    columns = [column.model_copy(update=unlimited) for column in manifest_of(folder).columns]
    write_parquet(folder / path, columns, rows)
    reseal(folder)


def change_row(folder, path, number, **cells):
    rows = rows_of(folder, path)
    rows[number] |= cells
    write_rows(folder, path, rows)


def reseal(folder, **changes):
    """Measure the shards again, and write the card and the manifest to match."""
    manifest = manifest_of(folder)
    shards = [ShardRecord.of(folder, s.path, split=s.split, rows=s.rows) for s in manifest.shards]
    manifest = manifest.model_copy(update={"shards": tuple(shards), **changes})
    card = render_card(manifest, load_recipe(folder / "recipe.toml", manifest.kind))
    (folder / "README.md").write_bytes(card.encode())
    _write_manifest(folder, manifest)


def edit_file(folder, name, old, new):
    """Replace text in the card or the recipe, and make the manifest's checksum match."""
    text = (folder / name).read_text(encoding="utf-8")
    assert old in text
    (folder / name).write_text(text.replace(old, new, 1), encoding="utf-8")
    _write_manifest(folder, manifest_of(folder))


def _write_manifest(folder, manifest):
    files = tuple(FileRecord.of(folder, record.path) for record in manifest.files)
    (folder / "manifest.json").write_bytes(
        manifest.model_copy(update={"files": files}).to_json().encode()
    )
