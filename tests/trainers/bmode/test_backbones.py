import pytest
import timm

from sonoset.schemas import SonosetError
from sonoset.trainers import train


@pytest.mark.parametrize(
    ("backbone", "name"),
    [(None, "vit_small_patch14_dinov2.lvd142m"), ("resnet18", "resnet18.tv_in1k")],
)
def test_weights_that_cannot_be_downloaded_are_an_error(
    backbone, name, scans, tmp_path, monkeypatch
):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(timm.models._hub, "hf_hub_download", offline)
    with pytest.raises(SonosetError, match=f"timm/{name} cannot be downloaded"):
        train(scans, tmp_path, backbone=backbone)
    assert not list(tmp_path.iterdir())
