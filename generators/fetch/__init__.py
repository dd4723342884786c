"""Downloading source data."""

from .open_images import fetch_open_images

__all__ = ["fetch_open_images"]
