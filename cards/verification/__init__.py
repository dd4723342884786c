"""Proving that a dataset is what its manifest, its card and its recipe say."""

from .report import Verification, VerificationError
from .verifier import verify

__all__ = ["Verification", "VerificationError", "verify"]
