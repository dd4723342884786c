import errno
import os
from pathlib import Path

import pytest

from sonoset.cards import generate
from sonoset.generators.job.atomic import replacing, write_atomically
from support.photos import tiny_recipe


def test_a_failed_write_leaves_the_old_file_and_names_it(tmp_path):
    target = tmp_path / "file"
    write_atomically(target, b"old")

    def fill_the_disk():
        with replacing(target) as partial:
            partial.write_bytes(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")

    with pytest.raises(OSError, match="No space") as raised:
        fill_the_disk()
    assert raised.value.filename == str(target)
    assert [(each.name, each.read_bytes()) for each in tmp_path.iterdir()] == [("file", b"old")]


def test_a_job_flushes_each_file_before_its_move_and_each_move_before_the_next(
    photo_folder, tmp_path, monkeypatch
):
    """A power cut keeps only what was flushed, so this order is what a resume can rely on."""
    flushed, unflushed_folders, moved = set(), [], []
    fsync, replace = os.fsync, os.replace

    def watched_fsync(descriptor):
        flushed.add(inode := os.fstat(descriptor).st_ino)
        if inode in unflushed_folders:
            unflushed_folders.remove(inode)
        fsync(descriptor)

    def watched_replace(source, target):
        if Path(target).is_relative_to(tmp_path):
            assert not unflushed_folders, target
            assert os.stat(source).st_ino in flushed or os.path.isdir(source), source
            unflushed_folders.append(Path(target).parent.stat().st_ino)
            moved.append(Path(target).relative_to(tmp_path).as_posix())
        replace(source, target)

    monkeypatch.setattr(os, "fsync", watched_fsync)
    monkeypatch.setattr(os, "replace", watched_replace)
    monkeypatch.delattr(os, "rename")
    generate(tiny_recipe(), photo_folder, tmp_path / "out")
    assert not unflushed_folders
    assert moved[0].endswith("/identity")
    assert moved[-2:] == ["out/data", "out/manifest.json"]
