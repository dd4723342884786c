"""What a user's table says about the files."""

import csv
import io
import re

import pytest

from sonoset.generators.readers.listing import SourceFile
from sonoset.generators.scan.options import Options
from sonoset.generators.scan.user_tables import UserTables
from sonoset.generators.sources.table import Source
from sonoset.schemas import InputError
from support.bmode_collections import (
    LESION,
    asked_rows,
    made,
    made_rows,
    numbered,
    proposed,
    question,
    rows_of,
    save,
    scan,
    values_by,
    write_scans,
    write_table,
)
from support.dicom import dicom_bytes

NAMES = ["a/1.png", "a/1_mask.png", "a/é.2.png", "b/1.png", "drawn/one.png", "drawn/two.png"]


def applied(tmp_path, rows, heading="File name,Class,Patient ID,Mask", names=NAMES):
    """The lines that the table says something about."""
    lines = {name: Source(SourceFile(name, name)) for name in names}
    options = Options(table=[write_table(tmp_path / "t.csv", heading, [rows])])
    UserTables(lines, [], options).apply_given({})
    return {name: line for name, line in lines.items() if line.why}


@pytest.mark.parametrize(
    "written", ["a/é.2.png", "./a/é.2.png", "É.2.PNG", "e\u0301.2", r"C:\Users\me\a\é.2.png"]
)
def test_a_file_is_found_however_its_path_is_written(tmp_path, written):
    assert applied(tmp_path, f"{written},benign").keys() == {"a/é.2.png"}


@pytest.mark.parametrize("masks", ["one.png; two.png", "one.png\nb/1.png,x,,two"])
def test_masks_are_joined_by_semicolons_or_stand_on_several_lines(tmp_path, masks):
    assert applied(tmp_path, f"b/1.png,x,,{masks}")["b/1.png"].mask == "drawn/one.png;drawn/two.png"


def test_a_row_names_a_file_without_a_suffix_or_a_whole_folder(tmp_path):
    names = ["export/P1/ST1/IM1", "export/P1/ST2/IM1", "export/P2/IM2", "export/P2/1.2.34"]
    lines = applied(tmp_path, "p1,x\nIM2,y\n1.2.34,z", names=names)
    assert [lines[name].label for name in names] == [*"xxyz"]


def test_a_numbered_folder_is_not_mistaken_for_a_numbered_file(tmp_path):
    lines = applied(tmp_path, "1,x\n2,y", "folder,label", ["1/2.png", "1/3.png", "2/1.png"])
    assert [line.label for line in lines.values()] == [*"xxy"]


def test_a_mask_may_have_its_images_own_name(tmp_path):
    names = [f"{kind}/{label}/1.png" for kind in ("images", "masks") for label in "ab"]
    lines = applied(tmp_path, "a/1.png,x,,1.png\nb/1.png,x,,b/1.png", names=names)
    assert [(name, line.mask) for name, line in lines.items()] == [(*names[::2],), (*names[1::2],)]


@pytest.mark.parametrize(
    ("first", "second"), [("007", "7.0"), ("P 1", "p-001"), ("901", "9.01E+02"), ("901.0", "'901")]
)
def test_a_patient_is_one_however_a_spreadsheet_wrote_the_identifier(tmp_path, first, second):
    one, unknown, other = applied(tmp_path, f"a/1,x,{first}\né.2,x,N/A\nb/1,y,{second}").values()
    assert one.identifiers == other.identifiers != unknown.identifiers == ()
    assert unknown.person == "unknown"


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("1.png,x", "line 2: .*'a/1.png'.*'b/1.png'"),
        ("a/1,x,p1\nb/1,x,ditto", "line 3: .*ditto"),
        ("a/1,x,p1\nb/1,x,#N/A", "line 3: .*#N/A"),
        ("a/1,x,1.23457E+11", "line 2: .*1.23457E"),
        ("a/1,x\na/1.png,y", "line 3: 'a/1.png'"),
        ("a/1,x,,,maybe", "line 2: .*maybe"),
        ("a/1,x,,,,holdout", "line 2: .*holdout"),
        ("c/1.png,x", "t.csv .*`file`"),
    ],
)
def test_a_doubtful_row_is_refused(tmp_path, rows, message):
    with pytest.raises(InputError, match=message):
        applied(tmp_path, rows, "file,label,patient,mask,use,split")


@pytest.fixture
def source(tmp_path):
    return write_scans(tmp_path / "source", numbered(pattern="{number}.png"))


def table_with(source, first_line, heading="file,label,mask"):
    lines = [first_line, *((number, "ab"[number % 2]) for number in range(1, 10))]
    return write_table(source.parent / "t.csv", heading, lines)


@pytest.mark.parametrize("name", ["../secret.png", "10.png"])
def test_a_file_that_the_source_lacks_stops_the_run_unless_it_is_skipped(source, name):
    write_scans(source.parent, ["secret.png"])
    table = table_with(source, f"0.png,a\n{name},a")
    with pytest.raises(InputError, match=re.escape(name)):
        made(source, table=table)
    assert len(made_rows(source, table=table, skip_unusable=True)) == 10


@pytest.mark.parametrize("line", ["0,a,gone.png", "0,", "0,#REF!", ""])
def test_a_line_that_cannot_give_a_row_is_a_question(source, line):
    asked = proposed(source, table=table_with(source, line))
    assert asked["0.png"]["use"] == "no"


def test_ids_that_count_the_rows_are_not_taken_for_numbered_files(source):
    lines = [(9 - number, f"{number}.png", "ab"[number % 2]) for number in range(10)]
    rows = asked_rows(source, table=write_table(source.parent / "t.csv", "id,img,label", lines))
    assert [rows[f"{number}.png"]["class"] for number in range(10)] == ["a", "b"] * 5


def test_an_image_is_not_its_own_mask(source):
    with pytest.raises(InputError, match=r"'0\.png'"):
        made(source, table=table_with(source, "0,a,0.png"))


def test_an_image_that_the_given_table_omits_is_not_published_in_silence(tmp_path):
    source = write_scans(tmp_path / "source", numbered())
    lines = [(name, name.partition("/")[0]) for name in numbered()[1:]]
    table = write_table(tmp_path / "t.csv", "file,label", lines)
    assert asked_rows(source, table=table).keys() == set(numbered()[1:])
    table = write_table(tmp_path / "t.csv", "file,use", [(numbered()[0], "no")])
    assert made_rows(source, table=table).keys() == set(numbered()[1:])


def test_a_table_may_list_the_masks_as_lines_too(source):
    for number in range(10):
        save(source / f"{number}_mask.png", LESION)
    rows = made_rows(source, table=table_with(source, "0,a\n0_mask.png,a"))
    assert (len(rows), rows["0.png"]["mask_count"]) == (10, 1)


def test_the_usual_classes_are_proposed_under_any_heading_and_read_from_zeros_and_ones(source):
    expected = {"0.png": "benign", "1.png": "malignant"}
    lines = [(n, ("Benign", "malignant")[n % 2]) for n in range(10)]
    rows = asked_rows(source, table=write_table(source.parent / "t.csv", "file,Result", lines))
    assert {name: rows[name]["class"] for name in expected} == expected
    lines = [(n, 1 - n % 2, n % 2, 1) for n in range(10)]
    rows = made_rows(
        source, table=write_table(source.parent / "t.csv", "file,benign,malignant,ok", lines)
    )
    assert {name: rows[name]["class"] for name in expected} == expected


def test_each_source_may_have_a_table_of_its_own_also_beside_a_proposal(tmp_path):
    sources = [write_scans(tmp_path / site, numbered(4, "{number}.png")) for site in "ab"]
    save(tmp_path / "a/clip.avi", b"RIFF")
    tables = [
        write_table(tmp_path / f"{c}.csv", "file,label", [(n, c) for n in range(4)]) for c in "xy"
    ]
    rows = asked_rows(sources, table=tables, keep_names=True)
    assert values_by(rows, "site", "class") == {"a": {"x"}, "b": {"y"}}


def test_a_table_serves_the_source_that_it_lies_in_however_its_path_is_spelled(tmp_path):
    sources = [write_scans(tmp_path / site, numbered(4, "{number}.png")) for site in "ab"]
    for site, label in zip("ab", "xy", strict=True):
        write_table(tmp_path / site / "t.csv", "file,label", [(n, label) for n in range(4)])
    tables = [tmp_path / "a/../b/t.csv", tmp_path / "b/../a/t.csv"]
    rows = made_rows(sources, table=tables, keep_names=True)
    assert values_by(rows, "site", "class") == {"a": {"x"}, "b": {"y"}}


def test_one_sources_table_never_labels_anothers_files(tmp_path):
    sources = [
        write_scans(tmp_path / site, numbered(n, "{number}.png"))
        for site, n in (("a", 4), ("b", 6))
    ]
    for site, label in zip("ab", "xy", strict=True):
        write_table(tmp_path / site / "t.csv", "file,label", [(n, label) for n in range(6)])
    rows = made_rows(sources, keep_names=True, skip_unusable=True)
    assert values_by(rows, "site", "class") == {"a": {"x"}, "b": {"y"}}


@pytest.mark.parametrize("are_sources", [False, True])
def test_a_missing_file_is_not_replaced_by_its_namesake_in_another_folder(tmp_path, are_sources):
    for folder, count in (("train", 6), ("test", 5)):
        write_scans(tmp_path / folder, numbered(count))
        for number in range(count - (folder == "test")):
            save(tmp_path / folder / f"drawn/m{number}.png", LESION)
        lines = [(f"{n}.png", f"{folder}{n}", f"m{n}.png") for n in range(6)]
        write_table(tmp_path / folder / "t.csv", "file,patient,mask", lines)
    sources = [tmp_path / "train", tmp_path / "test"] if are_sources else tmp_path
    key = {line["file"]: line for line in made(sources, skip_unusable=True).key}
    sixth = key["train/malignant/5.png"]
    assert (sixth["person"], sixth["mask"]) == ("train5", "train/drawn/m5.png")
    assert key["test/benign/4.png"]["status"] == "unusable"


def test_a_masks_bare_name_means_the_one_in_its_images_folder(tmp_path):
    names = [f"{case}/{name}.png" for case in "ab" for name in ("image", "mask")]
    lines = applied(tmp_path, "a/image,x,,mask.png\nb/image,x,,mask.png", names=names)
    assert [line.mask for line in lines.values()] == names[1::2]


def test_a_record_number_is_preferred_to_a_name(tmp_path):
    lines = applied(tmp_path, "a/1,Ann Roe,17\nb/1,Anne Roe,17", "file,Patient name,MRN")
    assert [line.person for line in lines.values()] == ["17", "17"]


def saved_by_a_spreadsheet(path, delimiter):
    """Numbers lose their leading zeros and their digits past the sixth, and dates are respelled."""

    def shown(cell):
        if re.fullmatch(r"\d+-\d+", cell):
            return "01/02/2027"
        if re.fullmatch(r"\d+(\.\d+)?(e\d+)?", cell):
            return f"{float(cell):.11g}" if float(cell) < 1e11 else f"{float(cell):.5E}"
        return "#NAME?" if cell.startswith(("=", "+", "-")) else cell

    with open(path, encoding="utf-8-sig", newline="") as file:
        heading, *rows = csv.reader(file)
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows([heading, *(map(shown, e) for e in rows[::-1])])
    return text.getvalue().encode("utf-8-sig")


@pytest.mark.parametrize("delimiter", ",;")
def test_a_proposal_gives_the_same_dataset_after_a_spreadsheet_has_saved_it(tmp_path, delimiter):
    names = ["00000001", "1.10", "3-4", "12e3", "=é; ü.dcm", "-5", "20270102030405", "7", "8", "9"]
    lines = [(name, ("1-2", "03")[n % 2], f"12345678901{n // 2}") for n, name in enumerate(names)]
    for name in names:
        save(tmp_path / "source" / name, dicom_bytes(scan(name)))
    write_table(tmp_path / "source/t.csv", "img,label,patient", lines)
    proposal = question(tmp_path / "source").proposal
    saved = save(tmp_path / "saved.csv", saved_by_a_spreadsheet(proposal, delimiter))
    first, second = (made(tmp_path / "source", table=table) for table in (proposal, saved))
    assert len(rows_of(second)) == len(names)
    assert second.previous.classes == ["03", "1-2"]
    assert first.plan.inputs_digest == second.plan.inputs_digest


@pytest.mark.parametrize("heading", ["file", "file,", "file,note"])
def test_a_bare_list_of_files_inside_a_source_is_a_question(tmp_path, heading):
    lines = {name: Source(SourceFile(name, name)) for name in NAMES}
    path = write_table(tmp_path / "excluded.csv", heading, ["a/1.png"])
    lines[path.name] = Source(SourceFile(path.name, str(path)))
    UserTables(lines, [], Options()).apply_found()
    assert [name for name, line in lines.items() if line.is_open] == [path.name]
