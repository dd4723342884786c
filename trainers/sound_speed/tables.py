"""The evaluation's numbers, laid out for a reader. A table with no rows is left out."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ...cards.card.results import Table
from ..report import plus_minus
from .safeguards import FALSE_ABOVE_M_S

Entries = Sequence[Mapping[str, Any]]

QUESTIONS = {
    "false_answer": f"MAE above {FALSE_ABOVE_M_S:g} m/s from the rest",
    "other_kind": "another kind of data from the run's own",
    "tumour": "rows with an inserted tumour from those without",
}


def error_table(errors: Entries) -> Table:
    runs = dict.fromkeys(entry["run"] for entry in errors)
    rows: dict[tuple[str, str], list[str]] = {}
    for entry in errors:
        cells = rows.setdefault((entry["dataset"], entry["split"]), [f"{entry['rows']:,}"])
        mark = " †" if entry["rows_of_trained_groups"] or entry["rows_of_validated_groups"] else ""
        cells += [plus_minus(entry["mae_m_s"]) + mark, plus_minus(entry["constant_mae_m_s"])]
    return Table(
        title="Mean absolute error inside the ring, in m/s (mean ± SD over rows)",
        header=("Dataset", "Split", "Rows", *(cell for run in runs for cell in (run, "Constant"))),
        rows=tuple((*key, *cells) for key, cells in rows.items()),
    )


def overlap_notes(errors: Entries) -> Iterator[str]:
    for entry in errors:
        rows = f"of the {entry['rows']:,} rows of {entry['dataset']} ({entry['split']})"
        if count := entry["rows_of_trained_groups"]:
            rest = entry["mae_of_untrained_groups_m_s"]
            yield (
                f"† {count:,} {rows} are of groups that {entry['run']} trained on."
                + (f" On the others its MAE is {plus_minus(rest)} m/s." if rest else "")
            )
        if count := entry["rows_of_validated_groups"]:
            yield f"† {count:,} {rows} are of groups on which {entry['run']} chose its weights."


def tumour_table(tumours: Entries) -> Iterator[Table]:
    if tumours:
        yield Table(
            title="Tumour contrast against the tumour-free twin, in m/s (mean ± SD over tumours)",
            header=("Run", "Dataset", "Wavelengths", "Tumours", "True", "Recovered", "Share"),
            rows=tuple(
                (
                    entry["run"],
                    entry["dataset"],
                    f"{entry['diameter_wavelengths']:g}",
                    f"{entry['tumours']:,}",
                    plus_minus(entry["true_contrast_m_s"]),
                    plus_minus(entry["recovered_contrast_m_s"]),
                    _number(entry["recovered_share"], ".0%"),
                )
                for entry in tumours
            ),
        )


def safeguard_table(safeguards: Entries) -> Iterator[Table]:
    if safeguards:
        yield Table(
            title="Safeguards (AUROC; 0.5 is chance)",
            header=("Run", "Telling", "Rows", "Misfit", "Feature distance"),
            rows=tuple(
                (
                    entry["run"],
                    QUESTIONS[entry["question"]],
                    f"{entry['positives']:,} from {entry['negatives']:,}",
                    _number(entry["auroc"].get("misfit"), ".3f"),
                    _number(entry["auroc"]["feature_distance"], ".3f"),
                )
                for entry in safeguards
            ),
        )


def _number(value: float | None, style: str) -> str:
    return "n/a" if value is None else format(value, style)
