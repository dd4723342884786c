"""A verified dataset, as one commit and one tag on the Hugging Face Hub."""

from .publisher import Publication, publish

__all__ = ["Publication", "publish"]
