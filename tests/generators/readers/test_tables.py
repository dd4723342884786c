import csv
import tracemalloc
import zipfile

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sonoset.generators.readers import tables
from sonoset.generators.readers.tables import read_sheets, read_table
from sonoset.schemas import InputError

REQUIRED = {"file": ("file", "image name"), "label": ("label",)}
OPTIONAL = {"patient": ("patient id",)}
ROWS = [
    {"file": "a.png", "label": "bénin", "patient": "7"},
    {"file": "b, c.png", "label": "normal", "patient": ""},
]
CLEAN = 'file,label,patient_id\na.png,bénin,7\n"b, c.png",normal,\n'


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode(encoding))
    return [row for _, row in read_table(path, REQUIRED, OPTIONAL)]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        f"```csv\n{CLEAN}```\n",
        CLEAN.replace(",7", ",\u200b7\0"),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", "\n\n,,\n"),
        CLEAN.replace("7\n", "7\nfile,label,patient_id\n"),
        "Labels, final; v2\n\n" + CLEAN,
        "sep=;\nFile;LABEL;Patient ID\na.png;bénin;7\nb, c.png;normal\n",
        "Image-Name\tlabel\tPatientID\t\na.png\tbénin\t7\t\nb, c.png\tnormal\t\t\n",
        ' patient id , "label" , file \n 7 , bénin , a.png \n, normal , "b, c.png" \n',
        'file,label,"a, b\nc",patient id\na.png,bénin,,7\n"b, c.png",normal\n',
        'note,file,label,patient id\n"two\nlines",a.png,bénin,7\n,"b, c.png",normal,\n',
    ],
)
def test_a_table_reads_the_same_however_it_was_typed(tmp_path, text):
    assert read(tmp_path, text) == ROWS


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_byte_order_mark_is_honoured(tmp_path, encoding):
    assert read(tmp_path, CLEAN, encoding) == ROWS


def test_an_absent_optional_column_is_empty(tmp_path):
    assert read(tmp_path, "file,label\na,b") == [{"file": "a", "label": "b", "patient": ""}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "file or image name; label"),
        ("file,grade\na,b\n", "label"),
        ("title\nfile,label,Label\n", "line 2: .*'label'"),
        ("file,label\na,b\nb, c.png,normal\n", "line 3:"),
        ('file,label\na,"b\nc,d\n', "line 2:"),
        ('file,label\na,"b\n' + "c,d\n" * 40_000, "line 2:"),
        ('title\nfile,label\n"a\nb",c\nd,"e\n', "line 5:"),
        ('file,label,"note\na,b\n', "line 1:"),
        ('file,label\n"a\nb",c\n' + "d," * 30, "line 4:"),
        ("file,label\n" + "a,b\n" * 1999 + "d," * 30, "line 2001:"),
        ("title" + "," * 1_000_000, "1,000,000"),
    ],
    ids=range(11),
)
def test_a_doubtful_table_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read(tmp_path, text)


def test_only_a_known_heading_must_not_stand_twice(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("A title\nimg,label,Date,Date\na,b,1,2\n")
    (sheet,) = read_sheets(path, REQUIRED)
    assert (sheet[3]["img"], sheet[3]["label"]) == ("a", "b")
    path.write_text("file,label,Label\na,b,c\n")
    with pytest.raises(InputError, match="'label'"):
        list(read_sheets(path, REQUIRED))


def test_lines_are_counted_as_an_editor_does(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text('title\nfile,label\n"a\nb",c\n\nd,e\n')
    assert [line for line, _ in read_table(path, REQUIRED)] == [3, 6]


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(
    cells=st.lists(st.text(',;\t|"\n aé', max_size=8).map("x{}x".format), min_size=1, max_size=5),
    delimiter=st.sampled_from(",;\t|"),
    line_end=st.sampled_from(["\r\n", "\n", "\r"]),
)
def test_whatever_csv_writes_is_read_back(tmp_path_factory, cells, delimiter, line_end):
    path = tmp_path_factory.mktemp("table") / "table.csv"
    with path.open("w", newline="", encoding="utf-8") as stream:
        rows = [("file", "label"), *((cell, cell) for cell in cells)]
        # Up to Python 3.11.7, a cell with a line break is quoted only if that is the row's ending.
        quoting = csv.QUOTE_ALL if line_end == "\r" else csv.QUOTE_MINIMAL
        writer = csv.writer(stream, delimiter=delimiter, lineterminator=line_end, quoting=quoting)
        writer.writerows(rows)
    assert [row["label"] for _, row in read_table(path, REQUIRED)] == cells


def test_a_long_table_is_streamed(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("file,label\n" + f"{'a' * 100},b\n" * 60_000)
    tracemalloc.start()
    count = sum(1 for _ in read_table(path, REQUIRED))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 60_000
    assert peak < path.stat().st_size / 3


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["About these labels"])
    heading = [None, "File ", "Label", "Patient ID"]
    for name, rows in {
        "first": [["Title"], [], heading, [None, "a.png", "bénin", 7.0]],
        "old": [heading, [None, "z.png", "wrong"]],
        "second": [heading, [], [None, "b, c.png", "normal", None, "a note"]],
    }.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book["old"].sheet_state = "hidden"
    book.save(tmp_path / "table.XLSX")
    return tmp_path / "table.XLSX"


def test_every_visible_sheet_with_the_heading_is_read(workbook):
    assert [row for _, row in read_table(workbook, REQUIRED, OPTIONAL)] == ROWS


def test_a_workbook_keeps_its_text_and_marks_errors_and_lost_digits(tmp_path):
    book = openpyxl.Workbook()
    for row in (["file", "label"], ["007", "NA"], [], [1.5, "#REF!"], [12345678901234567, None]):
        book.active.append(row)
    book.save(tmp_path / "table.xlsx")
    rows = read_table(tmp_path / "table.xlsx", REQUIRED)
    assert [(line, *row.values()) for line, row in rows] == [
        (2, "007", "NA"),
        (4, "1.5", "#REF!"),
        (5, "1.23456789012346E+16", ""),
    ]


def test_a_sheet_with_a_far_stray_cell_is_refused_before_it_is_filled(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["file", "label"])
    book.active["XFD1000000"] = "stray"
    book.save(tmp_path / "table.xlsx")
    with pytest.raises(InputError, match=r"table\.xlsx"):
        list(read_table(tmp_path / "table.xlsx", REQUIRED))


def test_a_workbook_that_unpacks_too_far_is_refused(workbook, monkeypatch):
    monkeypatch.setattr(tables, "MAX_WORKBOOK_BYTES", 2**20)
    with zipfile.ZipFile(workbook, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("padding", bytes(2**20))
    with pytest.raises(InputError, match=f"{2**20:,}"):
        list(read_table(workbook, REQUIRED))


@pytest.mark.parametrize(
    ("name", "message"), [("a.xlsx", "not an xlsx workbook"), ("a.xls", "Save it as xlsx or CSV")]
)
def test_other_formats_are_named(tmp_path, name, message):
    (tmp_path / name).write_text(CLEAN)
    with pytest.raises(InputError, match=message):
        list(read_table(tmp_path / name, REQUIRED))
