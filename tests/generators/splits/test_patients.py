import re

import pytest

from sonoset.generators.splits.patients import header_patient, repeating_key
from sonoset.generators.splits.scan_names import copies_by_name

CLASSES = ("benign", "malignant")
CODES = ("QAQA", "QBQB", "Smith", "Jones", "Weber", "Rossi")


def names_by(pattern):
    """Six patients with three images each, by name."""
    return {
        pattern.format(
            p=p + 1,
            code=CODES[p],
            i=i,
            n=3 * p + i,
            label=CLASSES[p % 2],
            view="LRL"[i],
            abc="abc"[i],
        ): p
        for p in range(6)
        for i in range(3)
    }


@pytest.mark.parametrize(
    "pattern",
    [
        "images/{code}_{i:03d}.png",
        "{label}/{code}_{n}.png",
        "{code}{i:03d}.png",
        "P{p:03d}_{i}.png",
        "{p}{abc}.png",
        "case{p}{view}.png",
        "{label}_{p}_{i}.png",
        "bus_{p:04d}-{view}.png",
        "{view}_{p:03d}.png",
        "{n:03d}_{code}.png",
        "img{n}_patient{p}.png",
        "{label}/{code}/{i}.png",
        "export/MRN99{p}/study/IM{n}",
        "visit{i}/{p:03d}.png",
        "US 2021 {code} ({i}).jpg",
    ],
)
def test_a_patient_in_the_names_is_found_and_the_proposed_pattern_takes_it(pattern):
    patients = names_by(pattern)
    proposed = repeating_key(dict.fromkeys(patients), CLASSES).pattern
    keys = {(patient, re.search(proposed, name)[1]) for name, patient in patients.items()}
    assert len(keys) == len({key for _, key in keys}) == 6


@pytest.mark.parametrize(
    "pattern",
    [
        "{n}.png",
        "case{n:03d}.png",
        "IMG_{n:04d}.JPG",
        "{label}/{label} ({n}).png",
        "{label}/{n}.png",
        "{label}_{n}.png",
        "train/{label}/s{p}_aug_{i}.png",
        "{label}/s{p}_png.rf.{n:032x}.jpg",
        "{n}f3a9c0d1e2b4a5f60718-{n}.png",
    ],
)
def test_plainly_numbered_files_raise_no_question(pattern):
    assert repeating_key(dict.fromkeys(names_by(pattern)), CLASSES) is None


@pytest.mark.parametrize(
    "pattern",
    ["{}/{}.png", "{}/s{}.png", "{}_{}.png", "train/{}/img_{:03d}.png", "{0}/{0:.1}{1}.png"],
)
@pytest.mark.parametrize("parts", [CLASSES, ("north", "south"), ("train", "test")])
def test_numbers_that_start_again_in_each_class_or_part_are_no_key(pattern, parts):
    names = [pattern.format(part, number) for part in parts for number in range(12)]
    assert repeating_key(dict.fromkeys(names), CLASSES) is None


def test_a_key_that_a_tables_cases_already_follow_raises_no_question():
    cases = {name: str(patient) for name, patient in names_by("bus_{p}-{abc}.png").items()}
    assert repeating_key(cases, CLASSES) is None
    assert repeating_key({name: name for name in cases}, CLASSES)


def test_a_header_names_the_patient_by_identifier_or_else_by_name():
    assert header_patient("00123", "Doe^Jane", "") == header_patient("123", "", "")
    assert header_patient("", "Doe^Jane", "1970") == header_patient("ANON", "DOE^JANE^^", "1970")
    assert header_patient("", "Doe^Jane", "1970") != header_patient("", "Doe^Jane", "1971")
    assert header_patient("000000", "Anonymous^^", "") is None


def test_augmented_copies_are_linked_by_name_and_plain_numbers_are_not():
    names = ["train/a/s1.png", "test/a/s1_flip.png", "train/a/s1_aug_2_rot90.jpg", "train/b/s1.png"]
    names += ["train/a/2.png", "test/a/2.png"]
    assert copies_by_name(names) == [(0, 0), (0, 1), (0, 2)]
