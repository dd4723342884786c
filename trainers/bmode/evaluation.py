"""Scores of B-mode runs: cross-validated on their own dataset, or on an external one."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...cards.predictions import Prediction
from ...schemas.bmode import FOLDS
from ...schemas.errors import InputError
from ...schemas.progress import Progress
from ...schemas.training import HeadTraining
from ..report import Pairing, Report, save_predictions
from ..run_folder import Run
from ..seen import was_seen
from .answers import Answers
from .feature_channels.answering import answers_by_rule
from .feature_channels.epochs import accuracy_by_epoch
from .figures import epochs_figure, roc_figure
from .head.answering import held_out_answers
from .images import Images
from .prediction import new_answers
from .scores import class_scores, dice_scores, mask_summary
from .tables import notes, tables

Flags = NDArray[np.bool_]


def evaluate_bmode(pairings: Sequence[Pairing], out: Path, progress: Progress) -> Report:
    figures, for_cards = {}, {}
    for pairing in pairings:
        run, images, name = pairing.run, Images.of(pairing.dataset), pairing.file_name
        is_own = images.dataset.manifest.content_digest == run.record.dataset.content_digest
        rounds, overlap = _scoring_rounds(run, images, is_own)
        entry: dict[str, Any] = {"run": pairing.run_name, "dataset": pairing.dataset_name}
        entry["images"] = len(images.folds)
        entry |= {f"images_{key}": int(rows.sum()) for key, rows in overlap.items()}
        if not is_own:
            by_rule = {"kept": _external_answers(run, images, rounds, out, progress)}
        elif isinstance(run.record.recipe, HeadTraining):
            by_rule = {"held_out": held_out_answers(run, len(images.folds))}
        else:
            by_rule = answers_by_rule(run, images.values("group"))
            entry["accuracy_by_epoch"] = accuracy_by_epoch(run)
            figures[f"epochs-{name}"] = epochs_figure(entry["accuracy_by_epoch"])
        answers, labels = next(iter(by_rule.values())), run.record.dataset.labels

        row_scores: dict[str, NDArray[Any]] = {"trained_on_group": overlap["of_trained_groups"]}
        if labels and images.classes:
            entry |= _class_entries(by_rule, images, overlap["with_duplicate_in_training"])
            figures[f"roc-{name}"] = roc_figure(answers.methods, images.labels, labels)
            true = answers.probabilities[np.arange(len(images.labels)), images.labels]
            row_scores["true_class_probability"] = true
        if answers.mask_logits is not None and images.values("mask_count").any():
            row_scores["dice"] = dice_scores(answers, images, out)
            entry["masks"] = mask_summary(row_scores["dice"], images)
        if not entry.keys() & {"rules", "masks"}:
            raise InputError(
                f"{run.name} cannot be scored on {images.dataset.name}: one has only classes, and "
                "the other only masks. `sonoset predict` answers images without scoring them."
            )
        save_predictions(out, name, _predictions(run, images, answers, row_scores), images.dataset)
        for_cards[pairing.dataset_index, pairing.run_name] = pairing.results(
            tables(entry), notes(entry), **entry
        )
    results = for_cards.values()
    return Report(
        scores={"task": "bmode", "evaluations": [each.scores for each in results]},
        tables=[table for each in results for table in each.tables],
        notes=list(dict.fromkeys(note for each in results for note in each.notes)),
        figures=figures,
        for_cards=for_cards,
    )


def _scoring_rounds(run: Run, images: Images, is_own: bool) -> tuple[Flags, dict[str, Flags]]:
    """Which rounds score each row, (rounds, rows), and how those had used the row's group.

    On the run's own dataset that is the row's fold. Elsewhere it is every round that knows least
    of the row, which for a new image is all five.
    """
    marks, duplicates = images.marks(), images.values("duplicate_group")

    def seen(use: str, names: Any) -> Flags:
        return np.array([was_seen(run, f"{use}{fold}", names) for fold in range(FOLDS)])

    trained, validated = seen("train", marks), seen("validation", marks)
    knowledge = 2 * trained + validated
    rounds = images.folds == np.arange(FOLDS)[:, None] if is_own else knowledge == knowledge.min(0)
    in_training = seen("train", [(source,) for _, source in marks])
    duplicated = np.array([np.isin(duplicates, duplicates[rows]) for rows in in_training])
    if not is_own and "duplicate_in_reference" in images.table.column_names:
        # Which fold holds the duplicate is known only where the run knows the image by name.
        duplicated |= images.values("duplicate_in_reference") & ~trained.any(0)
    uses = {
        "of_trained_groups": trained,
        "of_groups_that_picked_the_weights": validated,
        "with_duplicate_in_training": duplicated,
    }
    return rounds, {name: (flags & rounds).any(0) for name, flags in uses.items()}


def _external_answers(
    run: Run, images: Images, rounds: Flags, out: Path, progress: Progress
) -> Answers:
    if not images.classes and not isinstance(run.record.recipe, HeadTraining):
        raise InputError(
            f"{images.dataset.name} has masks and no classes, and {run.name} predicts classes "
            "alone. The default model predicts masks too."
        )
    return new_answers(run, lambda names: images.pixels(names, out), rounds, progress)


def _class_entries(
    by_rule: dict[str, Answers], images: Images, duplicated: Flags
) -> dict[str, Any]:
    def scored(scores: NDArray[Any]) -> dict[str, Any]:
        return class_scores(scores, images.labels, images.folds, duplicated)

    shares = np.bincount(images.labels, minlength=len(images.classes)) / len(images.labels)
    return {
        "rules": {
            rule: {method: scored(each) for method, each in answers.methods.items()}
            for rule, answers in by_rule.items()
        },
        "constant": scored(np.tile(shares, (len(images.labels), 1))),
    }


def _predictions(
    run: Run, images: Images, answers: Answers, scores: dict[str, NDArray[Any]]
) -> Iterator[Prediction]:
    labels = run.record.dataset.labels
    for row, name in enumerate(images.values("id").tolist()):
        yield Prediction(
            name,
            label=labels[answers.label(row)] if labels else None,
            probabilities=dict(zip(labels, answers.probabilities[row], strict=True)),
            mask=answers.mask(row, images.size),
            scores={key: values[row] for key, values in scores.items()},
        )
