import shutil

import pytest

from sonoset import solvers
from sonoset.cards import generate
from sonoset.cards.verification import VerificationError, verify
from sonoset.cards.verification.leaks import leak_findings
from sonoset.cards.verification.resimulation import Resimulator, sample_rows
from sonoset.schemas import Acquisition, BmodeRecipe, InputError, PhantomsRecipe
from support.bmode import write_bmode_folder
from support.folders import checksums
from support.geometry import SMALL_RING
from support.needs import need
from support.phantoms import dome, save
from support.photos import tiny_recipe
from support.tampering import change_row, manifest_of, rows_of, shard_path


def test_the_other_engine_solves_a_sample(tiny_photos):
    need("petsc4py")
    before = checksums(tiny_photos)
    result = verify(tiny_photos)
    assert (result.rows, result.shards, result.resolved, result.engine) == (20, 5, 16, "petsc")
    assert 0 < result.largest_difference < 1e-7
    assert checksums(tiny_photos) == before


def test_the_same_engine_serves_where_it_is_the_only_one(tiny_photos, monkeypatch):
    monkeypatch.setattr(solvers, "installed_engines", lambda: ("frontal",))
    result = verify(tiny_photos, sample=2)
    assert (result.resolved, result.engine) == (2, "frontal")


def test_the_sample_follows_the_seed_and_covers_every_split(tiny_photos):
    manifest = manifest_of(tiny_photos)
    samples = [sample_rows(manifest, 3, seed) for seed in range(100)]
    assert samples[0] == sample_rows(manifest, 3, 0) != samples[1]
    for sample in samples:
        assert [s.split for s in manifest.shards if sample[s.path]] == list(manifest.splits)
    assert len({(path, n) for sample in samples for path in sample for n in sample[path]}) == 20


def test_a_slow_geometry_gets_a_small_sample_and_a_huge_one_a_refusal():
    assert 1 <= Resimulator(Acquisition.preset("ring220"), "petsc", False).default_sample() < 4
    with pytest.raises(InputError, match="--sample 0"):
        Resimulator(Acquisition.preset("ring20", grid_size=4096), "petsc", False).check_memory(1000)


def test_other_files_are_noted_and_litter_is_not(tiny_photos, tmp_path):
    folder = shutil.copytree(tiny_photos, tmp_path / "photos")
    for name in ("notes.txt", "data/.DS_Store", "data/Thumbs.db"):
        (folder / name).write_text("mine")
    assert verify(folder, sample=0).notes == ("Not part of the dataset: notes.txt.",)


def test_test_tumor_counts_as_part_of_test(tiny_photos):
    train, *_, test = manifest_of(tiny_photos).shards
    files = {shard.path: tiny_photos / shard.path for shard in (train, test)}

    def leaks(shard):
        shards = [shard, shard.model_copy(update={"split": "test_tumor"})]
        return [each for each in leak_findings(shards, files, tiny_recipe())[0] if "leaks" in each]

    assert not leaks(test)
    assert leaks(train)


def test_phantoms_under_the_papers_protocol_report_their_shared_volumes(tmp_path):
    recipe = PhantomsRecipe(acquisition=SMALL_RING, protocol="paper", train=4, validation=1, test=2)
    generate(recipe, [save(tmp_path / "volumes", "breast.npy", dome())], tmp_path / "breast")
    assert (
        "1 of 1 volumes lie in more than one split"
        in verify(tmp_path / "breast", sample=0).notes[1]
    )


def test_b_mode_folds_may_not_split_a_group(tmp_path):
    folder = tmp_path / "bmode"
    recipe = BmodeRecipe(image_size=32, transform_size=32, entropy_window=5)
    generate(recipe, [write_bmode_folder(tmp_path / "images", per_class=6)], folder)
    result = verify(folder, all_rows=True)
    assert (result.rows, result.resolved, result.engine) == (18, 0, None)

    shard = shard_path(folder, "train")
    rows = rows_of(folder, shard)
    other = next(number for number, row in enumerate(rows) if row["fold"] != rows[0]["fold"])
    change_row(folder, shard, other, group=rows[0]["group"], label=3)
    with pytest.raises(VerificationError, match=r"(?s)leaks from fold \d into \d.*are 3 classes"):
        verify(folder)
