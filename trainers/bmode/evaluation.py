"""Cross-validated scores, with the two leaks told apart: the epoch's choice, and duplicates."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...cards.card.results import Results, Table
from ...cards.dataset import StoredDataset
from ...cards.predictions import Prediction, write_predictions
from ...schemas.bmode import FOLDS
from ...schemas.progress import Progress
from ..report import Report, describe_run, distinct_names, plus_minus, run_summary
from ..run_folder import Run
from ..seen import was_seen
from .epochs import RULES, picked_predictions, read_epochs, recipe_of
from .figures import epochs_figure, roc_figure
from .images import CHANNELS, Images, fold_roles
from .metrics import METHODS, METRICS, fold_metrics, method_scores
from .prediction import kept_predictions

Scores = dict[str, NDArray[Any]]
TITLES = RULES | {"kept": "the run's kept weights"}
NAMES = {"bmode": "B-mode alone", "entropy": "Entropy alone", "phase": "Phase alone"}


def evaluate_bmode(
    runs: Sequence[Run], datasets: Sequence[StoredDataset], out: Path, progress: Progress
) -> Report:
    run_names = distinct_names(run.name for run in runs)
    dataset_names = distinct_names(dataset.name for dataset in datasets)
    files = iter(distinct_names(map("-on-".join, itertools.product(run_names, dataset_names))))
    (out / "predictions").mkdir(parents=True, exist_ok=True)
    figures, for_cards = {}, {}
    for (run_name, run), (index, dataset) in itertools.product(
        zip(run_names, runs, strict=True), enumerate(datasets)
    ):
        images, name, digest = Images.of(dataset), next(files), dataset.manifest.content_digest
        entry: dict[str, Any] = {"run": run_name, "dataset": dataset_names[index]}
        if digest == run.record.dataset.content_digest:
            by_rule, entry["picked_epochs"] = _from_kept_epochs(run, images)
            entry["accuracy_by_epoch"] = _accuracy_by_epoch(run)
            figures[f"epochs-{name}"] = epochs_figure(entry["accuracy_by_epoch"])
        else:
            by_rule = {"kept": _from_kept_weights(run, images, out, progress)}
        overlap = _overlap(run, images)
        entry |= {f"images_{key}": int(rows.sum()) for key, rows in overlap.items()}
        entry["images"] = len(images.labels)
        entry["rules"] = {
            rule: {name: _summary(each, images, overlap) for name, each in scores.items()}
            for rule, scores in by_rule.items()
        }
        main = next(iter(by_rule.values()))
        figures[f"roc-{name}"] = roc_figure(main, images.labels, run.record.dataset.labels)
        predictions = _predictions(run, images, main, overlap["of_trained_groups"])
        write_predictions(out / "predictions" / f"{name}.parquet", predictions, digest)
        for_cards[index, run_name] = Results(
            content_digest=digest,
            tables=tuple(_tables(entry)),
            notes=(describe_run(run), *_notes(entry)),
            scores=entry | {"training": run_summary(run)},
        )
    results = for_cards.values()
    return Report(
        scores={"task": "bmode", "evaluations": [each.scores for each in results]},
        tables=[table for each in results for table in each.tables],
        notes=list(dict.fromkeys(note for each in results for note in each.notes)),
        figures=figures,
        for_cards=for_cards,
    )


def _from_kept_epochs(run: Run, images: Images) -> tuple[dict[str, Scores], dict[str, Any]]:
    """Both rules, the run's own first, and the mean epoch that each picked for each channel."""
    is_paper = recipe_of(run).protocol == "paper"
    by_rule, picked = {}, {}
    for rule in reversed(RULES) if is_paper else RULES:
        probabilities, epochs, accuracies = picked_predictions(run, images.values("group"), rule)
        by_rule[rule] = method_scores(probabilities, accuracies)
        picked[rule] = dict(zip(CHANNELS, (epochs.mean(1) + 1).tolist(), strict=True))
    return by_rule, picked


def _from_kept_weights(run: Run, images: Images, scratch: Path, progress: Progress) -> Scores:
    pixels = images.pixels(CHANNELS, scratch)
    return method_scores(
        *kept_predictions(run, pixels, lambda fold: np.flatnonzero(images.folds == fold), progress)
    )


def _accuracy_by_epoch(run: Run) -> dict[str, list[float]]:
    history, labels, folds = read_epochs(run)
    correct = history[:, folds, :, np.arange(len(folds))].argmax(-1) == labels[:, None, None]
    return dict(zip(CHANNELS, correct.mean(0).T.tolist(), strict=True))


def _overlap(run: Run, images: Images) -> dict[str, NDArray[np.bool_]]:
    """For each row, what the round that scores it had met."""
    marks, duplicates = images.marks(), images.values("duplicate_group")
    trained, validated, duplicated = np.zeros((3, len(marks)), bool)
    is_own = images.dataset.manifest.content_digest == run.record.dataset.content_digest
    protocol = recipe_of(run).protocol
    for fold in range(FOLDS):
        training, _, scored = fold_roles(images.folds, fold, protocol)
        trained |= scored & was_seen(run, f"train{fold}", marks)
        validated |= scored & was_seen(run, f"validation{fold}", marks)
        if not is_own:
            training = was_seen(run, f"train{fold}", [(source,) for _, source in marks])
        duplicated |= scored & np.isin(duplicates, duplicates[training])
    return {
        "of_trained_groups": trained,
        "of_groups_that_picked_the_weights": validated,
        "with_duplicate_in_training": duplicated,
    }


def _summary(scores: NDArray[Any], images: Images, overlap: dict[str, Any]) -> dict[str, Any]:
    correct, duplicated = scores.argmax(1) == images.labels, overlap["with_duplicate_in_training"]
    return fold_metrics(scores, images.labels, images.folds) | {
        f"accuracy_{name}_duplicate": float(correct[rows].mean()) if rows.any() else None
        for name, rows in (("with", duplicated), ("without", ~duplicated))
    }


def _predictions(
    run: Run, images: Images, scores: Scores, trained: NDArray[np.bool_]
) -> Iterator[Prediction]:
    names = run.record.dataset.labels
    for index, name in enumerate(images.values("id").tolist()):
        answer, mean = scores["simple_voting"][index].argmax(), scores["simple_averaging"][index]
        yield Prediction(
            name,
            label=names[answer],
            probabilities=dict(zip(names, mean, strict=True)),
            scores={
                "true_class_probability": mean[images.labels[index]],
                "trained_on_group": trained[index],
            },
        )


def _tables(entry: dict[str, Any]) -> Iterator[Table]:
    duplicated = entry["images_with_duplicate_in_training"]
    parts = {"with": duplicated, "without": entry["images"] - duplicated} if duplicated else {}
    header = (
        *("Method", "Accuracy (%)", "Recall (%)", "Precision (%)", "F1 (%)", "AUC"),
        *(f"{count:,} {part} a duplicate (%)" for part, count in parts.items()),
    )
    for rule, summaries in entry["rules"].items():
        rows = []
        for method in METHODS:
            own = summaries[method]
            shares = (own[f"accuracy_{part}_duplicate"] for part in parts)
            rows.append(
                (
                    NAMES.get(method, method.replace("_", " ").capitalize()),
                    *(plus_minus(own[metric], 2, 100) for metric in METRICS[:-1]),
                    plus_minus(own["auc"], 3),
                    *("n/a" if share is None else f"{100 * share:.2f}" for share in shares),
                )
            )
        title = f"{entry['run']} on {entry['dataset']}: {TITLES[rule]} (mean ± SD over folds)"
        yield Table(title=title, header=header, rows=tuple(rows))


def _notes(entry: dict[str, Any]) -> Iterator[str]:
    images = f"of the {entry['images']:,} images of {entry['dataset']}"
    if count := entry["images_of_trained_groups"]:
        yield f"{count:,} {images} are of groups that their networks in {entry['run']} trained on."
    if entry["images_with_duplicate_in_training"]:
        yield "The last two columns give the accuracy with and without a duplicate in training."
    if "kept" in entry["rules"] and (count := entry["images_of_groups_that_picked_the_weights"]):
        yield f"{count:,} {images} are of groups on which {entry['run']} chose its weights."
    if "scored" in entry["rules"]:
        yield "An epoch that is picked on the scored fold overstates the accuracy on new images."
