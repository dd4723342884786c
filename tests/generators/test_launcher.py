import pytest

from sonoset.generators.launcher import launched_rank, launched_size, leave_lone_step


@pytest.mark.parametrize(
    ("environment", "size", "rank"),
    [
        ({}, 1, 0),
        ({"SLURM_NTASKS": "8", "SLURM_PROCID": "0"}, 1, 0),
        ({"SLURM_STEP_NUM_TASKS": "8", "SLURM_PROCID": "3"}, 8, 3),
        (
            {"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "1", "PMI_SIZE": "8", "PMI_RANK": "5"},
            8,
            5,
        ),
        ({"PMIX_RANK": "2"}, None, 2),
    ],
)
def test_launchers_are_recognised(environment, size, rank):
    assert (launched_size(environment), launched_rank(environment)) == (size, rank)


def test_only_a_lone_task_forgets_its_step():
    step = {"SLURM_JOB_ID": "7", "SLURM_STEP_ID": "0", "PMIX_RANK": "0"}
    lone, several = (step | {"SLURM_STEP_NUM_TASKS": tasks} for tasks in "12")
    leave_lone_step(lone)
    leave_lone_step(several)
    assert lone == {"SLURM_JOB_ID": "7"}
    assert launched_size(several) == 2
