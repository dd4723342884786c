import pytest

from sonoset.generators.bmode.audit import read_audit
from sonoset.generators.bmode.labels import entries_from_table
from sonoset.generators.bmode.layout import Entry, pair_masks
from sonoset.schemas import InputError

NAMES = ["a/1.png", "a/1_mask.png", "a/é.2.png", "b/1.png", "drawn/one.png", "drawn/two.png"]


def table(tmp_path, text):
    (tmp_path / "table.csv").write_text(text, encoding="utf-8")
    return tmp_path / "table.csv"


def entries(tmp_path, rows):
    path = table(tmp_path, f"File name,Class,Patient ID,Mask\n{rows}")
    return entries_from_table(path, NAMES, pair_masks(NAMES))


@pytest.mark.parametrize(
    "written", ["a/é.2.png", "./a/é.2.png", "É.2.PNG", "e\u0301.2", r"C:\Users\me\a\é.2.png"]
)
def test_a_file_is_found_however_its_path_is_written(tmp_path, written):
    assert entries(tmp_path, f"{written},benign") == [Entry("a/é.2.png", "benign")]


def test_masks_come_from_the_table_or_else_from_their_names(tmp_path):
    for masks in ("one.png;two.png", "one.png\nb/1.png,x,,two"):
        assert entries(tmp_path, f"a/1,x\na/1_mask.png,x\nb/1.png,x,,{masks}") == [
            Entry("a/1.png", "x", ("a/1_mask.png",)),
            Entry("b/1.png", "x", ("drawn/one.png", "drawn/two.png")),
        ]


@pytest.mark.parametrize(("first", "second"), [("007", "7.0"), ("P 1", "p1")])
def test_a_patient_is_one_however_a_spreadsheet_wrote_the_identifier(tmp_path, first, second):
    one, unknown, other = entries(tmp_path, f"a/1,x,{first}\né.2,x,N/A\nb/1,y,{second}")
    assert one.patient == other.patient != unknown.patient
    assert unknown.patient is None


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1.png,x", "line 2: '1.png' could be 'a/1.png' or 'b/1.png'"),
        ("c/é.2.png,x", "line 2: the source holds no image file"),
        ("../../secret.png,x", "line 2: the source holds no image file"),
        ("a/1,x,,gone.png", "line 2: the source holds no image file 'gone.png'"),
        ("a/1,", "line 2: 'a/1' has no label"),
        ("a/1,#N/A", "line 2: 'a/1' has no label"),
        ("a/1,x,p1\nb/1,x,", "line 3: the patient is blank"),
        ("a/1,x\na/1.png,y", "line 3: 'a/1.png' is listed above with another label"),
        ("a/1,x,,one.png\none.png,x", "both as an image and as a mask"),
        ("", "names no image"),
    ],
)
def test_a_doubtful_row_is_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        entries(tmp_path, rows)


@pytest.mark.parametrize("heading", ["Anonymised patient", "ID", "Study ID"])
@pytest.mark.parametrize("cases", [("", ""), ("1", "2")])
def test_a_patient_column_under_an_unknown_heading_is_not_ignored(tmp_path, heading, cases):
    def read(first, second):
        rows = f"a/1,x,{cases[0]},{first},50\nb/1,x,{cases[1]},{second},50"
        path = table(tmp_path, f"file,label,case,{heading},Patient age\n{rows}")
        return entries_from_table(path, NAMES, pair_masks(NAMES))

    assert len(read(4, 5)) == 2
    with pytest.raises(InputError, match=f"'{heading}'"):
        read(4, 4)


@pytest.mark.parametrize("delimiter", ";,")
def test_an_audit_gives_groups_and_flags(tmp_path, delimiter):
    text = "ID;Filename;Objection;Annotation\n{1&3&4};{x (1)&y (1)&y (9)};axilla;text&doppler\n"
    audit = read_audit(
        table(tmp_path, text.replace(";", delimiter)), ["x/x (1).png", "x/x (2).png", "y/y (1).png"]
    )
    assert (audit.pairs, audit.absent) == ([(0, 2)], 1)
    assert audit.flags == {
        "audit_objection": ["axilla", "", "axilla"],
        "audit_annotation": ["doppler&text", "", "doppler&text"],
    }


def test_the_audit_of_another_collection_is_refused(tmp_path):
    with pytest.raises(InputError, match="names none of the source's images"):
        read_audit(table(tmp_path, "Filename\n{x&y}"), NAMES)
