from types import SimpleNamespace

import pandas
import pytest

from sonoset.generators.exclusions import Exclusions, excluded_entries
from sonoset.generators.previous import is_excluded
from sonoset.schemas import InputError

NAMES = [
    "a/1.png",
    "b/1.png",
    "b/é 2.png",
    "#3.png",
    "v.mha#slice012-breast0",
    "s.npy#4",
    "s.npy#5",
]


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ("a/1.png", ["a/1.png"]),
        ("./a/1.png", ["a/1.png"]),
        (r"D:\scans\b\1.png", ["b/1.png"]),
        ("e\u0301 2.png", ["b/é 2.png"]),
        ("b/", ["b/1.png", "b/é 2.png"]),
        ("#3.png", ["#3.png"]),
        ("v.mha", ["v.mha#slice012-breast0"]),
        ("s.npy#4", ["s.npy#4"]),
        ("s.npy", ["s.npy#4", "s.npy#5"]),
    ],
)
def test_an_entry_is_found_as_people_write_it(entry, expected):
    excluded = Exclusions((entry,)).among(NAMES)
    assert [name for name in NAMES if is_excluded(name, excluded)] == expected


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("1.png", "may be a/1.png or b/1.png"),
        ("a/2.png", "no source is called"),
        ("train-000001", "only with --extend"),
    ],
)
def test_an_entry_that_names_no_one_source_stops_the_run(entry, cause):
    with pytest.raises(InputError, match=cause):
        Exclusions((entry,)).among(NAMES)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_may_have_comments_quotes_and_windows_line_ends(tmp_path, encoding):
    text = '# withdrawn\r\n a/1.png \r\n\r\n"b/é, 2.png"\r\n#3.png'
    (tmp_path / "list.txt").write_bytes(text.encode(encoding))
    assert excluded_entries(tmp_path / "list.txt") == ("a/1.png", "b/é, 2.png", "#3.png")


@pytest.mark.parametrize(("then", "now"), [("x.jpg", "old/x.jpg"), ("old/x.jpg", "x.jpg")])
def test_an_exclusion_is_inherited_when_names_change_their_leading_folder(then, now):
    previous = SimpleNamespace(excluded=(then,), placements=(), sources_by_id=dict)
    assert Exclusions((), previous).among([now, "old/y.jpg"]) == {then, now}


def test_an_inherited_exclusion_spares_files_that_are_numbered_alike():
    placements = [SimpleNamespace(source=name) for name in ("2.jpg", "sub/1.jpg")]
    previous = SimpleNamespace(excluded=("1.jpg",), placements=placements, sources_by_id=dict)
    names = ["old/1.jpg", "old/2.jpg", "old/sub/1.jpg", "new/1.jpg"]
    assert Exclusions((), previous).among(names) == {"1.jpg", "old/1.jpg"}


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize(
    "rows",
    [
        [["a/1.png"], ["b, 2.png"]],
        [["File name"], ["a/1.png"], [""], ["b, 2.png"]],
        [["Withdrawn in May", ""], ["id", "source"], ["x-1", "a/1.png"], ["x-2", "b, 2.png"]],
    ],
)
def test_a_table_gives_its_column_of_names(tmp_path, rows, suffix):
    path, frame = tmp_path / f"list{suffix}", pandas.DataFrame(rows)
    (frame.to_csv if suffix == ".csv" else frame.to_excel)(path, header=False, index=False)
    assert excluded_entries(path) == ("a/1.png", "b, 2.png")


@pytest.mark.parametrize("folder", ["image/", "images"])
def test_a_folder_is_not_taken_for_a_heading(tmp_path, folder):
    (tmp_path / "list.csv").write_text(f"a/1.png\n{folder}\nb/1.png\n")
    assert excluded_entries(tmp_path / "list.csv") == ("a/1.png", folder, "b/1.png")


def test_an_unknown_heading_is_not_passed_over_since_it_may_be_a_mistyped_name(tmp_path):
    (tmp_path / "list.csv").write_text("withdrawn\na/1.png\n")
    with pytest.raises(InputError, match=r"'withdrawn'.*head the names `source`"):
        Exclusions(excluded_entries(tmp_path / "list.csv")).among(NAMES)
