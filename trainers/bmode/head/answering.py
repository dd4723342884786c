"""The answers of trained heads: those stored for the run's own rows, and those for new images."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from ....schemas.errors import InputError
from ....schemas.progress import Progress
from ....schemas.training import HeadTraining
from ...checkpoints import Tensors, load_weights, read_tensors
from ...hardware import best_device, on_device
from ...run_folder import WEIGHTS_NAME, Run
from ..answers import Answers
from .features import extract_features, feature_shape
from .network import Heads

HELD_OUT_NAME = "held_out.safetensors"
"""`probabilities` (rows, classes) and, if the run learnt from masks, `mask_logits`."""
METHOD = "head"


def new_heads(run: Run, image_size: int) -> Heads:
    recipe = run.record.recipe
    assert isinstance(recipe, HeadTraining)
    channels = feature_shape(recipe, image_size)[-1]
    return Heads(channels, recipe.width, len(run.record.dataset.labels))


def mean_answers(heads: Heads, features: Iterable[NDArray[Any]], rounds: NDArray[Any]) -> Tensors:
    """Average each row's answers over the rounds that `rounds`, (rounds, rows), flags for it."""
    weights, done = torch.from_numpy(rounds / rounds.sum(0)).T.float(), 0
    probabilities, masks = [], []
    for batch in features:
        own, done = weights[done : done + len(batch)], done + len(batch)
        by_class, by_cell = heads.answer(torch.tensor(batch))
        probabilities.append(torch.einsum("br,brc->bc", own, by_class))
        masks.append(torch.einsum("br,bryx->byx", own, by_cell).half())
    return {"probabilities": torch.cat(probabilities), "mask_logits": torch.cat(masks)}


def held_out_answers(run: Run, rows: int) -> Answers:
    stored = read_tensors(run, HELD_OUT_NAME)
    shape, masks = (rows, len(run.record.dataset.labels)), stored.get("mask_logits")
    fits = "probabilities" in stored and stored["probabilities"].shape == shape
    if not fits or (masks is not None and (masks.ndim, len(masks)) != (3, rows)):
        raise InputError(f"{run.folder / HELD_OUT_NAME} does not fit the run.")
    return _as_answers(stored)


def head_answers(
    run: Run, pixels: NDArray[np.uint8], rounds: NDArray[np.bool_], progress: Progress
) -> Answers:
    """Answer `pixels`, (the recipe's maps, rows, size, size), with the flagged rounds."""
    recipe, heads = run.record.recipe, new_heads(run, pixels.shape[-1])
    assert isinstance(recipe, HeadTraining)
    load_weights(run, WEIGHTS_NAME, heads)
    on_device(heads, best_device())
    answers = mean_answers(heads, extract_features(recipe, pixels, progress), rounds)
    if "mask_logits" not in read_tensors(run, HELD_OUT_NAME):
        del answers["mask_logits"]
    return _as_answers(answers)


def _as_answers(tensors: Tensors) -> Answers:
    probabilities, masks = tensors["probabilities"].float().numpy(), tensors.get("mask_logits")
    methods = {METHOD: probabilities} if probabilities.size else {}
    return Answers(methods, METHOD, probabilities, None if masks is None else masks.numpy())
