"""The entry points. Each tells the task from the dataset or the run, and only then loads torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from ..cards.dataset import open_dataset
from ..schemas.errors import InputError, import_extra
from ..schemas.progress import Progress
from ..schemas.training import Combination, load_training_recipe
from .run_folder import Run, abandon_if_unstarted, begin_run, open_run

if TYPE_CHECKING:
    from .report import Report

Address = str | Path
SILENT = Progress()


def train(
    dataset: Address,
    out: Address,
    recipe: Address | None = None,
    *,
    progress: Progress = SILENT,
    **settings: Any,
) -> Run:
    """Train on a dataset, or go on with the run in `out`. Settings override the recipe file's."""
    opened = open_dataset(dataset)
    task = "bmode" if opened.manifest.kind == "bmode" else "sound_speed"
    training = load_training_recipe(task, recipe, **settings)
    _need_extra()
    from .bmode.training import train_bmode
    from .hardware import best_device, describe_device
    from .sound_speed.training import train_sound_speed

    device = describe_device(best_device(), training.precision)
    run = begin_run(Path(out), opened, training, device)
    progress.note(f"Training on {opened.name} ({device}).")
    try:
        return (train_bmode if task == "bmode" else train_sound_speed)(run, opened, progress)
    except Exception:
        abandon_if_unstarted(run)
        raise


def evaluate(
    run: Address,
    datasets: Sequence[Address],
    out: Address | None = None,
    *,
    beside: Sequence[Address] = (),
    split: str | None = None,
    limit: int | None = None,
    snr_db: float | None = None,
    misfit: bool = True,
    add_to_card: bool = False,
    progress: Progress = SILENT,
) -> "Report":
    """Score a run, and any runs `beside` it, on each dataset. `out` is RUN/evaluation by default.

    `split`, `limit`, `snr_db` and `misfit` are for sound speed. B-mode is scored fold by fold.
    """
    from ..cards.card.results import add_results, editable_folder

    runs = [open_run(each) for each in (run, *beside)]
    opened = [open_dataset(each) for each in datasets]
    _check_counts(datasets=len(opened), limit=limit)
    if snr_db is not None and not -40 <= snr_db <= 200:
        raise InputError(f"The SNR must lie between −40 and 200 dB, and is {snr_db}.")
    for dataset in opened:
        for each in runs:
            each.check_accepts(dataset)
        if add_to_card:
            editable_folder(dataset)
    folder = Path(out) if out else runs[0].place("evaluation/predictions").parent
    _need_extra()
    if runs[0].record.recipe.task == "bmode":
        from .bmode.evaluation import evaluate_bmode

        if (split, limit, snr_db) != (None, None, None):
            raise InputError("B-mode is scored on all five folds: it takes no split, limit or SNR.")
        report = evaluate_bmode(runs, opened, folder, progress)
    else:
        from .sound_speed.evaluation import evaluate_sound_speed
        from .sound_speed.scoring import Conditions

        conditions = Conditions(split, limit, snr_db, misfit)
        report = evaluate_sound_speed(runs, opened, conditions, folder, progress)
    report.write(folder)
    if add_to_card:
        for (index, name), results in report.for_cards.items():
            add_results(opened[index], name, results)
    return report


def predict(
    run: Address,
    inputs: Sequence[Address],
    out: Address | None = None,
    *,
    combination: str = "simple_voting",
    progress: Progress = SILENT,
) -> "Report":
    """Answer files of signals (.npy, .npz) or B-mode images. `out` is RUN/answers by default."""
    opened, paths = open_run(run), [Path(each) for each in inputs]
    _check_counts(inputs=len(paths))
    if combination not in get_args(Combination):
        raise InputError(f"The combinations are {', '.join(get_args(Combination))}.")
    for path in paths:
        if not path.is_file():
            raise InputError(f"There is no file at {path}.")
    folder = Path(out) if out else opened.place("answers")
    _need_extra()
    from .bmode.prediction import predict_bmode
    from .sound_speed.prediction import predict_sound_speed

    if opened.record.recipe.task == "bmode":
        report = predict_bmode(opened, paths, combination, progress)
    else:
        report = predict_sound_speed(opened, paths, folder, progress)
    report.write(folder)
    return report


def invert(
    dataset: Address,
    out: Address,
    run: Address | None = None,
    *,
    split: str = "test",
    rows: int = 20,
    iterations: int = 30,
    progress: Progress = SILENT,
) -> "Report":
    """Full-waveform inversion of a split's first rows, from water and from a run's answers."""
    _check_counts(rows=rows, iterations=iterations)
    opened, start = open_dataset(dataset), open_run(run) if run else None
    if opened.manifest.kind == "bmode":
        raise InputError(f"{opened.name} holds B-mode images, and inversion needs signals.")
    if start:
        start.check_accepts(opened)
    _need_extra()
    from .sound_speed.batches import Rows
    from .sound_speed.inversion_scores import compare_inversions

    report = compare_inversions(Rows(opened, split, rows), start, iterations, Path(out), progress)
    report.write(Path(out))
    return report


def _check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < 1:
            raise InputError(f"Give at least 1 for {name}, not {count}.")


def _need_extra() -> None:
    for module in ("torch", "safetensors", "sklearn", "timm"):
        import_extra(module, "train")
