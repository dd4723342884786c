"""Deepwave's scalar propagator: a Ricker pulse in time, and the traces' Fourier transform."""

import math

import deepwave
import numpy as np
import torch
from harness import Case, Solver, report

COURANT_NUMBER = 0.8
"""The fourth-order stencil is stable up to 0.87."""
STEPS_PER_GRADIENT_SAMPLE = 4
SHOTS_AT_ONCE = 2
"""Few, so that the stored fields of a gradient stay in the cache."""


def build(case: Case, duration_us: float, pml_width: int) -> tuple[Solver, Solver]:
    frequency, spacing = float(case.frequency_hz), float(case.spacing_m)
    fastest = float(case.sound_speed.max())
    step = 0.999 * COURANT_NUMBER * spacing / (fastest * math.sqrt(2))
    count = STEPS_PER_GRADIENT_SAMPLE * round(duration_us * 1e-6 / step / STEPS_PER_GRADIENT_SAMPLE)
    pulse = deepwave.wavelets.ricker(frequency, count, step, 1.1 / frequency)
    # Reading the spectrum where leapfrog steps move this frequency removes their dispersion.
    phases = 2 * math.asin(math.pi * frequency * step) * torch.arange(count)
    transform = torch.stack([phases.cos(), phases.sin()], dim=1)
    source_strength = -(spacing**2) * torch.view_as_complex(pulse @ transform)

    places = case.positions_m[:, ::-1] / spacing + (len(case.sound_speed) - 1) / 2
    places = torch.tensor(places, dtype=torch.float32)
    # Deepwave's own interpolation of receivers takes minutes to differentiate for 64 shots. So it
    # records the nodes around the elements, and one product interpolates them.
    touched = case.weights.any(axis=-1)
    nodes = torch.from_numpy(np.argwhere(touched))
    weights = torch.tensor(case.weights[touched], dtype=torch.complex64)
    batches = torch.arange(len(case.sources)).split(SHOTS_AT_ONCE)
    sources = [deepwave.Hicks(places[case.sources][shots, None]) for shots in batches]
    observed, pairs = torch.from_numpy(case.observed), torch.from_numpy(case.pairs)

    def solve(speed: torch.Tensor, batch: int) -> torch.Tensor:
        shots = len(batches[batch])
        traces = deepwave.scalar(
            speed,
            spacing,
            step,
            source_amplitudes=pulse.repeat(shots, 1, 1),
            source_locations=sources[batch],
            receiver_locations=nodes.repeat(shots, 1, 1),
            accuracy=4,
            pml_width=pml_width,
            pml_freq=frequency,
            max_vel=fastest,
            courant_number=COURANT_NUMBER,
            model_gradient_sampling_interval=STEPS_PER_GRADIENT_SAMPLE,
        ).receiver_amplitudes
        return torch.view_as_complex(traces @ transform) @ weights / source_strength

    def signals(speed: np.ndarray) -> np.ndarray:
        tensor = torch.tensor(speed, dtype=torch.float32)
        return torch.cat([solve(tensor, batch) for batch in range(len(batches))]).numpy()

    def gradient(speed: np.ndarray) -> np.ndarray:
        tensor = torch.tensor(speed, dtype=torch.float32, requires_grad=True)
        for batch, shots in enumerate(batches):
            error = (solve(tensor, batch) - observed[shots])[pairs[shots]]
            (error.abs().square().sum() / 2).backward()
        return tensor.grad.numpy()

    return signals, gradient


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    settings = [{"duration_us": each, "pml_width": 10} for each in (23, 25, 28, 30, 35, 40)]
    report("Deepwave", Case.from_arguments(), build, settings)
