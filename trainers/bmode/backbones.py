"""Pretrained image models, from timm."""

from typing import Any

import timm
import torch

from ...schemas.errors import SonosetError


def create_backbone(name: str, *, pretrained: bool, **options: Any) -> Any:
    try:
        return timm.create_model(name, pretrained=pretrained, **options)
    except Exception as error:
        if not pretrained:
            raise
        raise SonosetError(
            f"The weights timm/{name} cannot be downloaded ({type(error).__name__}). "
            f"Where there is a network, `hf download timm/{name}` puts them in the cache."
        ) from error


def as_colour(grey: torch.Tensor, backbone: Any) -> torch.Tensor:
    """Grey images from 0 to 1, (B, 1, H, W), normalised as the backbone's three channels."""
    mean, std = (grey.new_tensor(backbone.pretrained_cfg[key]) for key in ("mean", "std"))
    return (grey - mean[:, None, None]) / std[:, None, None]
