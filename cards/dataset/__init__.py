"""Opening a folder or a Hub version, and reading its rows."""

from .stored import StoredDataset, open_dataset

__all__ = ["StoredDataset", "open_dataset"]
