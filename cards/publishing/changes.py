"""The uploads and deletions that make a version, and the files that they may not touch."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ...schemas.errors import InputError
from ...schemas.manifest import CARD_NAME, DATA_FOLDER, MANIFEST_NAME
from ...schemas.phrases import first_few
from ..dataset.address import CONFIG_PATTERN
from ..dataset.card_configs import HEADER_OVERRIDES, default_config, read_card
from .release import Release, Upload
from .root_card import Config, is_sealed, root_card
from .snapshot import Snapshot


@dataclass(frozen=True)
class Changes:
    additions: Mapping[str, Upload]
    deletions: tuple[str, ...]

    @property
    def paths(self) -> list[str]:
        """Deletions come first, and the manifest last: `own_files` relies on that order."""
        by_order = sorted(self.additions, key=lambda path: path.endswith(MANIFEST_NAME))
        return [*self.deletions, *by_order]

    def undone_in(self, snapshot: Snapshot) -> list[str]:
        """The paths whose change the snapshot does not have yet."""
        done = {path for path, each in self.additions.items() if snapshot.holds(path, each)}
        done |= set(self.deletions) - snapshot.files.keys()
        return [path for path in self.paths if path not in done]

    def uploads(self, paths: Iterable[str]) -> dict[str, Upload]:
        return {path: self.additions[path] for path in paths if path in self.additions}


def plan_changes(
    release: Release, tag: str, head: Snapshot, scratch: Path, replace_card: bool
) -> Changes:
    additions = {p: each for p, each in release.uploads.items() if not head.holds(p, each)}
    own = head.own_files(release.config)
    deletions = tuple(sorted(own - release.uploads.keys()))
    if foreign := sorted(_files_in_the_way(release, head, additions, own)):
        raise InputError(
            f"{head.repository} holds files in the way that sonoset did not write, or that were "
            f"edited since: {first_few([*map(repr, foreign)])}. Nothing was changed. "
            "Move or delete them on the Hub, or choose another --config or repository."
        )
    (scratch / "root").mkdir(exist_ok=True)
    (scratch / "root" / CARD_NAME).write_bytes(_root_card(release, tag, head, replace_card))
    card = Upload.of(scratch / "root", CARD_NAME)
    if not head.holds(CARD_NAME, card):
        additions[CARD_NAME] = card
    return Changes(additions, deletions)


def differing_files(release: Release, snapshot: Snapshot) -> list[str]:
    return [p for p, each in release.uploads.items() if not snapshot.holds(p, each)]


def _files_in_the_way(
    release: Release, head: Snapshot, additions: Mapping[str, Upload], own: set[str]
) -> Iterator[str]:
    folders = {parent.as_posix() for path in release.uploads for parent in Path(path).parents}
    for path in head.files.keys() - own:
        among_shards = path.startswith(f"{release.config}/{DATA_FOLDER}/") and "/." not in path
        stray_shard = among_shards and path not in release.uploads
        if stray_shard or path in additions or path in folders or path in HEADER_OVERRIDES:
            yield path


def _root_card(release: Release, tag: str, head: Snapshot, replace_card: bool) -> bytes:
    default = None
    if CARD_NAME in head.files:
        card = head.download(CARD_NAME)
        if is_sealed(card):
            default = default_config(read_card(card)[0])
        elif not replace_card:
            raise InputError(
                f"{head.repository} has a {CARD_NAME} that sonoset did not write, or that was "
                "edited since. Nothing was changed. To replace it, give --replace-card; the "
                "repository's history keeps the old one."
            )
    own_card = release.uploads[f"{release.config}/{CARD_NAME}"].file
    configs = {release.config: Config(release.manifest, read_card(own_card)[0])}
    for name in head.configs():
        if name not in configs and re.fullmatch(CONFIG_PATTERN, name):
            header, _ = read_card(head.download(f"{name}/{CARD_NAME}"))
            configs[name] = Config(head.manifest(name), header)
    # load_dataset treats a config called `default` as the default, and refuses a second default.
    default = next(name for name in ("default", default, release.config) if name in configs)
    return root_card(head.repository, tag, configs, str(default))
