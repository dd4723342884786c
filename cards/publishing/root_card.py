"""The repository's own card, which lists its configs and is the one that `load_dataset` reads."""

import hashlib
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ...generators.kinds import kind_named
from ...schemas.errors import InputError
from ...schemas.licences import hub_licence_field
from ...schemas.manifest import Manifest
from ..card.header import size_category
from ..card.text import EXAMPLES_FIGURE, TEMPLATES, with_header
from ..dataset.card_configs import config_globs

_SEAL = "<!-- Written by sonoset publish, which stops if this file was edited. sha256:{} -->\n"
_SEAL_PATTERN = re.compile(rb"<!-- [^\n]* sha256:([0-9a-f]{64}) -->\s*\Z")


class Config(NamedTuple):
    manifest: Manifest
    header: dict[str, Any]
    """The YAML header of the config's own card."""


def root_card(repository: str, tag: str, configs: Mapping[str, Config], default: str) -> bytes:
    configs = dict(sorted(configs.items()))
    body = TEMPLATES.get_template("root.md.j2").render(
        repository=repository,
        tag=tag,
        manifests={name: config.manifest for name, config in configs.items()},
        default=default,
        kind_named=kind_named,
        examples_figure=EXAMPLES_FIGURE,
    )
    card = with_header(_metadata(repository, configs, default), f"{body}\n").encode()
    return card + _SEAL.format(hashlib.sha256(card).hexdigest()).encode()


def is_sealed(path: Path) -> bool:
    """Whether sonoset wrote this card, and nobody has edited it since."""
    card = path.read_bytes()
    seal = _SEAL_PATTERN.search(card, max(0, len(card) - 4 * len(_SEAL)))
    return bool(seal and hashlib.sha256(card[: seal.start()]).hexdigest() == seal[1].decode())


def _metadata(repository: str, configs: Mapping[str, Config], default: str) -> dict[str, Any]:
    def union(key: str) -> list[str]:
        values = (config.header.get(key, []) for config in configs.values())
        lists = (each if isinstance(each, list) else [each] for each in values)
        return list(dict.fromkeys(str(value) for each in lists for value in each))

    rows = sum(sum(config.manifest.splits.values()) for config in configs.values())
    return {
        "pretty_name": repository.partition("/")[2],
        "license": hub_licence_field(union("license")),
        "task_categories": union("task_categories"),
        "size_categories": [size_category(rows)],
        "tags": union("tags"),
        "configs": [_entry(name, config, name == default) for name, config in configs.items()],
        "dataset_info": [
            {**config.header["dataset_info"], "config_name": name}
            for name, config in configs.items()
        ],
    }


def _entry(name: str, config: Config, is_default: bool) -> dict[str, Any]:
    globs = config_globs(config.header)
    if "default" not in globs or not isinstance(config.header.get("dataset_info"), dict):
        raise InputError(f"The card of the config {name} is not as sonoset writes it.")
    return {
        "config_name": name,
        **({"default": True} if is_default else {}),
        # load_dataset's cache key covers the card and not the files.
        "description": f"Content digest {config.manifest.content_digest}",
        "data_files": [
            {"split": split, "path": [f"{name}/{pattern}" for pattern in patterns]}
            for split, patterns in globs["default"].items()
        ],
    }
