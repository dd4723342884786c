"""Every run on every dataset: errors, the contrast of tumours, and the safeguards."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import roc_auc_score

from ...cards.dataset import StoredDataset
from ...cards.predictions import Prediction
from ...schemas.progress import Progress
from ...schemas.recipe import TUMOR_SPLIT
from ...solvers import relative_misfit
from ..report import Pairing, Report, describe_run, run_summary, save_predictions, spread
from ..seen import was_seen
from .batches import Rows
from .figures import maps_picture, rows_to_show
from .network import SoundSpeedNetwork, load_network
from .scores import (
    FALSE_ABOVE_M_S,
    REFERENCE_NOTE,
    Method,
    RowScores,
    map_scores,
    reference_methods,
    reference_summaries,
    summary,
    tumor_contrasts,
)
from .tables import Entry, error_table, overlap_notes, safeguard_tables, tumor_tables


class Conditions(NamedTuple):
    split: str | None = None
    """By default `test`, and `test_tumor` where there is one."""
    limit: int | None = None
    snr_db: float | None = None
    misfit: bool = True


@dataclass
class Scored:
    """One run's answers for one split. `predictions` fills in the scores as it goes."""

    pairing: Pairing
    rows: Rows
    scores: list[RowScores] = field(default_factory=list)
    shown: dict[int, NDArray[Any]] = field(default_factory=dict)
    """The answers for the rows that the figures show, by index."""

    def __getitem__(self, name: str) -> NDArray[np.float64]:
        return np.array([row[name] for row in self.scores], float)

    def predictions(
        self, network: SoundSpeedNetwork, conditions: Conditions, progress: Progress
    ) -> Iterator[Prediction]:
        ids, marks, acquisition = self.rows.values("id"), self.rows.marks(), network.acquisition
        seen = {use: was_seen(self.pairing.run, use, marks) for use in ("train", "validation")}
        to_show = rows_to_show(self.rows)
        for batch in self.rows.batches(conditions.snr_db):
            arrays = (each.numpy() for each in (*network.answer(batch.signals), *batch))
            for answer, distance, signals, true in zip(*arrays, strict=True):
                index = len(self.scores)
                scores = {
                    **map_scores(answer, true, acquisition),
                    "feature_distance": distance,
                    "trained_on_group": seen["train"][index],
                    "validated_on_group": seen["validation"][index],
                }
                if conditions.misfit:
                    scores["misfit"] = relative_misfit(answer, signals, acquisition)
                if index in to_show:
                    self.shown[index] = answer
                self.scores.append(scores)
                yield Prediction(ids[index], sound_speed=answer, scores=scores)
                progress.advance()

    def entry(self) -> Entry:
        trained = self["trained_on_group"] > 0
        return summary(self.scores, self.rows) | {
            "run": self.pairing.run_name,
            "dataset": self.pairing.dataset_name,
            "content_digest": self.rows.dataset.manifest.content_digest,
            "rows_of_trained_groups": int(trained.sum()),
            "rows_of_validated_groups": int((self["validated_on_group"] > 0)[~trained].sum()),
            "mae_of_untrained_groups_m_s": spread(self["mae"][~trained]),
        }


def evaluate_sound_speed(
    pairings: Sequence[Pairing], conditions: Conditions, out: Path, progress: Progress
) -> Report:
    datasets = {each.dataset_name: each.dataset for each in pairings}
    splits = {name: _splits(dataset, conditions) for name, dataset in datasets.items()}
    scored: list[Scored] = []
    tumors: list[Entry] = []
    for pairing in pairings:
        new, entries = _score(pairing, splits[pairing.dataset_name], conditions, out, progress)
        scored, tumors = scored + new, tumors + entries
    errors, references = [each.entry() for each in scored], []
    for name, own in splits.items():
        for rows in own:
            summaries = reference_summaries(rows).items()
            references += [each | {"reference": key, "dataset": name} for key, each in summaries]
        for key, method in reference_methods(own[-1]).items():
            tumors += _tumor_entries(method, own[-1], None, reference=key, dataset=name)

    notes = [REFERENCE_NOTE]
    if conditions.snr_db is not None:
        notes.append(f"Noise was added to the signals, at an SNR of {conditions.snr_db:g} dB.")
    for_cards = {}
    for pairing in pairings:
        own_errors, own_references, own_tumors = (
            _entries_of(pairing, entries) for entries in (errors, references, tumors)
        )
        for_cards[pairing.dataset_index, pairing.run_name] = pairing.results(
            (error_table(own_errors + own_references), *tumor_tables(own_tumors)),
            (*notes, *overlap_notes(own_errors)),
            errors=own_errors,
            references=own_references,
            tumors=own_tumors,
        )
    runs = {each.run_name: each.run for each in pairings}
    safeguards = [
        entry
        for name in runs
        for entry in _safeguard_entries([each for each in scored if each.pairing.run_name == name])
    ]
    return Report(
        scores={
            "task": "sound_speed",
            "runs": {name: run_summary(run) for name, run in runs.items()},
            "conditions": conditions._asdict(),
            "errors": errors,
            "references": references,
            "tumors": tumors,
            "safeguards": safeguards,
        },
        tables=[
            error_table(errors + references),
            *tumor_tables(tumors),
            *safeguard_tables(safeguards),
        ],
        notes=[*map(describe_run, runs.values()), *notes, *overlap_notes(errors)],
        figures=_figures(scored),
        for_cards=for_cards,
    )


def _splits(dataset: StoredDataset, conditions: Conditions) -> list[Rows]:
    names = [conditions.split or "test"]
    if not conditions.split and TUMOR_SPLIT in dataset.manifest.splits:
        names.append(TUMOR_SPLIT)
    return [Rows(dataset, name, conditions.limit) for name in names]


def _score(
    pairing: Pairing, splits: Sequence[Rows], conditions: Conditions, out: Path, progress: Progress
) -> tuple[list[Scored], list[Entry]]:
    """Write one run's predictions for one dataset. Returns their scores, and the tumours'."""
    network, scored = load_network(pairing.run), [Scored(pairing, rows) for rows in splits]
    progress.start(f"{pairing.run_name} on {pairing.dataset_name}", sum(map(len, splits)))
    predictions = (
        row for each in scored for row in each.predictions(network, conditions, progress)
    )
    save_predictions(out, pairing.file_name, predictions, pairing.dataset)
    return scored, _tumor_entries(
        lambda batch: network.answer(batch.signals)[0].numpy(),
        splits[-1],
        conditions.snr_db,
        run=pairing.run_name,
        dataset=pairing.dataset_name,
    )


def _entries_of(pairing: Pairing, entries: Sequence[Entry]) -> list[Entry]:
    """The entries of this run, and of the references, on this dataset."""
    wanted = ((pairing.run_name, pairing.dataset_name), (None, pairing.dataset_name))
    return [each for each in entries if (each.get("run"), each["dataset"]) in wanted]


def _tumor_entries(method: Method, rows: Rows, snr_db: float | None, **names: str) -> list[Entry]:
    if rows.split != TUMOR_SPLIT:
        return []
    contrasts = tumor_contrasts(method, rows, Rows(rows.dataset, "test"), snr_db)
    return [
        {
            **names,
            "diameter_wavelengths": diameter,
            "tumors": len(true),
            "true_contrast_m_s": spread(true),
            "recovered_contrast_m_s": spread(recovered),
            "recovered_share": float(recovered.sum() / true.sum()) if true.sum() else None,
        }
        for diameter, pairs in contrasts.items()
        for true, recovered in [pairs.T]
    ]


def _safeguard_entries(scored: Sequence[Scored]) -> list[Entry]:
    """How well each safeguard finds three classes of rows, among all that one run answered."""
    pairing = scored[0].pairing
    own_kinds = {each.kind for each in pairing.run.record.datasets}
    # For each positive class: the splits that take part, and which of their rows are positive.
    classes = defaultdict(list)
    for each in scored:
        rows = each.rows
        if rows.split != TUMOR_SPLIT:
            is_foreign = rows.dataset.manifest.kind not in own_kinds
            classes["false_answer"].append((each, each["mae"] > FALSE_ABOVE_M_S))
            classes["other_kind"].append((each, np.full(len(rows), is_foreign)))
        if rows.has("has_tumor"):
            classes["tumor"].append((each, np.array(rows.values("has_tumor"))))
    entries = []
    for name, parts in classes.items():
        positive = np.concatenate([labels for _, labels in parts])
        if positive.any() and not positive.all():
            entries.append(
                {
                    "run": pairing.run_name,
                    "positive_class": name,
                    "positives": int(positive.sum()),
                    "negatives": int((~positive).sum()),
                    "auroc": {
                        key: roc_auc_score(
                            positive, np.concatenate([each[key] for each, _ in parts])
                        )
                        for key in ("misfit", "feature_distance")
                        if key in scored[0].scores[0]
                    },
                }
            )
    return entries


def _figures(scored: Sequence[Scored]) -> dict[str, bytes]:
    pictures: dict[str, dict[str, dict[str, NDArray[Any]]]] = defaultdict(dict)
    for each in scored:
        rows, has_tumors = each.rows, each.rows.split == TUMOR_SPLIT
        for index, answer in each.shown.items():
            caption = f"{each.pairing.dataset_name}\n{rows.values('id')[index]}"
            if has_tumors:
                caption += f", {rows.values('tumor_diameter_wavelengths')[index]:g} λ"
            columns = pictures["tumors" if has_tumors else "reconstructions"]
            true = rows.arrays("sound_speed", [index])[0]
            columns.setdefault(caption, {"": true})[each.pairing.run_name] = answer
    acquisition = scored[0].rows.dataset.acquisition
    return {name: maps_picture(columns, acquisition) for name, columns in pictures.items()}
