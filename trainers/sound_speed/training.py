"""Adam on the mean absolute error, keeping the weights of the best validation loss."""

import math
from collections.abc import Iterator

import torch
from pydantic import BaseModel

from ...cards.dataset import StoredDataset
from ...generators.plan import seeded_rng
from ...schemas.errors import InputError, SonosetError
from ...schemas.progress import Progress
from ...schemas.training import SoundSpeedTraining, Spent
from ..hardware import Stopwatch, autocast, best_device, on_device, seeded_torch
from ..run_folder import CHECKPOINTS, Run
from ..seen import write_seen
from ..tensors import (
    Tensors,
    adam,
    prefixed,
    read_state,
    read_tensors,
    restore_training,
    training_tensors,
    write_tensors,
)
from .batches import Batch, Rows, flipped_and_turned, with_noise
from .network import WEIGHTS_NAME, SoundSpeedNetwork

CHECKPOINT = f"{CHECKPOINTS}/network.safetensors"
CHECKPOINT_SECONDS = 30
WARM_UP_STEPS = 100
FIT_ROWS = 16_384
"""For the scales and the back-projection. The next two limits are for the features and ridge."""
FEATURE_ROWS = 2_048
RIDGE_ROWS = 256


class State(BaseModel):
    step: int = 0
    seconds: float = 0
    losses: tuple[float, int] = (0, 0)
    """Their sum and count since the last validation."""
    history: list[dict[str, float]] = []


def train_sound_speed(run: Run, dataset: StoredDataset, progress: Progress) -> Run:
    recipe = run.record.recipe
    assert isinstance(recipe, SoundSpeedTraining)
    state = read_state(run, CHECKPOINT, State)
    run.check_can_go_on(state.step)
    clock, device = Stopwatch(state.seconds), best_device()
    with seeded_torch(recipe.seed, "weights"):
        network = SoundSpeedNetwork(dataset.acquisition, recipe)
    on_device(network, device)
    train, validation = Rows(dataset, "train"), Rows(dataset, "validation")
    if len(train) < 2:
        raise InputError(f"{dataset.name} has one training row, and training needs at least two.")
    per_epoch = max(len(train) // recipe.batch_size, 1)
    optimiser = adam(network, recipe.learning_rate)
    best: Tensors = {}
    if state.step:
        restore_training(run, CHECKPOINT, network, optimiser)
        best = read_tensors(run, CHECKPOINT, "best/")
        progress.note(f"Going on from step {state.step:,}.")
    else:
        write_seen(run, {"train": train.marks(), "validation": validation.marks()})
        _fit_first_layers(network, recipe, train, validation, progress)

    def used() -> float:
        return _share_used(recipe, per_epoch, state.step, state.seconds if state.step else 0)

    shown, saved = math.floor(1000 * min(used(), 1)), clock.read()
    progress.start("Training (thousandths of the budget)", 1000, shown)
    batches = _shuffled_batches(train, recipe, per_epoch, state.step)
    while used() < 1:
        rate = _learning_rate(recipe, per_epoch, state.step, used())
        loss = _step(network, optimiser, next(batches).to(device), rate, recipe.precision)
        state.step, state.seconds = state.step + 1, clock.read()
        state.losses = (state.losses[0] + loss, state.losses[1] + 1)
        if state.step % per_epoch == 0 or used() >= 1:
            error = _validation_error(network, validation, recipe.snr_db)
            if all(error < entry["validation_mae"] for entry in state.history):
                best = {name: each.cpu().clone() for name, each in network.state_dict().items()}
            _record_epoch(state, state.step / per_epoch, error, progress)
        if used() >= 1 or state.seconds - saved >= CHECKPOINT_SECONDS:
            tensors = training_tensors(network, optimiser) | prefixed("best/", best)
            write_tensors(run, CHECKPOINT, tensors, state)
            saved = clock.read()
        reached = math.floor(1000 * min(used(), 1))
        progress.advance(reached - shown)
        shown = reached

    if state.step == run.record.spent.steps:
        return run
    if best:
        network.load_state_dict(best)
    network.fit_features(batch.to(device) for batch in train.batches(recipe.snr_db, FEATURE_ROWS))
    write_tensors(run, WEIGHTS_NAME, network.state_dict())
    spent = Spent(epochs=state.step / per_epoch, steps=state.step, seconds=clock.read())
    return run.updated(spent=spent, history=tuple(state.history))


def _fit_first_layers(
    network: SoundSpeedNetwork,
    recipe: SoundSpeedTraining,
    train: Rows,
    validation: Rows,
    progress: Progress,
) -> None:
    def batches() -> Iterator[Batch]:
        rng = seeded_rng(recipe.seed, "fit")
        for batch in train.batches(recipe.snr_db, FIT_ROWS):
            yield (flipped_and_turned(batch, rng) if recipe.symmetries else batch).to(device)

    def error() -> float:
        return _validation_error(network, validation, recipe.snr_db, RIDGE_ROWS)

    device = network.inside.device
    network.fit_scales(batches)
    if network.backprojection:
        progress.note(f"Fitting the back-projection to {min(len(train), FIT_ROWS):,} rows.")
        water = torch.from_numpy(train.dataset.water_reference()).to(torch.complex64)
        network.backprojection.fit(water.contiguous(), batches, error)
        progress.note(f"The back-projection alone has a validation MAE of {error():.2f} m/s.")


def _shuffled_batches(
    rows: Rows, recipe: SoundSpeedTraining, per_epoch: int, step: int
) -> Iterator[Batch]:
    """Each follows from the seed and its step's number, so a resumed run meets the same ones."""
    while True:
        epoch, first = divmod(step, per_epoch)
        order = seeded_rng(recipe.seed, "epoch", epoch).permutation(len(rows))
        for index in range(first, per_epoch):
            rng = seeded_rng(recipe.seed, "step", step)
            batch = rows.batch(order[index * recipe.batch_size :][: recipe.batch_size])
            batch = flipped_and_turned(batch, rng) if recipe.symmetries else batch
            yield with_noise(batch, recipe.snr_db, rng)
            step += 1


def _step(
    network: SoundSpeedNetwork,
    optimiser: torch.optim.Optimizer,
    batch: Batch,
    learning_rate: float,
    precision: str,
) -> float:
    network.train()
    with autocast(batch.maps.device, precision):
        maps, _ = network(batch.signals)
    loss = network.errors(maps, batch.maps).mean()
    if not loss.isfinite():
        raise SonosetError("Training has diverged. Start a new run with a lower learning_rate.")
    optimiser.zero_grad()
    (loss / network.speed_scale).backward()
    optimiser.param_groups[0]["lr"] = learning_rate
    optimiser.step()
    return loss.item()


def _validation_error(
    network: SoundSpeedNetwork, rows: Rows, snr_db: float | None, limit: int | None = None
) -> float:
    device = network.inside.device
    errors = [
        network.errors(network.answer(batch.signals)[0].to(device), batch.maps.to(device))
        for batch in rows.batches(snr_db, limit)
    ]
    return torch.cat(errors).mean().item()


def _record_epoch(state: State, epoch: float, error: float, progress: Progress) -> None:
    loss = state.losses[0] / state.losses[1]
    state.losses = (0, 0)
    state.history.append(
        {"epoch": epoch, "seconds": state.seconds, "train_mae": loss, "validation_mae": error}
    )
    progress.note(f"Epoch {epoch:.4g}: MAE {loss:.2f} m/s in training, {error:.2f} in validation.")


def _step_limit(recipe: SoundSpeedTraining, per_epoch: int) -> float:
    return min(recipe.steps or math.inf, (recipe.epochs or math.inf) * per_epoch)


def _share_used(recipe: SoundSpeedTraining, per_epoch: int, step: int, seconds: float) -> float:
    # In whole hundredths, so that a limit on time that is far away never touches the schedule.
    of_time = math.floor(100 * seconds / (60 * (recipe.minutes or math.inf))) / 100
    return max(step / _step_limit(recipe, per_epoch), of_time)


def _learning_rate(recipe: SoundSpeedTraining, per_epoch: int, step: int, used: float) -> float:
    if recipe.schedule == "constant":
        return recipe.learning_rate
    rising = (step + 1) / min(WARM_UP_STEPS, _step_limit(recipe, per_epoch) / 10)
    return recipe.learning_rate * min(rising, 1) * (1 - used)
