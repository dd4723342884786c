"""A run's folder. It holds JSON, safetensors and plain arrays, so opening it runs no code."""

import hashlib
import os
import shutil
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from ..cards.dataset import StoredDataset
from ..generators.bmode.features import MAPS_FOLDER
from ..schemas.errors import InputError
from ..schemas.training import (
    BUDGET_KEYS,
    RUN_NAME,
    RunRecord,
    TrainedOn,
    TrainingRecipe,
    read_run_record,
)

CHECKPOINTS = "checkpoints"
WEIGHTS = "weights"
SEEN_NAME = "seen.json"
_PARTIAL = ".partial"


@dataclass(frozen=True)
class Run:
    folder: Path
    record: RunRecord

    @property
    def name(self) -> str:
        return self.folder.resolve().name

    def file(self, relative_path: str) -> Path:
        path = self.folder / relative_path
        if not path.is_file():
            raise InputError(f"{relative_path} is missing from the run {self.folder}.")
        if not path.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"{relative_path} leads outside the run {self.folder}.")
        return path

    def place(self, relative_path: str) -> Path:
        """Where to write. A stranger's run may hold links, which must not lead out of it."""
        path = self.folder / relative_path
        if not path.resolve().is_relative_to(self.folder.resolve()):
            raise InputError(f"{relative_path} leads outside the run {self.folder}.")
        return path

    def write(self, relative_path: str, content: bytes) -> None:
        write_whole(self.place(relative_path), content)

    def updated(self, **changes: Any) -> "Run":
        record = self.record.model_copy(update=changes)
        self.write(RUN_NAME, (record.model_dump_json(indent=1) + "\n").encode())
        return Run(self.folder, record)

    def check_can_go_on(self, checkpointed_steps: int) -> None:
        if checkpointed_steps < self.record.spent.steps:
            raise InputError(f"{self.folder} has weights, but not the {CHECKPOINTS} to go on from.")

    def check_accepts(self, dataset: StoredDataset) -> None:
        """Refuse data that means something else than the data that the run learnt from."""
        own, other = self.record.dataset, trained_on(dataset)
        if (own.acquisition is None) != (other.acquisition is None):
            difference = f"it holds {other.kind} data, and the run learnt from {own.kind} data"
        elif own.acquisition and other.acquisition and own.acquisition != other.acquisition:
            changed = _differences(other.acquisition.model_dump(), own.acquisition.model_dump())
            difference = f"its acquisition has {changed}"
        elif own.labels != other.labels:
            difference = f"its classes are {list(other.labels)}, not {list(own.labels)}"
        elif own.maps_digest != other.maps_digest:
            difference = (
                "its feature maps have other settings, magnitudes or scales "
                "(`sonoset predict` makes the run's own maps of any image)"
            )
        else:
            return
        raise InputError(f"The run {self.name} cannot take {dataset.name}: {difference}.")


def open_run(folder: Path | str) -> Run:
    """A run that has weights."""
    folder = Path(folder)
    if not (folder / RUN_NAME).is_file():
        raise InputError(f"{folder} is not a sonoset run: it has no {RUN_NAME}.")
    run = Run(folder, read_run_record(folder / RUN_NAME))
    if not run.record.spent.steps:
        raise InputError(f"{folder} is unfinished. Run the same `sonoset train` to finish it.")
    return run


def begin_run(folder: Path, dataset: StoredDataset, recipe: TrainingRecipe, device: str) -> Run:
    """Start a run, or take up the one in `folder`, of which only the budget may change."""
    identity = trained_on(dataset)
    if not (folder / RUN_NAME).is_file():
        if folder.is_file() or any(not path.name.startswith(".") for path in folder.glob("*")):
            raise InputError(f"{folder} is neither empty nor a run. Choose another --out.")
        versions = {name: metadata.version(name) for name in ("sonoset", "torch", "timm")}
        record = RunRecord(recipe=recipe, dataset=identity, versions=versions, device=device)
        return Run(folder, record).updated()
    record = read_run_record(folder / RUN_NAME)
    if record.dataset.content_digest != identity.content_digest:
        raise InputError(f"{folder} holds a run on other rows than these. Choose another --out.")
    given, stored = (each.model_dump(exclude=set(BUDGET_KEYS)) for each in (recipe, record.recipe))
    if given != stored:
        raise InputError(
            f"{folder} holds a run with another recipe: this one has {_differences(given, stored)}."
            " Only the budget can change; otherwise choose another --out."
        )
    run = Run(folder, record.model_copy(update={"recipe": recipe, "device": device}))
    for leftover in run.place(CHECKPOINTS).glob(f".*{_PARTIAL}"):
        leftover.unlink()
    return run


def abandon_if_unstarted(run: Run) -> None:
    """Let a corrected command have the folder, if no training is lost by that."""
    if not run.record.spent.steps and not any(run.place(CHECKPOINTS).glob("*")):
        for path in run.folder.iterdir():
            if path.name in (RUN_NAME, SEEN_NAME):
                path.unlink()
            elif path.name in (CHECKPOINTS, MAPS_FOLDER, WEIGHTS):
                shutil.rmtree(path)


def trained_on(dataset: StoredDataset) -> TrainedOn:
    manifest = dataset.manifest
    fields: dict[str, Any]
    if manifest.kind == "bmode":
        listing = "".join(each.sha256 for each in manifest.files if is_map_file(each.path))
        fields = {
            "labels": next(each.labels for each in manifest.columns if each.name == "label"),
            "maps_digest": hashlib.sha256(listing.encode()).hexdigest(),
        }
    else:
        fields = {"acquisition": dataset.acquisition}
    return TrainedOn(
        name=dataset.name, kind=manifest.kind, content_digest=manifest.content_digest, **fields
    )


def is_map_file(path: str) -> bool:
    return path.startswith(f"{MAPS_FOLDER}/")


def write_whole(path: Path, content: bytes) -> None:
    """The file appears whole or not at all, whenever the process is killed."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}{_PARTIAL}")
    try:
        partial.unlink(missing_ok=True)
        with partial.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _differences(given: dict[str, Any], stored: dict[str, Any]) -> str:
    return "; ".join(
        f"{key} = {value}, not {stored.get(key)}"
        for key, value in given.items()
        if value != stored.get(key)
    )
