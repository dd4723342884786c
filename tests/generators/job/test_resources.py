import pytest

from sonoset.cards import forecast, generate
from sonoset.generators.job import resources
from sonoset.generators.world.launcher import launched_rank, launched_size
from sonoset.schemas import Acquisition, InputError
from support.photos import tiny_recipe


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"acquisition": Acquisition.preset("ring20", grid_size=4096)}, "GB of memory"),
        ({"acquisition": Acquisition.preset("ring20", frequencies_hz=[5e6])}, "coarse"),
        ({"train": 0, "validation": 0, "test": 0}, "nothing to make"),
    ],
)
def test_an_impossible_job_is_refused_before_it_writes(
    photo_folder, tmp_path, monkeypatch, changes, cause
):
    monkeypatch.setattr(resources, "_cgroup_limits", lambda: [4 * 10**9])
    with pytest.raises(InputError, match=cause):
        generate(tiny_recipe(**changes), [photo_folder], tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_more_rows_than_the_disk_holds_are_refused(photo_folder, tmp_path, monkeypatch):
    usage = resources.shutil.disk_usage(tmp_path)._replace(free=10**9)
    monkeypatch.setattr(resources.shutil, "disk_usage", lambda _: usage)
    with pytest.raises(InputError, match="1,000 MB of space left"):
        generate(tiny_recipe(train=10**7), [photo_folder], tmp_path / "a/b")


def test_a_batch_jobs_memory_cap_is_found_on_a_parent_group(tmp_path):
    (tmp_path / "cgroup").write_text("0::/job/step\n3:cpu:/job\n2:memory:/old\n")
    limits = {"job/step/memory.max": "max", "job/memory.max": 500}
    for name, limit in (limits | {"memory/old/memory.limit_in_bytes": 700}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit}\n")
    assert list(resources._cgroup_limits(tmp_path / "cgroup", tmp_path)) == [500, 700]


def test_a_forecast_matches_the_dataset_and_writes_nothing(photo_folder, tiny_photos, tmp_path):
    expected = forecast(tiny_recipe(), [photo_folder], tmp_path / "out")
    sizes = [path.stat().st_size for path in (tiny_photos / "data").iterdir()]
    assert expected.split_rows == {"train": 12, "validation": 4, "test": 4}
    assert expected.shards == len(sizes)
    assert expected.disk_bytes == pytest.approx(sum(sizes), rel=0.2)
    assert not (tmp_path / "out").exists()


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
