"""The entry points. Each finds the task from the dataset or the run, and only then loads torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from ..cards.card.results import add_results, editable_folder
from ..cards.dataset import StoredDataset, open_dataset
from ..schemas.errors import InputError, SonosetError, import_extra
from ..schemas.progress import Progress
from ..schemas.training import Combination, HeadTraining, SoundSpeedTraining, load_training_recipe
from .report import Report, pairings
from .run_folder import Run, abandon_if_unstarted, begin_run, open_run

Address = str | Path
SILENT = Progress()


def train(
    dataset: Address | Sequence[Address],
    out: Address,
    recipe: Address | None = None,
    *,
    progress: Progress = SILENT,
    **settings: Any,
) -> Run:
    """Train the reference model of a dataset's task, or resume the run in `out`.

    Args:
        dataset: A folder or `owner/name[:config][@tag]`. For sound speed it may be a list of
            datasets with one acquisition, which then count equally.
        out: The run's folder.
        recipe: A TOML file of training settings.
        progress: Receives reports as the training goes.
        **settings: Recipe keys, such as `epochs=5`. They override the file's.

    Returns:
        The finished run.
    """
    opened = [open_dataset(each) for each in _as_list(dataset)]
    _check_counts(datasets=len(opened))
    task = "bmode" if opened[0].manifest.kind == "bmode" else "sound_speed"
    if task == "bmode" and len(opened) > 1:
        raise InputError(
            "A B-mode run takes one dataset, whose folds keep duplicates and patients together. "
            "Give `sonoset generate bmode` several sources to make one dataset of them."
        )
    training = load_training_recipe(task, recipe, **settings)
    _need_extra()
    import torch

    from .hardware import best_device, describe_device
    from .sound_speed.network import chosen_network

    if isinstance(training, SoundSpeedTraining):
        network = chosen_network(opened[0].acquisition, training)
        if (training.network, network) == ("auto", "resnet"):
            progress.note("No back-projection suits this scanner, so the network is the resnet.")
        training = training.model_copy(update={"network": network})
    device = describe_device(best_device(), training.precision)
    run = begin_run(Path(out), opened, training, device)
    progress.note(f"Training on {' and '.join(each.name for each in opened)} ({device}).")
    try:
        return _train(run, opened, progress)
    except Exception as error:
        abandon_if_unstarted(run)
        if isinstance(error, torch.cuda.OutOfMemoryError):
            raise SonosetError(
                "The GPU is out of memory. Lower batch_size in the recipe."
            ) from error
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
) -> Report:
    """Score a run on each dataset, and write tables, figures and predictions.

    Args:
        run: The folder that `train` made.
        datasets: Folders or addresses on the Hub.
        out: The folder for the results. By default it is `evaluation` in the run's.
        beside: Other runs, for the same tables and figures.
        split: For sound speed, the split to score in place of `test` and `test_tumor`.
        limit: For sound speed, the most rows of each split.
        snr_db: For sound speed, the signal-to-noise ratio of added noise, in dB.
        misfit: For sound speed, whether to simulate each answer and compare its signals.
        add_to_card: Whether to put the results on each dataset's card.
        progress: Receives reports as the scoring goes.

    Returns:
        The report, whose `scores` holds every number as `results.json` does.
    """
    runs = [open_run(each) for each in (run, *beside)]
    opened = [open_dataset(each) for each in _as_list(datasets)]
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
            raise InputError("B-mode is scored on all its rows: it takes no split, limit or SNR.")
        report = evaluate_bmode(pairings(runs, opened), folder, progress)
    else:
        from .sound_speed.evaluation import Conditions, evaluate_sound_speed

        conditions = Conditions(split, limit, snr_db, misfit)
        report = evaluate_sound_speed(pairings(runs, opened), conditions, folder, progress)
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
) -> Report:
    """Give the sound-speed map of new signals, or the class and mask of new B-mode images.

    Args:
        run: The folder that `train` made.
        inputs: Image files, or files of complex signals `[frequency, source, receiver]`.
        out: The folder for the answers. By default it is `answers` in the run's.
        combination: How the feature-channel networks combine their three channels.
        progress: Receives reports as the inputs are answered.

    Returns:
        The report, whose `scores["answers"]` has one entry for each input.
    """
    opened, paths = open_run(run), [Path(each) for each in _as_list(inputs)]
    _check_counts(inputs=len(paths))
    if combination not in get_args(Combination):
        raise InputError(f"The combinations are {', '.join(get_args(Combination))}.")
    for path in paths:
        if not path.is_file():
            raise InputError(f"There is no file at {path}.")
    folder = Path(out) if out else opened.place("answers")
    _need_extra()
    if opened.record.recipe.task == "bmode":
        from .bmode.prediction import predict_bmode

        report = predict_bmode(opened, paths, combination, folder, progress)
    else:
        from .sound_speed.prediction import predict_sound_speed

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
) -> Report:
    """Score full-waveform inversion on a dataset's rows, from water and from a run's answers.

    Args:
        dataset: A folder or an address on the Hub.
        out: The folder for the results.
        run: A sound-speed run, which is scored on the same rows.
        split: The split whose first rows are inverted.
        rows: How many rows to invert.
        iterations: The iterations of L-BFGS for each row and start.
        progress: Receives reports as the rows are inverted.

    Returns:
        The report, with each method's errors in m/s and its time.
    """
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


def _train(run: Run, datasets: Sequence[StoredDataset], progress: Progress) -> Run:
    from .optimisation import optimise
    from .sound_speed.training import SoundSpeedLearner

    if isinstance(run.record.recipe, SoundSpeedTraining):
        return optimise(run, SoundSpeedLearner(run, datasets, progress), progress)

    from .bmode.feature_channels.training import train_feature_channels
    from .bmode.head.training import HeadLearner
    from .bmode.images import Images

    images = Images.of(datasets[0])
    if isinstance(run.record.recipe, HeadTraining):
        return optimise(run, HeadLearner(run, images, progress), progress)
    return train_feature_channels(run, images, progress)


def _as_list(given: Address | Sequence[Address]) -> Sequence[Address]:
    return [given] if isinstance(given, str | Path) else given


def _check_counts(**counts: int | None) -> None:
    for name, count in counts.items():
        if count is not None and count < 1:
            raise InputError(f"Give at least 1 for {name}, not {count}.")


def _need_extra() -> None:
    for module in ("torch", "safetensors", "sklearn", "timm"):
        import_extra(module, "train")
