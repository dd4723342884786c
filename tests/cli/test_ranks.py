"""Commands that are started on several ranks, by the right launcher or by a wrong one."""

import inspect
import os
import subprocess
import sys
from pathlib import Path

import pytest

from sonoset.cli import launch
from sonoset.cli.app import build_app
from sonoset.generators.mpi_library import MpiLibrary
from support.commands import command_line, only_error, sonoset
from support.launchers import ONE_MACHINE, open_mpi_environment
from support.needs import need_program

LAUNCH = Path(__file__).parents[2] / "mpi_launch.sh"
SHARING_CALLS = ("launched_world(", "run_job(")


def run(*command, env):
    environment = os.environ | {"SONOSET_PYTHON": sys.executable} | env
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def commands(app):
    yield from (command.callback for command in app.registered_commands)
    for group in app.registered_groups:
        yield from commands(group.typer_instance)


def test_every_command_shares_its_work_or_keeps_to_one_process():
    for command in commands(build_app()):
        shares = any(call in inspect.getsource(command) for call in SHARING_CALLS)
        assert shares != hasattr(command, "__wrapped__"), command.__name__


def test_training_refuses_several_ranks(tiny_photos, tmp_path):
    result = sonoset("train", tiny_photos, "--out", tmp_path / "run", ranks=2)
    assert "2 ranks" in only_error(result)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("ranks", ["1", "2"])
def test_open_mpis_launcher_is_refused_by_mpich(tmp_path, ranks):
    demo = command_line("demo", "--out", tmp_path / "out")
    result = run(need_program("mpirun.openmpi"), "-n", ranks, *demo, env=ONE_MACHINE)
    assert "Open MPI's mpirun started" in only_error(result)
    assert not (tmp_path / "out").exists()


def test_mpichs_launcher_is_refused_by_open_mpi(tmp_path):
    demo = command_line("demo", "--out", tmp_path / "out", ranks=2)
    assert "MPICH's mpiexec started" in only_error(run(*demo, env=open_mpi_environment()))
    assert not (tmp_path / "out").exists()


def test_the_script_passes_over_the_launcher_of_another_mpi(tiny_photos):
    verify = ("verify", tiny_photos, "--sample=2", "--solver=frontal")
    result = run(LAUNCH, "-n", "2", *verify, env=open_mpi_environment())
    assert result.stdout.count("verifies: 20 rows") == 1, result.stderr


def test_the_script_starts_no_second_launcher_under_one():
    assert launch.choose_launcher({"PMI_SIZE": "4", "PMI_RANK": "1"}, None) == []


def test_the_script_starts_a_rank_for_each_core_that_it_may_use():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    try:
        assert launch.choose_launcher({}, None)[1:] == ["-n", "1"]
    finally:
        os.sched_setaffinity(0, allowed)


@pytest.mark.parametrize(
    ("library", "plugins", "launcher", "plugin"),
    [
        (MpiLibrary("MPICH", (4, 3), "--with-pmix=/opt"), "pmi2 pmix", "srun", "pmix"),
        (MpiLibrary("MPICH", (8, 1), "CRAY MPICH version 8.1"), "pmi2 pmix", "srun", None),
        (MpiLibrary("Intel MPI", (2021, 9), ""), "pmi2 pmix", "srun", None),
        (MpiLibrary("Open MPI", (5, 0), ""), "pmi2", "mpirun", None),
    ],
)
def test_the_choice_for_libraries_that_are_not_installed_here(
    tmp_path, monkeypatch, library, plugins, launcher, plugin
):
    (tmp_path / "srun").write_text(f"#!/bin/sh\nprintf '\\t%s\\n' {plugins}\n")
    (tmp_path / "srun").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(launch, "_library", lambda: library)
    monkeypatch.setattr(launch, "_mpirun", lambda _: "mpirun")
    environment = {"SLURM_JOB_ID": "1"}
    assert launch.choose_launcher(environment, None)[0] == launcher
    assert environment.get("SLURM_MPI_TYPE") == plugin


@pytest.mark.parametrize("option", [["-n", "3"], ["-n3"], ["-np", "3"]])
def test_the_number_of_ranks_is_written_as_for_srun_or_mpirun(option, monkeypatch):
    commands = []
    monkeypatch.setattr(os, "environ", {"SONOSET_LAUNCHER": "start"})
    monkeypatch.setattr(os, "execvp", lambda _, command: commands.append(command))
    launch.main([*option, "verify", "out"])
    python = [sys.executable, "-P", "-m", "sonoset.cli"]
    assert commands == [["start", "-n", "3", *python, "verify", "out"]]
