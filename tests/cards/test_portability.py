"""Reading, verifying and viewing use nothing that Windows or macOS lacks."""

import subprocess
import sys

# The libraries come first: they know the real platform, and may use what it has.
WITHOUT_POSIX = """
import builtins, os, signal, sys
import datasets, matplotlib, numba, psutil, rich.progress, scipy.ndimage, typer

POSIX_ONLY = {"resource", "fcntl", "pwd", "grp", "termios", "tty", "pty", "posix", "syslog"}
real_import = builtins.__import__

def guarded_import(name, globals=None, *arguments, **options):
    if name in POSIX_ONLY and (globals or {}).get("__name__", "").startswith("sonoset"):
        raise ModuleNotFoundError(name)
    return real_import(name, globals, *arguments, **options)

builtins.__import__ = guarded_import
for name in ("sched_getaffinity", "getuid", "geteuid", "killpg", "statvfs", "O_DIRECTORY"):
    delattr(os, name)
del signal.SIGHUP, signal.SIGKILL, psutil.RLIMIT_AS, psutil.Process.cpu_affinity
sys.modules["mpi4py"] = sys.modules["petsc4py"] = None

import typer.main
import sonoset.cards.viewing
from sonoset.cli.app import build_app

command, folder, picture = typer.main.get_command(build_app()), *sys.argv[1:]
print(len(list(sonoset.cards.open_dataset(folder).rows("test"))), "rows")
command(["verify", folder, "--sample=1"], standalone_mode=False)
command(["view", folder, "--png", picture], standalone_mode=False)
command(["compare", folder, "--png", picture], standalone_mode=False)
"""


def test_reading_verifying_and_viewing_need_no_posix(tiny_photos, tmp_path):
    command = [sys.executable, "-P", "-c", WITHOUT_POSIX, tiny_photos, tmp_path / "picture.png"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    for expected in ("4 rows", "photos verifies", "12 of 20 rows are in", "area of the hull"):
        assert expected in result.stdout
