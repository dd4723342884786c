import pytest

from sonoset.generators.bmode.labels import LabelTable, read_label_table
from sonoset.generators.bmode.layout import pair_masks
from sonoset.generators.bmode.omissions import refuse_unusable
from sonoset.generators.bmode.options import Options
from sonoset.schemas import InputError
from support.bmode_collections import write_table

NAMES = ["a/1.png", "a/1_mask.png", "a/é.2.png", "b/1.png", "drawn/one.png", "drawn/two.png"]
HEADING = "File name,Class,Patient ID,Mask"


def entries(tmp_path, rows, heading=HEADING, names=NAMES, carried=None, **options):
    path, options = write_table(tmp_path / "t.csv", heading, [rows]), Options(**options)
    layout = pair_masks(names, lambda _: False)
    found, omissions = read_label_table(
        LabelTable.of(path, "t", options), layout, carried or {}, options
    )
    refuse_unusable(omissions)
    return found


@pytest.mark.parametrize(
    "written", ["a/é.2.png", "./a/é.2.png", "É.2.PNG", "e\u0301.2", r"C:\Users\me\a\é.2.png"]
)
def test_a_file_is_found_however_its_path_is_written(tmp_path, written):
    assert [each[:2] for each in entries(tmp_path, f"{written},benign")] == [
        ("a/é.2.png", "benign")
    ]


@pytest.mark.parametrize("masks", ["one.png;two.png", "one.png\nb/1.png,x,,two"])
def test_masks_come_from_the_table_or_else_from_their_names(tmp_path, masks):
    found = entries(tmp_path, f"a/1,x\na/1_mask.png,x\nb/1.png,x,,{masks}")
    assert [each.masks for each in found] == [("a/1_mask.png",), ("drawn/one.png", "drawn/two.png")]


def test_a_row_names_a_file_without_a_suffix_or_a_whole_folder(tmp_path):
    names = ["export/P1/ST1/IM1", "export/P1/ST2/IM1", "export/P2/IM2", "export/P2/1.2.34"]
    found = entries(tmp_path, "p1,x\nIM2,y\n1.2.34,z", names=names)
    assert {each.name: each.label for each in found} == dict(zip(names, "xxyz", strict=True))


def test_a_mask_may_have_its_images_own_name(tmp_path):
    names = [f"{kind}/{label}/1.png" for kind in ("images", "masks") for label in "ab"]
    found = entries(tmp_path, "a/1.png,x,,1.png\nb/1.png,x,,b/1.png", names=names)
    assert [(each.name, *each.masks) for each in found] == [tuple(names[::2]), tuple(names[1::2])]


@pytest.mark.parametrize(
    ("first", "second"), [("007", "7.0"), ("P 1", "p-001"), ("901", "9.01E+02"), ("901.0", "'901")]
)
def test_a_patient_is_one_however_a_spreadsheet_wrote_the_identifier(tmp_path, first, second):
    one, unknown, other = entries(tmp_path, f"a/1,x,{first}\né.2,x,N/A\nb/1,y,{second}")
    assert one.patients == other.patients != unknown.patients == ()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1.png,x", "line 2: '1.png' could be 'a/1.png' or 'b/1.png'"),
        ("c/é.2.png,x", "line 2 names it, and the source holds no such image"),
        ("../../secret.png,x", "line 2 names it, and the source holds no such image"),
        ("a/1,x,,gone.png", "line 2 names its mask 'gone.png'"),
        ("b/1,x,,b/1.png", "line 2 names its mask 'b/1.png'"),
        ("a/1,", "line 2 gives it no single class"),
        ("a/1,#REF!", "line 2 gives it no single class, but #REF!"),
        ("a/1,x,p1\nb/1,x,", "line 3: the patient is blank"),
        ("a/1,x,p1\nb/1,x,ditto", "line 3: the patient is blank or a ditto mark"),
        ("a/1,x,p1\nb/1,x,#N/A", "line 3: the identifier is a spreadsheet's error"),
        ("a/1,x,1.23457E+11", "line 2: a spreadsheet has rounded"),
        ("a/1,x\na/1.png,y", "line 3: 'a/1.png' is listed above with another label"),
        ("a/1,x,,one.png\none.png,x", "both as an image and as a mask"),
    ],
)
def test_a_doubtful_row_is_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        entries(tmp_path, rows)


def with_column(tmp_path, heading, values, cases=None, **options):
    names = [f"{number}.png" for number in range(len(values))]
    rows = zip(names, cases or [""] * len(names), values, strict=True)
    text = "\n".join(f"{name},x,{case},{value}" for name, case, value in rows)
    return entries(tmp_path, text, f"file,label,case,{heading}", names, **options)


@pytest.mark.parametrize("heading", ["Anonymised patient", "Study ID", "group", "lesion_id", "Nom"])
@pytest.mark.parametrize("cases", [None, "123456"])
def test_a_column_that_repeats_under_an_unknown_heading_is_a_question(tmp_path, heading, cases):
    assert len(with_column(tmp_path, heading, "abcdef", cases)) == 6
    with pytest.raises(InputError, match=f"'{heading}' repeat.*--patient-column"):
        with_column(tmp_path, heading, "aabbcc", cases)
    answered = with_column(tmp_path, heading, "aabbcc", cases, patient_column=heading)
    assert [each.patients[0].key for each in answered] == list("aabbcc")
    assert len(with_column(tmp_path, heading, "aabbcc", cases, no_patients=True)) == 6


def test_a_column_without_a_heading_is_searched_too(tmp_path):
    with pytest.raises(InputError, match="--patient-column 'column 4'"):
        with_column(tmp_path, "", "aabbcc")
    answered = with_column(tmp_path, "", "aabbcc", patient_column="column 4")
    assert [each.patients[0].key for each in answered] == list("aabbcc")


def test_cases_that_share_a_part_are_a_question(tmp_path):
    cases = [f"{patient}-{lesion}" for patient in (17, 18, 19) for lesion in (1, 2)]
    with pytest.raises(InputError, match="'17-1' and '17-2' may be of one patient"):
        with_column(tmp_path, "note", "abcdef", cases)


@pytest.mark.parametrize("heading", ["Paciente", "hospital_number", "MRN"])
def test_other_words_for_a_patient_are_understood(tmp_path, heading):
    assert [each.patients[0].key for each in with_column(tmp_path, heading, "aab")] == list("aab")


@pytest.mark.parametrize(
    "heading", ["Patient age", "BIRADS", "BI-RADS", "Device", "TumorSize", "x1"]
)
def test_a_column_that_describes_the_image_raises_no_question(tmp_path, heading):
    assert not any(each.patients for each in with_column(tmp_path, heading, "223344"))


def test_the_usual_classes_are_found_under_any_heading(tmp_path):
    found = entries(tmp_path, "a/1,p,Benign\nb/1,q,malignant", "file,patient,Result")
    assert [each.label for each in found] == ["Benign", "malignant"]


def test_only_the_columns_that_are_asked_for_are_carried(tmp_path):
    rows, heading = "a/1,x,p,3.0,=1+1\na/1,x,p,4a,=1+1", "file,label,patient,BI-RADS,Note"
    assert entries(tmp_path, rows, heading)[0].carried == ()
    found = entries(tmp_path, rows, heading, carried={"birads": "birads", "note": "note"})
    assert found[0].carried == (("birads", "3&4a"), ("note", "=1+1"))
    with pytest.raises(InputError, match="names files or patients"):
        entries(tmp_path, rows, heading, carried={"patient": "Patient"})
