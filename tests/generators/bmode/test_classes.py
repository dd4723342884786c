import pytest

from sonoset.generators.bmode.classes import class_spellings, classes_by_layout
from sonoset.schemas import InputError
from support.bmode_collections import numbered, plan, planned_rows, write_scans, write_table


@pytest.mark.parametrize(
    "pattern",
    ["{}/x.png", "deep/er/{}/x.png", "{}/images/x.png", "data/train/{}/x.png", "test_set/{}/x.png"],
)
def test_a_class_folder_is_found_at_any_nesting(pattern):
    assert list(classes_by_layout([pattern.format(c) for c in "ab"], ()).values()) == ["a", "b"]


@pytest.mark.parametrize(
    "pattern", ["{0} (1).jpg", "1_{0}.png", "{0}/p{1}/x.png", "p00{1}/{0}_1.png"]
)
def test_the_usual_classes_are_found_anywhere_in_a_name(pattern):
    labels = ["benign", "malignant", "normal"]
    names = [pattern.format(label.title(), index) for index, label in enumerate(labels)]
    assert list(classes_by_layout(names, ()).values()) == labels


def test_a_negated_class_is_not_that_class():
    assert classes_by_layout(["abnormal_1.png", "normal_2.png"], ()) == {}
    assert classes_by_layout(["non-malignant_1.png", "malignant_2.png"], ()) == {}


def test_pictures_outside_the_class_folders_have_no_class():
    names = ["cover.png", "set/overview.png", "set/a/1.png", "set/a/2.png", "set/b/1.png"]
    assert list(classes_by_layout(names, ())) == names[2:]


@pytest.mark.parametrize(
    "folders",
    [
        ["a", "b", "c/more"],
        ["a/p1", "a/p2", "b/p3"],
        ["MRN991", "MRN992"],
        ["Ava", "Bea", "Cleo", "Dee"],
        ["Massey", "Thomassen", "Cleo", "Dee"],
        ["Ava cyst", "Bea cyst", "Cleo cancer", "Dee cancer"],
    ],
)
def test_folders_that_may_not_be_classes_are_a_question(folders):
    names = [f"{folder}/1.png" for folder in folders]
    with pytest.raises(InputError, match="--labels TABLE"):
        classes_by_layout(names, ())


@pytest.mark.parametrize(
    "folders",
    [
        ["cyst", "Fibroadenoma", "invasive ductal carcinoma", "lipoma", "DCIS", "scar"],
        ["BIRADS 2", "BIRADS 3", "BI-RADS 4a", "birads5"],
        ["0_normal", "1_benign", "2_malignant", "3_other"],
        ["2", "3", "4a", "4b"],
        ["gutartig", "bösartig"],
    ],
)
def test_folders_of_diagnoses_are_classes(folders):
    assert list(classes_by_layout([f"{each}/1.png" for each in folders], ()).values()) == folders


@pytest.mark.parametrize(
    "folders", [["left", "right"], ["visit1", "visit2"], ["2021-03-01", "2021-03-02"]]
)
def test_folders_of_sides_visits_or_days_are_no_classes(folders):
    assert classes_by_layout([f"{each}/1.png" for each in folders], ()) == {}


def test_a_patients_name_beside_her_class_is_not_published():
    names = [f"{n}_benign/1.png" for n in ("Ava", "Bea")] + [
        f"{n}_malignant/1.png" for n in ("Cleo", "Dee")
    ]
    assert list(classes_by_layout(names, ()).values()) == ["benign"] * 2 + ["malignant"] * 2


def test_free_text_is_not_published_as_classes(tmp_path):
    source = write_scans(tmp_path / "source", numbered(8, "{number}.png"))
    lines = [(n, f"Mrs {('Ava', 'Bea', 'Cleo', 'Dee')[n // 2]} has a cyst") for n in range(8)]
    with pytest.raises(InputError, match="line 2: 4 classes such as 'Mrs Ava has a cyst'"):
        plan(source, labels=write_table(tmp_path / "t.csv", "file,diagnosis", lines))


def test_the_recipe_confirms_classes_of_any_name():
    folders = ["Ava", "Bea", "Cleo", "Dee"]
    assert (
        list(classes_by_layout([f"{each}/1.png" for each in folders], folders).values()) == folders
    )


def test_labels_that_differ_in_case_or_a_full_stop_are_one_class():
    written = ["Benign", "BENIGN", "Benign", "benign.", "benign\u200b\0", "4a", "4+", "4"]
    assert set(class_spellings(written).values()) == {"Benign", "4a", "4+", "4"}
    assert class_spellings(written, ["benign"])["Benign"] == "benign"


def test_a_pattern_takes_the_class_from_the_name(tmp_path):
    write_scans(tmp_path, [f"{number}-{'BM'[number % 2]}.png" for number in range(10)])
    with pytest.raises(InputError, match="--class-pattern"):
        plan(tmp_path)
    rows = planned_rows(tmp_path, class_pattern=r"-(\w)\.")
    assert (rows["0-B.png"]["class"], rows["1-M.png"]["class"], len(rows)) == ("B", "M", 10)


def test_a_class_of_one_image_stops_the_run_with_its_line_unless_it_is_listed(tmp_path):
    source = write_scans(tmp_path / "source", numbered(pattern="{number}.png"))
    lines = [(number, "bening" if number == 3 else "benign") for number in range(10)]
    table = write_table(tmp_path / "t.csv", "file,label", lines)
    with pytest.raises(InputError, match=r"typing mistake.*line 5: 'bening'"):
        plan(source, labels=table)
    with pytest.raises(InputError, match="line 5: the class 'bening' is none of 'benign'"):
        plan(source, {"classes": ["benign"]}, labels=table)
    rows = planned_rows(source, {"classes": ["bening", "benign"]}, labels=table)
    assert (rows["3.png"]["label"], rows["4.png"]["label"]) == (0, 1)
