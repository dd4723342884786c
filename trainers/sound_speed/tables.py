"""The tables of a sound-speed evaluation. A table with no rows is left out."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...cards.card.results import Table
from ..report import plus_minus
from .scores import FALSE_ABOVE_M_S, REFERENCES

Entry = dict[str, Any]

SCORE_HEADER = ("MAE (m/s)", "MAE in tissue", "SSIM", "PSNR (dB)")
POSITIVE_CLASSES = {
    "false_answer": f"MAE above {FALSE_ABOVE_M_S:g} m/s",
    "other_kind": "A kind of data that the run did not train on",
    "tumor": "A breast with a tumour, inserted or its own",
}


def score_cells(entry: Entry) -> tuple[str, ...]:
    is_seen = entry.get("rows_of_trained_groups") or entry.get("rows_of_validated_groups")
    return (
        plus_minus(entry["mae_m_s"]) + (" †" if is_seen else ""),
        plus_minus(entry["tissue_mae_m_s"]),
        plus_minus(entry["ssim"], 2),
        plus_minus(entry["psnr_db"]),
    )


def error_table(entries: Sequence[Entry]) -> Table:
    has_people = any(entry["mae_by_person_m_s"] for entry in entries)
    return Table(
        title="Errors of the sound speed (mean ± SD over rows)",
        header=("Dataset", "Split", "Rows", "Method", *SCORE_HEADER)
        + ("MAE over people",) * has_people,
        rows=tuple(
            (entry["dataset"], entry["split"], f"{entry['rows']:,}", _method(entry))
            + score_cells(entry)
            + (_over_people(entry),) * has_people
            for entry in _grouped(entries, "dataset", "split")
        ),
    )


def overlap_notes(errors: Sequence[Entry]) -> Iterator[str]:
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


def tumor_tables(tumors: Sequence[Entry]) -> Iterator[Table]:
    if tumors:
        yield Table(
            title="Tumour contrast against the tumour-free twin, in m/s (mean ± SD over tumours)",
            header=("Dataset", "Wavelengths", "Tumours", "True", "Method", "Recovered", "Share"),
            rows=tuple(
                (
                    entry["dataset"],
                    f"{entry['diameter_wavelengths']:g}",
                    f"{entry['tumors']:,}",
                    plus_minus(entry["true_contrast_m_s"]),
                    _method(entry),
                    plus_minus(entry["recovered_contrast_m_s"]),
                    _number(entry["recovered_share"], ".0%"),
                )
                for entry in _grouped(tumors, "dataset", "diameter_wavelengths")
            ),
        )


def safeguard_tables(safeguards: Sequence[Entry]) -> Iterator[Table]:
    if safeguards:
        yield Table(
            title="Safeguards (AUROC; 0.5 is chance)",
            header=(
                "Run",
                "Positive class",
                "Positives",
                "Negatives",
                "Misfit",
                "Feature distance",
            ),
            rows=tuple(
                (
                    entry["run"],
                    POSITIVE_CLASSES[entry["positive_class"]],
                    f"{entry['positives']:,}",
                    f"{entry['negatives']:,}",
                    _number(entry["auroc"].get("misfit"), ".3f"),
                    _number(entry["auroc"]["feature_distance"], ".3f"),
                )
                for entry in safeguards
            ),
        )


def _grouped(entries: Sequence[Entry], *keys: str) -> list[Entry]:
    """Bring together the entries that agree in these keys, and otherwise keep their order."""
    values = [[entry[key] for key in keys] for entry in entries]
    return sorted(entries, key=lambda entry: values.index([entry[key] for key in keys]))


def _method(entry: Entry) -> str:
    return entry["run"] if "run" in entry else REFERENCES[entry["reference"]]


def _over_people(entry: Entry) -> str:
    count, summary = len(entry["mae_by_person_m_s"]), entry["mae_over_people_m_s"]
    if count == 1:
        return f"{summary['mean']:.1f} (one person)"
    return f"{plus_minus(summary)} ({count:,} people)" if count else "n/a"


def _number(value: float | None, style: str) -> str:
    return "n/a" if value is None else format(value, style)
