import shutil

from support.commands import only_error, sonoset
from support.tampering import change_row, rows_of, shard_path


def test_ranks_share_all_rows_and_report_once(tiny_photos):
    result = sonoset("verify", tiny_photos, "--all", ranks=2)
    assert result.returncode == 0, result.stderr
    assert result.stdout.count("20 of 20 re-solved") == 1


def test_a_fault_on_another_rank_is_named_once(tiny_photos, tmp_path):
    folder = shutil.copytree(tiny_photos, tmp_path / "photos")
    shard = shard_path(folder, "train", 1)
    change_row(folder, shard, 2, sound_speed=rows_of(folder, shard)[2]["sound_speed"].T)
    result = sonoset("verify", folder, "--all", "--solver", "frontal", ranks=2)
    assert only_error(result) == "Error: photos does not verify:"
    assert result.stderr.count(f"{shard}, row 2 (train-000006): its signals are not") == 1
