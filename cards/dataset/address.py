"""What a DATASET argument names: a folder, or `owner/name[:config][@tag]` on the Hub."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from ...schemas.errors import InputError

_NAME = r"[A-Za-z0-9_](?:[A-Za-z0-9_.-]{0,94}[A-Za-z0-9_])?"
REPOSITORY_PATTERN = rf"(?!.*(?:--|\.\.|\.git$)){_NAME}/{_NAME}"
CONFIG_PATTERN = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}"
_ADDRESS = re.compile(rf"([^:@]+)(?::({CONFIG_PATTERN}))?(?:@((?!.*\.\.)\w[\w./+-]*))?", re.ASCII)


@dataclass(frozen=True)
class HubAddress:
    repository: str
    config: str | None = None
    revision: str | None = None

    def __str__(self) -> str:
        config = f":{self.config}" if self.config else ""
        revision = f"@{self.revision}" if self.revision else ""
        return self.repository + config + revision


def parse_address(address: str | Path) -> Path | HubAddress:
    """An existing folder comes first. A name that looks like a local path never goes to the Hub."""
    path = Path(os.path.expanduser(address))
    if address and path.is_dir():
        return path
    if path.is_file():
        raise InputError(f"{address} is a file. A dataset is the folder that holds manifest.json.")
    match = _ADDRESS.fullmatch(address) if isinstance(address, str) else None
    if not match or not re.fullmatch(REPOSITORY_PATTERN, match[1]):
        raise InputError(
            f"There is no folder '{address}'. A dataset is a folder, or owner/name[:config][@tag] "
            "on the Hub."
        )
    published = HubAddress(*match.groups())
    if not published.config and not published.revision and path.parent.is_dir():
        raise InputError(
            f"There is no folder '{address}'. If you mean the repository on the Hub, "
            f"write {address}@main."
        )
    return published
