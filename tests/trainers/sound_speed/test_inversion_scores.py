from sonoset.trainers import invert
from support.runs import (
    stored_predictions,
)


def test_inversion_from_the_network_lowers_its_misfit(photo_run, photos, tmp_path):
    report = invert(photos, tmp_path, photo_run, rows=2, iterations=8)
    methods = report.scores["methods"]
    assert [row[0] for row in report.tables[0].rows[-2:]] == ["Constant", "Diffraction limit"]
    assert list(methods) == ["network", "from_water", "from_network"]
    assert methods["from_network"]["misfit"]["mean"] < 0.5 * methods["network"]["misfit"]["mean"]
    assert len(stored_predictions(tmp_path / "predictions/from_water.parquet", photos)) == 2
