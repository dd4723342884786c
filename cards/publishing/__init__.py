"""Publishing a verified dataset as a tagged version on the Hugging Face Hub."""

from .publisher import Publication, publish

__all__ = ["Publication", "publish"]
