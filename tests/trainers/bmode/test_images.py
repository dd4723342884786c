import dataclasses

import datasets
import pytest

from sonoset.cards import open_dataset
from sonoset.schemas import InputError
from sonoset.trainers.bmode.images import Images


def test_a_cell_cannot_name_a_file_elsewhere(scans, tmp_path):
    images, outside = Images.of(open_dataset(scans)), tmp_path / "private.png"
    images.table[0]["bmode"].save(outside)
    table = images.table.remove_columns("bmode")
    table = table.add_column("bmode", [{"bytes": None, "path": str(outside)}] * len(table))
    table = table.cast_column("bmode", datasets.Image())
    with pytest.raises(InputError, match="damaged"):
        dataclasses.replace(images, table=table).pixels(["bmode"], tmp_path)
