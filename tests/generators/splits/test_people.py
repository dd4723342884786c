import itertools
import random

import pytest

from sonoset.generators.splits.cohort import gather_cohort, report_people
from sonoset.generators.splits.people import identify_people
from sonoset.schemas import InputError
from sonoset.schemas.progress import Progress

NAMES = ["anna", "Bea", "cora", "dana", "émilie", "fay"]


def people(stems, stated=None, pattern=None):
    return identify_people({stem: stem for stem in stems}, stated or {}, pattern, "ask").subjects


def groups(subjects):
    return {
        frozenset(name for name in subjects if subjects[name] == own) for own in subjects.values()
    }


ALWAYS_CLEAR = [
    ("p{n:02}_visit1", "p{n:02}_visit2"),
    ("sub-{n:02}/ses-1/anat/sub-{n:02}_ses-1_dseg", "sub-{n:02}/ses-late/anat/sub-{n:02}_ses-late"),
    ("sub-{name}_acq-x", "derivatives/sub-{name}_acq-y"),
    ("p{n:02}_pre", "P{n:02}_POST", "p{n}"),
    ("{name}_pre", "{NAME}_post", "{name}Post"),
    ("pre/{name}", "post/{name}"),
    ("visit1/{name}", "visit 2/{name}"),
    ("2019/{name}", "2021-03-04/{name}"),
    ("{name}_20190304", "{name}-2021-11-30"),
    ("{name}/scan1", "{name}/scan2", "{name}/labels"),
    ("{name}/baseline", "{name}/follow-up", "{name}/6months"),
    ("patient {n}/a", "patient {n}/other"),
    ("Exam_{n:02}/Label_map_simple", "Exam_{n:02}/Label_map_detailed"),
    ("case{n}_left", "Case{n}_Right", "CASE{n}_LB"),
    ("P{n:02}LeftBreast", "P{n:02}RightBreast"),
    ("site2/{n}_0p5mm", "{n}_0p5mm_left"),
    ("x{name}pre", "X{NAME}POST"),
    ("{name}L", "{name}R"),
    ("left/{name}", "right/{name}"),
    ("{name}_t0", "{name}_t1", "{name}_v2"),
    ("p_{n}", "pc_{n}", "pcl_{n}", "pc_{n}_crop"),
    ("{name}_slice001", "{name}_slice002"),
    ("site1/{n:03}", "site_B/{n:03}_seg"),
    ("Exam_{n:02}",),
    ("{name}",),
    ("{n}",),
    ("{name}/labels",),
]
CLEAR_AMONG_MANY = [
    ("{name}/morning", "{name}/evening"),
    ("{name}_1", "{name}_2"),
    ("{name}", "{name} (1)"),
    ("{n:04}/a", "{n:04}/b"),
    ("{n:03}_1", "{n:03}_2"),
    ("duke_{name}",),
    ("scan_{n:02}",),
    ("pre/study{n}", "post/Study_{n}"),
    ("{n}0_{name}", "{n}1_{name}"),
]


def cohort_of(forms, count):
    return [
        frozenset(form.format(n=n, name=name, NAME=name.upper()) for form in forms)
        for n, name in enumerate(NAMES[:count], 1)
    ]


@pytest.mark.parametrize(
    ("forms", "count"),
    [*itertools.product(ALWAYS_CLEAR, (1, 2, 6)), *itertools.product(CLEAR_AMONG_MANY, (6,))],
    ids=str,
)
def test_each_persons_files_are_found_in_any_order(forms, count):
    expected = cohort_of(forms, count)
    stems = sorted(itertools.chain(*expected))
    found = people(stems)
    assert groups(found) == set(expected)
    random.Random(0).shuffle(stems)
    assert people(stems) == found


@pytest.mark.parametrize(
    ("forms", "count"),
    [
        *itertools.product(CLEAR_AMONG_MANY[:5], (2, 3)),
        (("morning/{name}", "evening/{name}"), 1),
        (("morning/{name}", "evening/{name}"), 6),
        (("1_{name}", "2_{name}"), 6),
        (("north/{n}", "south/{n}"), 6),
        (("anna_scan_{n:02}",), 6),
        (("v{n}",), 6),
        (("007_{n}",), 6),
        (("{name}_p1", "{name}_p2"), 6),
    ],
    ids=str,
)
def test_names_that_cannot_tell_are_asked_about(forms, count):
    with pytest.raises(InputError, match=r"cannot tell.*subject_pattern.*Or ask"):
        people(list(itertools.chain(*cohort_of(forms, count))))


def test_a_pattern_answers_and_stated_subjects_have_the_last_word():
    stems = ["morning/anna", "evening/Anna", "morning/bea", "evening/x"]
    found = people(stems, {"evening/x": "BEA"}, "/(.*)")
    assert groups(found) == {frozenset(stems[:2]), frozenset(stems[2:])}
    assert len(groups(people(stems, pattern="(.*)"))) == 4
    assert len(groups(people(stems, pattern="()"))) == 1
    assert len(groups(people(["p1_pre", "p1_post"], {"p1_post": "twin"}))) == 2
    with pytest.raises(InputError, match="no person in evening/Anna"):
        people(stems, pattern="morning/(.*)")


@pytest.mark.parametrize(
    ("form", "stray"),
    [
        ("{name}", "redo/anna"),
        ("{name}_smith", "smith_anna"),
        ("vol{n}", "redo_vol1"),
        ("{name}", "\u00c1nna"),
        ("{name}", "A\u0301nna_post"),
    ],
)
def test_one_name_of_another_form_joins_its_person(form, stray):
    stems = [form.format(n=n, name=name) for n, name in enumerate(NAMES, 1)]
    found = people([*stems, "uma", "vera", "wilma", "xenia", stray])
    assert found[stray] == found[stems[0]]
    assert len(groups(found)) >= 5


@pytest.mark.parametrize(
    ("first", "label"),
    [("p01_visit1", "p01_visit1"), ("anna_smith_left", "anna_smith"), ("p01/scan", "p01/scan")],
)
def test_a_stated_person_may_be_called_as_another_file_is(first, label):
    found = people([first, "bea_jones_left", "p02", "again"], {"again": label})
    assert groups(found) == set(map(frozenset, [(first, "again"), ["bea_jones_left"], ["p02"]]))
    assert len(groups(people([first, "again"], {"again": f"{label}_twin"}))) == 2


def test_a_file_of_an_earlier_version_is_matched_to_its_returning_person():
    stems = {each: each for each in ("p01_visit1", "patient_1_visit2", "p02", "p03", "stray")}
    absent = {"p01_visit1", "p02", "stray"}
    for pattern in (None, r"(\d+)"):
        found = identify_people(stems, {}, pattern, "ask", absent)
        assert set(found.subjects) == {"patient_1_visit2", "p03"}
        assert found.returning == (("p01_visit1", "patient_1_visit2"),)


def test_a_running_number_is_no_year():
    stems = {f"duke_{number}": f"duke_{number}" for number in range(1890, 1910)}
    found = identify_people(stems, {}, None, "ask")
    assert (len(groups(found.subjects)), found.numbered) == (20, tuple(stems))


def test_only_plain_numbers_may_be_slices_of_one_stack():
    plain = [f"img_{number}" for number in (1, 2, 10)]
    stems = [*plain, "average", "20_left", "20_right", "30/slice_1", "40/slice_1", "40/slice_2"]
    assert identify_people({stem: stem for stem in stems}, {}, None, "").numbered == tuple(plain)


def test_words_run_together_and_numbers_do_not():
    stems = [
        "anna_smith",
        "AnnaSmith",
        *(f"{n}_{visit}" for n in range(1, 12) for visit in (1, 11)),
    ]
    assert len(groups(people(stems))) == 12


def test_a_subject_is_called_as_its_files_are():
    assert set(people(["Exam_01", "Exam_05_left"]).values()) == {"Exam_01", "Exam_05"}
    assert set(people(["x/p01_visit1", "sub-07/anat/sub-07"]).values()) == {"p01", "sub_07"}


def test_new_files_join_an_earlier_version_or_are_left_out():
    earlier = {"a1": ("a", "train"), "b1": ("b", "test"), "c1": ("c", "test"), "d1": ("d", "train")}
    subjects = {"a1": "a", "a2": "A", "x": "x", "y": "a", "z": "z", "c1": "d", "d1": "d"}
    cohort = gather_cohort(subjects, [("x", "b1")], earlier)
    assert [cohort.subjects[name] for name in ("a2", "x", "z")] == ["a", "b", "z"]
    assert (cohort.places["b"], "z" in cohort.places, cohort.parted) == ("test", False, {"c", "d"})
    bridged = gather_cohort({"a1": "a", "y": "a"}, [("y", "b1")], earlier)
    assert (list(bridged.bridges), list(bridged.subjects)) == (["y"], ["a1"])


def test_who_is_whom_is_printed():
    class Notes(Progress, list):
        note = list.append

    notes = Notes()
    report_people({"p1_pre.npy": "p1", "p1_post.npy": "p1", "p2.npy": "p2"}, notes)
    assert notes[1:] == ["  p1: p1_post.npy, p1_pre.npy", "  one subject each: p2.npy"]
