import torch

from sonoset.trainers import hardware


def test_time_spent_stopped_is_not_counted(monkeypatch):
    now = {"wall": 0, "processor": 0}
    monkeypatch.setattr(hardware.time, "monotonic", lambda: now["wall"])
    monkeypatch.setattr(hardware.time, "process_time", lambda: now["processor"])
    clock = hardware.Stopwatch()
    now.update(wall=600, processor=1)
    assert clock.read() == 1
    now.update(wall=602, processor=9)
    assert clock.read() == 3


def test_seeding_touches_one_gpu_of_many(monkeypatch):
    touched = []
    monkeypatch.setattr(hardware, "best_device", lambda: torch.device("cuda"))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 8)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: 3)
    monkeypatch.setattr(torch.cuda, "get_rng_state", touched.append)
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda _, device: touched.append(device))
    monkeypatch.setattr(torch.cuda, "manual_seed", lambda _: touched.append("current"))
    monkeypatch.setattr(torch.cuda, "manual_seed_all", lambda _: touched.append("all"))
    with hardware.seeded_torch(0):
        assert touched == [3, "current"]
    assert touched == [3, "current", 3]


def test_seeding_repeats_and_leaves_the_callers_stream_alone():
    before, draws = torch.get_rng_state(), []
    for name in "aab":
        with hardware.seeded_torch(0, name):
            draws.append(torch.rand(()).item())
    assert draws[0] == draws[1] != draws[2]
    assert torch.get_rng_state().equal(before)
