"""The device, its fastest safe precision, its seeds and its clock."""

import contextlib
import time
from collections.abc import Iterator

import torch

from ..generators.plan import seeded_rng


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def uses_bfloat16(device: torch.device, precision: str) -> bool:
    """Only where the hardware computes in it: emulated, it is slower than float32."""
    if precision == "float32":
        return False
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()


def autocast(device: torch.device, precision: str) -> torch.autocast:
    return torch.autocast(device.type, torch.bfloat16, enabled=uses_bfloat16(device, precision))


def describe_device(device: torch.device, precision: str) -> str:
    threads = torch.get_num_threads()
    name = f"CPU, {threads} thread{'s' * (threads > 1)}"
    if device.type == "cuda":
        name = torch.cuda.get_device_name(device)
    return f"{name}, {'bfloat16' if uses_bfloat16(device, precision) else 'float32'}"


def on_device(network: torch.nn.Module, device: torch.device) -> None:
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


@contextlib.contextmanager
def seeded_torch(seed: int, *identity: str | int) -> Iterator[None]:
    """Give torch the random stream of one thing, and the caller's own back afterwards."""
    with torch.random.fork_rng():
        torch.manual_seed(int(seeded_rng(seed, *identity).integers(2**63)))
        yield


class Stopwatch:
    """Counts the time for which this process really runs: not while stopped or kept waiting."""

    def __init__(self, seconds: float = 0.0) -> None:
        self._seconds = seconds
        self._wall, self._processor = time.monotonic(), time.process_time()

    def read(self) -> float:
        """Read it often: each interval counts as the less of its wall and its processor time."""
        wall, processor = time.monotonic(), time.process_time()
        self._seconds += min(wall - self._wall, processor - self._processor)
        self._wall, self._processor = wall, processor
        return self._seconds
