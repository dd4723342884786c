"""Nothing private is published by default."""

import csv

import pyarrow.parquet as pq
import pytest
from PIL import Image

from sonoset.cards import forecast
from sonoset.generators.bmode.credits import PUBLIC_COLLECTIONS
from support.bmode_collections import (
    made,
    numbered,
    plan,
    recipe,
    rows_of,
    save,
    scan,
    write_scans,
    write_table,
)
from support.folders import checksums


def hospital_export(folder, people):
    """One image for each person. The table omits the last, and the first two are equal."""
    names = [f"{person}/1.png" for person in people]
    for number, name in enumerate(names):
        save(folder / "source" / name, scan(max(number, 1)))
    save(folder / f"source/{people[0]}/clip.avi", b"RIFF")
    lines = [(name, "ab"[n % 2], people[n]) for n, name in enumerate(names[:-1])]
    return folder / "source", write_table(folder / "t.csv", "file,label,patient", lines)


PEOPLE = [f"MRN99{number:04d}_Testperson" for number in range(12)]


def test_no_name_is_in_the_dataset_and_the_key_leads_back(tmp_path):
    source, table = hospital_export(tmp_path, PEOPLE)
    forecast(recipe(), source, tmp_path / "out", labels=table)
    assert sorted(each.name for each in tmp_path.iterdir()) == ["source", "t.csv"]
    rows = made(source, tmp_path / "out", labels=table, patient_pattern=r"(MRN\d+)_Testperson")
    for path in filter(lambda each: each.is_file(), (tmp_path / "out").rglob("*")):
        text = (
            repr(pq.read_table(path).to_pylist())
            if path.suffix == ".parquet"
            else path.read_bytes()
        )
        assert not any(word in str(text).lower() for word in ("mrn99", "testperson")), path
    card = (tmp_path / "out/README.md").read_text()
    assert "| not in the label table | 1 |" in card
    with (tmp_path / "out.key.csv").open(encoding="utf-8-sig") as file:
        key = {row["file"]: row for row in csv.DictReader(file)}
    assert key[f"{PEOPLE[-1]}/1.png"]["left_out"] == "not in the label table"
    for number, person in enumerate(PEOPLE[:-1]):
        entry = key[f"{person}/1.png"]
        assert (rows[entry["source"]]["label"], rows[entry["source"]]["patient"]) == (
            number % 2,
            entry["patient"],
        )


def test_other_names_in_another_order_give_the_very_same_files(tmp_path):
    """So no name can be recovered, by any guess, from any digest or from the order of the rows."""
    for folder, people in (("one", PEOPLE), ("two", [f"=Other {99 - n}" for n in range(12)])):
        source, table = hospital_export(tmp_path / folder, people)
        made(source, tmp_path / folder / "out", labels=table)
    assert checksums(tmp_path / "one/out") == checksums(tmp_path / "two/out")
    assert ",'=Other 99/1.png," in (tmp_path / "two/out.key.csv").read_text()


def test_the_user_alone_is_told_the_names_of_files_that_are_left_out(tmp_path):
    source, table = hospital_export(tmp_path, PEOPLE)
    assert plan(source, labels=table, keep_names=False).provenance.left_out == ()
    kept = plan(source, labels=table)
    assert f"{PEOPLE[-1]}/1.png" in [each.source for each in kept.provenance.left_out]
    assert f"{PEOPLE[0]}/1.png" in rows_of(kept)


@pytest.mark.parametrize(
    ("collection", "original", "own_name"),
    [
        ("BUSI", "busi/*/benign/benign (4).png", "benign (4).png"),
        ("BrEaST", "breast-usg/*/case004.png", None),
    ],
)
def test_a_public_image_brings_its_credit_and_keeps_only_its_own_name(
    real_data, tmp_path, collection, original, own_name
):
    write_scans(tmp_path, numbered())
    image = Image.open(next(real_data.glob(original))).convert("RGB")
    image.save(tmp_path / "benign" / (own_name or "Testperson.bmp"))
    image.save(tmp_path / "benign/Jane Doe.png")
    planned = plan(tmp_path, keep_names=False)
    credit, unstated = planned.provenance.credits
    assert (credit, unstated.licence) == (PUBLIC_COLLECTIONS[collection].credit, None)
    origins = {each.collection: each.images for each in planned.provenance.details.origins}
    assert origins == {credit.name: 2, "": 10}
    names = [name for name in rows_of(planned) if not name.startswith("image-")]
    assert names == ([f"benign/{own_name}"] if own_name else [])
