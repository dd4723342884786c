"""What a command does on several ranks: it shares its work, or keeps to one process."""

import contextlib
import functools
import os
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, ParamSpec

from ..generators.launcher import launched_rank, launched_size

if TYPE_CHECKING:
    from ..generators.world import World
    from ..schemas import Progress

Options = ParamSpec("Options")


def console_progress() -> contextlib.AbstractContextManager["Progress"]:
    """A `Progress` on standard error. Its libraries load only now, so that `--help` is quick."""
    from .console import ConsoleProgress

    return contextlib.closing(ConsoleProgress())


@contextlib.contextmanager
def launched_world() -> Iterator["World"]:
    """The `World` of a command that shares its work, with progress on the console."""
    from huggingface_hub.utils import disable_progress_bars

    from ..generators.world import World

    with console_progress() as progress, disable_progress_bars():
        yield World.launched(progress)


def one_process(
    *, refuse: str | None = None
) -> Callable[[Callable[Options, None]], Callable[Options, None]]:
    """Decorate a command, so that its work is never done twice.

    By default rank 0 runs the command, while the others sleep and then share its exit status.
    The command must not call `World.launched()`.

    Args:
        refuse: The command's name, such as "train". Several ranks are then an error, which suits
            a long or interactive command, where idle ranks would waste the allocation.
    """

    def decorate(command: Callable[Options, None]) -> Callable[Options, None]:
        @functools.wraps(command)
        def run(*arguments: Options.args, **options: Options.kwargs) -> None:
            from ..generators.world import World
            from ..schemas.errors import InputError

            if not refuse:
                return World.launched().on_root(lambda: command(*arguments, **options))
            size = launched_size(os.environ) or World.launched().size
            if size > 1 or launched_rank(os.environ):
                raise InputError(
                    f"sonoset {refuse} runs as one process, and was started on {size} ranks. Run "
                    "it without mpirun or mpi_launch.sh or, under Slurm, with srun --ntasks=1 and "
                    "--cpus-per-task for its cores."
                )
            return command(*arguments, **options)

        return run

    return decorate
