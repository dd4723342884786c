"""Every run on every dataset: the paper's Table 2, its Figures 5 and 6, and its safeguards."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...cards.card.results import Results
from ...cards.dataset import StoredDataset
from ...cards.predictions import write_predictions
from ...schemas.progress import Progress
from ...schemas.recipe import TUMOR_SPLIT
from ..report import Report, describe_run, distinct_names, run_summary, spread
from ..run_folder import Run
from .batches import Rows
from .figures import reconstruction_figure, rows_to_show
from .network import load_network
from .safeguards import FALSE_ABOVE_M_S, auroc
from .scoring import Conditions, Scored, tumour_contrasts
from .tables import error_table, overlap_notes, safeguard_table, tumour_table

Entry = dict[str, Any]


def evaluate_sound_speed(
    runs: Sequence[Run],
    datasets: Sequence[StoredDataset],
    conditions: Conditions,
    out: Path,
    progress: Progress,
) -> Report:
    run_names = distinct_names(run.name for run in runs)
    dataset_names = distinct_names(dataset.name for dataset in datasets)
    splits = [_splits(dataset, conditions) for dataset in datasets]
    (out / "predictions").mkdir(parents=True, exist_ok=True)
    scored: list[Scored] = []
    tumours: list[Entry] = []
    files = iter(distinct_names(map("-on-".join, itertools.product(run_names, dataset_names))))
    for run_name, run in zip(run_names, runs, strict=True):
        network = load_network(run)
        for name, dataset, own in zip(dataset_names, datasets, splits, strict=True):
            progress.start(f"{run_name} on {name}", sum(map(len, own)))
            new = [Scored(run_name, name, run, rows) for rows in own]
            predictions = itertools.chain.from_iterable(
                each.predictions(network, conditions, set(rows_to_show(each.rows)), progress)
                for each in new
            )
            path = out / "predictions" / f"{next(files)}.parquet"
            write_predictions(path, predictions, dataset.manifest.content_digest)
            scored += new
            if own[-1].split == TUMOR_SPLIT:
                twins = Rows(dataset, "test")
                contrasts = tumour_contrasts(network, own[-1], twins, conditions.snr_db)
                tumours += [_tumour_entry(run_name, name, *each) for each in contrasts.items()]

    errors = [_error_entry(each) for each in scored]
    safeguards = [
        entry
        for name in run_names
        for entry in _safeguard_entries([each for each in scored if each.run_name == name])
    ]
    notes = _condition_notes(conditions)
    for_cards = {}
    for (index, name), (run_name, run) in itertools.product(
        enumerate(dataset_names), zip(run_names, runs, strict=True)
    ):
        own_errors, own_tumours = (
            [each for each in entries if (each["run"], each["dataset"]) == (run_name, name)]
            for entries in (errors, tumours)
        )
        for_cards[index, run_name] = Results(
            content_digest=datasets[index].manifest.content_digest,
            tables=(error_table(own_errors), *tumour_table(own_tumours)),
            notes=(describe_run(run), *notes, *overlap_notes(own_errors)),
            scores={"run": run_summary(run), "errors": own_errors, "tumours": own_tumours},
        )
    figures = {
        name: reconstruction_figure(chosen)
        for name, of_tumours in (("reconstructions", False), ("tumours", True))
        if (chosen := [each for each in scored if (each.rows.split == TUMOR_SPLIT) == of_tumours])
    }
    return Report(
        scores={
            "task": "sound_speed",
            "runs": dict(zip(run_names, map(run_summary, runs), strict=True)),
            "conditions": conditions._asdict(),
            "errors": errors,
            "tumours": tumours,
            "safeguards": safeguards,
        },
        tables=[error_table(errors), *tumour_table(tumours), *safeguard_table(safeguards)],
        notes=[*map(describe_run, runs), *notes, *overlap_notes(errors)],
        figures=figures,
        for_cards=for_cards,
    )


def _splits(dataset: StoredDataset, conditions: Conditions) -> list[Rows]:
    names = [conditions.split or "test"]
    if not conditions.split and TUMOR_SPLIT in dataset.manifest.splits:
        names.append(TUMOR_SPLIT)
    return [Rows(dataset, name, conditions.limit) for name in names]


def _error_entry(scored: Scored) -> Entry:
    trained = scored["trained_on_group"] > 0
    return {
        "run": scored.run_name,
        "dataset": scored.dataset_name,
        "content_digest": scored.rows.dataset.manifest.content_digest,
        "split": scored.rows.split,
        "rows": len(scored.rows),
        "mae_m_s": spread(scored["mae"]),
        "constant_mae_m_s": spread(scored["constant_mae"]),
        "rows_of_trained_groups": int(trained.sum()),
        "rows_of_validated_groups": int((scored["validated_on_group"] > 0)[~trained].sum()),
        "mae_of_untrained_groups_m_s": spread(scored["mae"][~trained]),
    }


def _tumour_entry(run: str, dataset: str, diameter: float, contrasts: np.ndarray) -> Entry:
    true, recovered = contrasts.T
    return {
        "run": run,
        "dataset": dataset,
        "diameter_wavelengths": diameter,
        "tumours": len(true),
        "true_contrast_m_s": spread(true),
        "recovered_contrast_m_s": spread(recovered),
        "recovered_share": float(recovered.sum() / true.sum()) if true.sum() else None,
    }


def _safeguard_entries(scored: Sequence[Scored]) -> list[Entry]:
    """Three questions to each score, over all rows that one run answered."""

    def pooled(name: str) -> np.ndarray:
        return np.concatenate([each[name] for each in scored])

    counts = [len(each.rows) for each in scored]
    own_kind = scored[0].run.record.dataset.kind
    foreign = np.repeat([each.rows.dataset.manifest.kind != own_kind for each in scored], counts)
    tumour = np.repeat([each.rows.split == TUMOR_SPLIT for each in scored], counts)
    with_tumours = {each.dataset_name for each in scored if each.rows.split == TUMOR_SPLIT}
    breasts = np.repeat([each.dataset_name in with_tumours for each in scored], counts)
    questions = {
        "false_answer": (pooled("mae") > FALSE_ABOVE_M_S, ~tumour),
        "other_kind": (foreign, ~tumour),
        "tumour": (tumour, breasts),
    }
    return [
        {
            "run": scored[0].run_name,
            "question": question,
            "positives": int(positive[among].sum()),
            "negatives": int((~positive[among]).sum()),
            "auroc": {
                name: auroc(positive[among], pooled(name)[among])
                for name in ("misfit", "feature_distance")
                if name in scored[0].scores
            },
        }
        for question, (positive, among) in questions.items()
        if len(set(positive[among])) == 2
    ]


def _condition_notes(conditions: Conditions) -> list[str]:
    notes = ["The constant answer is the median speed of the run's training maps."]
    if conditions.snr_db is not None:
        notes.append(f"Noise was added to the signals, at an SNR of {conditions.snr_db:g} dB.")
    return notes
