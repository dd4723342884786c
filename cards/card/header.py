"""The card's YAML header, which the Hub and `load_dataset` both act on."""

from typing import Any

from ...generators.job.shards import row_bytes
from ...generators.kinds import kind_named
from ...schemas.columns import Column
from ...schemas.manifest import DATA_FOLDER, Manifest
from ...schemas.recipe import Recipe
from ...schemas.scattering import ScatteringRecipe

_SIZE_CATEGORIES = (
    (10**3, "n<1K"),
    (10**4, "1K<n<10K"),
    (10**5, "10K<n<100K"),
    (10**6, "100K<n<1M"),
    (10**7, "1M<n<10M"),
    (10**8, "10M<n<100M"),
)


def card_metadata(manifest: Manifest, recipe: Recipe) -> dict[str, Any]:
    if isinstance(recipe, ScatteringRecipe):
        tasks = ["image-to-image"]
        tags = ["ultrasound-tomography", "helmholtz", "inverse-problems", "simulation"]
    else:
        tasks = ["image-classification", "image-segmentation"]
        tags = ["medical", "breast-cancer", "b-mode"]
    bytes_per_row = row_bytes(manifest.columns)
    licences = sorted({credit.licence or "unknown" for credit in manifest.provenance.credits})
    return {
        "pretty_name": kind_named(manifest.kind).title,
        "license": licences if len(licences) > 1 else (licences or ["unknown"])[0],
        "task_categories": tasks,
        "size_categories": [size_category(sum(manifest.splits.values()))],
        "tags": ["sonoset", "ultrasound", *tags],
        "configs": [
            {
                "config_name": "default",
                # load_dataset's cache key covers this header and not the files.
                "description": f"Content digest {manifest.content_digest}",
                "data_files": [
                    {"split": split, "path": _shard_pattern(manifest, split)}
                    for split in manifest.splits
                ],
            }
        ],
        "dataset_info": {
            "features": [{"name": c.name, "dtype": _feature(c)} for c in manifest.columns],
            # load_dataset checks these counts, so a lost shard is an error and not fewer rows.
            "splits": [
                {"name": split, "num_examples": rows, "num_bytes": rows * bytes_per_row}
                for split, rows in manifest.splits.items()
            ],
            "download_size": sum(shard.size_bytes for shard in manifest.shards),
        },
    }


def size_category(rows: int) -> str:
    return next(name for limit, name in _SIZE_CATEGORIES if rows < limit)


def _shard_pattern(manifest: Manifest, split: str) -> str:
    paths = [shard.path for shard in manifest.shards if shard.split == split]
    nested = any(path.count("/") > 1 for path in paths)
    return f"{DATA_FOLDER}/{'*/' if nested else ''}{split}-*-of-{len(paths):05d}.parquet"


def _feature(column: Column) -> Any:
    if column.dtype == "label":
        return {"class_label": {"names": {str(i): name for i, name in enumerate(column.labels)}}}
    if column.is_array:
        shape = {"shape": list(column.shape), "dtype": column.dtype}
        return {f"array{len(column.shape)}_d": shape}
    return column.dtype
