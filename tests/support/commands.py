"""Running the command as users do, in processes of its own."""

import os
import subprocess
import sys
from pathlib import Path

from support.needs import need_program


def command_line(*arguments, ranks=None):
    launcher = [need_program("mpiexec"), "-n", str(ranks)] if ranks else []
    return [*launcher, sys.executable, "-P", "-m", "sonoset.cli", *map(str, arguments)]


def sonoset(*arguments, ranks=None, env=None, **options):
    return subprocess.run(
        command_line(*arguments, ranks=ranks),
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
        **options,
    )


def with_fault(fault, rank, arguments):
    """On two ranks, of which one has a fault of `faulty_command.py`."""
    script = [sys.executable, "-P", Path(__file__).with_name("faulty_command.py"), fault, str(rank)]
    command = [need_program("mpiexec"), "-n", "2", *script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def bound_by_permissions(command):
    """Root writes to a read-only folder, unless it gives up the capability to."""
    if os.geteuid():
        return command
    return [need_program("setpriv"), "--bounding-set=-dac_override", *command]


def only_error(result):
    """The one message of a command that failed cleanly."""
    output = result.stdout + result.stderr
    errors = [line for line in output.splitlines() if line.startswith("Error")]
    assert result.returncode != 0, output
    assert len(errors) == 1, output
    assert "Traceback" not in output, output
    return errors[0]
