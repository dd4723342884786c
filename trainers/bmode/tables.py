"""The tables and notes of one B-mode run on one dataset."""

from collections.abc import Iterator, Mapping
from typing import Any

from ...cards.card.results import Table
from ..report import plus_minus
from .scores import METRICS

RULES = {
    "held_out": "each fold scored by the head that did not train on it",
    "separate": "epoch picked on separate images",
    "scored": "epoch picked on the scored fold, as in the paper",
    "kept": "an external test",
}
METHODS = {
    "bmode": "B-mode alone",
    "entropy": "Entropy alone",
    "phase": "Phase alone",
    "head": "Frozen backbone and head",
    "constant": "Always the commonest class",
}


def tables(entry: Mapping[str, Any]) -> Iterator[Table]:
    subject = f"{entry['run']} on {entry['dataset']}"
    duplicated = entry["images_with_duplicate_in_training"]
    parts = {"with": duplicated, "without": entry["images"] - duplicated} if duplicated else {}
    header = (
        *("Method", "Accuracy (%)", "Recall (%)", "Precision (%)", "F1 (%)", "AUC"),
        *(f"{count:,} {part} a duplicate (%)" for part, count in parts.items()),
    )
    for rule, summaries in entry.get("rules", {}).items():
        folds, rows = len(entry["constant"]["fold_accuracies"]), []
        for method, own in (summaries | {"constant": entry["constant"]}).items():
            shares = (own[f"accuracy_{part}_duplicate"] for part in parts)
            rows.append(
                (
                    METHODS.get(method, method.replace("_", " ").capitalize()),
                    *(_over_folds(own[metric], folds, 1, 100) for metric in METRICS[:-1]),
                    _over_folds(own["auc"], folds, 3),
                    *("n/a" if share is None else f"{100 * share:.1f}" for share in shares),
                )
            )
        title = f"{subject}: {RULES[rule]}" + " (mean ± SD over folds)" * (folds > 1)
        yield Table(title=title, header=header, rows=tuple(rows))
    if "masks" in entry:
        masks = entry["masks"]
        yield Table(
            title=f"{subject}: Dice score of the masks, on images with a lesion",
            header=("Class", "Images", "Mean ± SD over images", "Over folds"),
            rows=tuple(
                (
                    name,
                    f"{each['images']:,}",
                    plus_minus(each["dice"], 3),
                    _over_folds(each["dice_over_folds"], len(each["fold_dice"]), 3),
                )
                for name, each in [("All", masks), *masks["by_class"].items()]
            ),
        )


def notes(entry: Mapping[str, Any]) -> Iterator[str]:
    images, rules = (
        f"of the {entry['images']:,} images of {entry['dataset']}",
        entry.get("rules", {}),
    )
    if not rules:
        yield f"{entry['run']} or {entry['dataset']} has no classes, so only masks are scored."
    if count := entry["images_of_trained_groups"]:
        yield f"{count:,} {images} are of groups that their networks in {entry['run']} trained on."
    if count := entry["images_with_duplicate_in_training"]:
        yield f"{count:,} {images} have a near-duplicate that their networks trained on."
    if "kept" in rules and (count := entry["images_of_groups_that_picked_the_weights"]):
        yield f"{count:,} {images} are of groups on which {entry['run']} chose its weights."
    if "scored" in rules:
        yield "An epoch that is picked on the scored fold overstates the accuracy on new images."


def _over_folds(summary: Mapping[str, float] | None, folds: int, *style: int) -> str:
    """A single fold has no spread."""
    text = plus_minus(summary, *style)
    return text if folds > 1 else text.partition(" ±")[0]
