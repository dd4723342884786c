"""Whom a collection is owed to. BUSI is known by its pixels, since any file can take its names."""

import tomllib
from collections.abc import Iterable
from importlib import resources

from ...schemas.manifest import Credit

BUSI = Credit(
    name="BUSI, the Breast Ultrasound Images dataset",
    url="https://doi.org/10.1016/j.dib.2019.104863",
    citation="Al-Dhabyani, Gomaa, Khaled and Fahmy. Dataset of breast ultrasound images. "
    "Data in Brief 28, 104863 (2020). doi:10.1016/j.dib.2019.104863",
)
BUSI_AUDIT_FINGERPRINT = "830d8726e399842295fb259d9e3b048f6f05cc134a01e973616f439cfa058eb4"
_FINGERPRINT_LENGTH = 12


def count_busi_images(pixel_digests: Iterable[str]) -> int:
    listing = resources.files(__package__).joinpath("busi.toml").read_text(encoding="utf-8")
    known = set(tomllib.loads(listing)["fingerprints"].split())
    return sum(digest[:_FINGERPRINT_LENGTH] in known for digest in pixel_digests)
