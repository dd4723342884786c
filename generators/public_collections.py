"""Public collections. They are known by their content, since any file can take their names."""

import re
import tomllib
from pathlib import Path

from ..schemas.manifest import Credit
from ..schemas.value import Value


class PublicCollection(Value):
    """An entry of `public_collections.toml`, which explains the fields."""

    name: str
    credit: Credit
    names: re.Pattern[str]
    labels: frozenset[int] = frozenset()
    fingerprints: str = ""

    def own_name(self, path: str) -> str:
        """The end of the path, if it is a name that the collection gives its files. Else ""."""
        return found[0] if (found := self.names.search(path)) else ""

    def cells(self, own_name: str) -> dict[str, str]:
        """What such a name says for the table of sources."""
        return next(self.names.finditer(own_name)).groupdict()


_LISTING = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
COLLECTIONS = {name: PublicCollection(name=name, **own) for name, own in _LISTING.items()}
