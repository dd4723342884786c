from sonoset.solvers import memory


def test_a_batch_jobs_memory_cap_is_found_on_a_parent_group(tmp_path):
    (tmp_path / "cgroup").write_text("0::/job/step\n3:cpu:/job\n2:memory:/old\n")
    limits = {"job/step/memory.max": "max", "job/memory.max": 500}
    for name, limit in (limits | {"memory/old/memory.limit_in_bytes": 700}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit}\n")
    assert list(memory._cgroup_limits(tmp_path / "cgroup", tmp_path)) == [500, 700]
