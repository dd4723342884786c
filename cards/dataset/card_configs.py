"""A card's YAML header, which tells `load_dataset` what to read and how to shape it."""

import re
from pathlib import Path
from typing import Any

import yaml

from ...schemas.errors import InputError, unreadable_as

MAX_CARD_BYTES = 4 * 2**20

HEADER_OVERRIDES = (".huggingface.yaml", "dataset_infos.json")
"""Files beside a card that `load_dataset` reads too, and obeys."""

_CONFIG_KEYS = {"config_name", "data_files", "default", "description"}
_RELATIVE_GLOB = re.compile(r"[\w*][\w.*-]*(/[\w*][\w.*-]*)*", re.ASCII)


def read_card(path: Path) -> tuple[dict[str, Any], str]:
    """Split a card into its YAML header and its text, as `load_dataset` does."""
    from huggingface_hub.repocard import REGEX_YAML_BLOCK

    if path.stat().st_size > MAX_CARD_BYTES:
        raise InputError(f"README.md is larger than {MAX_CARD_BYTES // 2**20} MiB.")
    content = path.read_bytes()
    with unreadable_as("The header of README.md is not valid YAML in UTF-8."):
        card = content.decode("utf-8-sig")
        block = REGEX_YAML_BLOCK.match(card)
        header = yaml.safe_load(block[2]) if block else None
    # Aliases can expand a few lines into billions of values, and sonoset writes none.
    if block and any(isinstance(event, yaml.AliasEvent) for event in yaml.parse(block[2])):
        raise InputError("The header of README.md repeats values by YAML aliases.")
    return header if isinstance(header, dict) else {}, card[block.end() :] if block else card


def config_globs(header: dict[str, Any]) -> dict[str, dict[str, list[str]]]:
    """The file patterns of each config's splits. A pattern outside the dataset is an error."""
    globs: dict[str, dict[str, list[str]]] = {}
    with unreadable_as("README.md does not list its configs as sonoset writes them."):
        for config in header["configs"]:
            if config.keys() - _CONFIG_KEYS or config["config_name"] in globs:
                raise KeyError
            splits = globs[config["config_name"]] = {}
            for entry in config["data_files"]:
                paths = [entry["path"]] if isinstance(entry["path"], str) else list(entry["path"])
                if not all(_RELATIVE_GLOB.fullmatch(each) and "**" not in each for each in paths):
                    raise InputError("README.md points load_dataset at files outside the dataset.")
                splits[entry["split"]] = paths
    return globs


def default_config(header: dict[str, Any]) -> str | None:
    """The config that `load_dataset` takes when none is named."""
    names = list(config_globs(header))
    if len(names) == 1:
        return names[0]
    marked = (config["config_name"] for config in header["configs"] if config.get("default"))
    return "default" if "default" in names else next(marked, None)
