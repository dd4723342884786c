import hashlib
import re

import pytest

from sonoset.generators.splits.patient_search import NamedImage, repeating_key
from sonoset.generators.splits.patients import header_patients, patient_keys
from sonoset.generators.splits.scan_names import copies_by_name

CLASSES = ("benign", "malignant")
CODES = ("QAQA", "QBQB", "Smith", "Jones", "Weber", "Rossi")


def key_in(names):
    return repeating_key([NamedImage("", name) for name in names], CLASSES)


def md5(number):
    return hashlib.md5(bytes([number])).hexdigest()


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
            han="张王李赵刘陈"[p],
            day=f"2021030{i + 1}",
            person_hash=md5(p),
            image_hash=md5(3 * p + i),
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
        "{han}三{i}.png",
        "R{p:03d}_{i}.png",
        "{view}{p:03d}{abc}.png",
        "{day}_1{p}.png",
        "{code}{day}.png",
        "{code} {day}/1.png",
        "{day}_{code}/1.png",
        "{p}_{day}/1.png",
        "{code}_visit{i}/{n}.png",
        "{code}_{label}/{i}.png",
        "{person_hash}/{i}.png",
        "{person_hash}_{i}.png",
        "{code}_{image_hash}.png",
        "a/b/c/d/e/f/g/{code}/{i}.png",
    ],
)
def test_a_patient_in_the_names_is_found_and_the_proposed_pattern_takes_it(pattern):
    patients = names_by(pattern)
    proposed = key_in(patients).pattern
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
        "IMG_{day}_10{p:02d}05.jpg",
        "Screenshot 2021-03-0{p} at 9.1{i}.22.png",
        "{day}_{p:03d}.png",
        "2021/03/0{p}/{i}.png",
        "img{n}_{p}00x{p}00.png",
        "img{n}_BIRADS_{p}.png",
        "fold_{p}/{label}/{n}.png",
    ],
)
def test_plainly_numbered_files_raise_no_question(pattern):
    assert key_in(names_by(pattern)) is None


@pytest.mark.parametrize(
    "pattern",
    ["{}/{}.png", "{}/s{}.png", "{}_{}.png", "train/{}/img_{:03d}.png", "{0}/{0:.1}{1}.png"],
)
@pytest.mark.parametrize("parts", [CLASSES, ("north", "south"), ("train", "test")])
def test_numbers_that_start_again_in_each_class_or_part_are_no_key(pattern, parts):
    names = [pattern.format(part, number) for part in parts for number in range(12)]
    assert key_in(names) is None
    some_known = [NamedImage("", name, name if n % 5 else None) for n, name in enumerate(names)]
    assert repeating_key(some_known, CLASSES) is None


def test_a_key_is_a_question_only_where_it_joins_more_than_is_known():
    def asks(identity, is_stated=False):
        names = names_by("bus_{p}-{abc}.png")
        images = [NamedImage("", name, identity(name, p), is_stated) for name, p in names.items()]
        return bool(repeating_key(images, CLASSES))

    assert not asks(lambda name, patient: patient)
    assert asks(lambda name, patient: name)
    assert asks(lambda name, patient: None if "-a" in name else patient)
    assert not asks(lambda name, patient: name, is_stated=True)


@pytest.mark.parametrize(("wards", "patients"), [(5, 50), (3, 6)])
def test_batches_of_known_patients_raise_no_question(wards, patients):
    images = [NamedImage("", f"ward{n // 2 % wards}/{n}.dcm", n // 2) for n in range(2 * patients)]
    assert repeating_key(images, CLASSES) is None


@pytest.mark.parametrize(("pattern", "asks"), [("{code}", True), ("9900{p}", True), ("{p}", False)])
def test_a_name_or_a_record_number_is_one_key_in_all_sources_and_a_counter_is_not(pattern, asks):
    images = [NamedImage(site, name) for site in "ab" for name in names_by(pattern + ".png")]
    assert bool(repeating_key(images, CLASSES)) == asks


@pytest.mark.parametrize(
    ("first", "second", "are_one"),
    [
        ("Müller, Anna", "anna muller", True),
        ("Mc Donald", "McDonald", True),
        ("P7_L", "p007 right", True),
        ("P7_visit1", "P7", True),
        ("P7_L", "P8_L", False),
        ("ALWI", "WILA", False),
        ("1-12", "12-1", False),
    ],
)
def test_identifiers_are_compared_loosely(first, second, are_one):
    assert bool(set(patient_keys(first)) & set(patient_keys(second))) == are_one


def test_a_header_names_the_patient_by_identifier_and_by_name_with_date_of_birth():
    def are_one(first, second):
        return bool(set(header_patients(*first)) & set(header_patients(*second)))

    assert are_one(("00123", "Doe^Jane", ""), ("123", "", ""))
    assert are_one(("1", "Doe^Jane", "1970"), ("2", "DOE^JANE^^", "1970"))
    assert not are_one(("1", "Doe^Jane", ""), ("2", "Doe^Jane", ""))
    assert not are_one(("", "Doe^Jane", "1970"), ("", "Doe^Jane", "1971"))
    assert header_patients("000000", "Anonymous^^", "") == []


def test_augmented_copies_are_linked_by_name_and_plain_numbers_are_not():
    names = ["train/a/s1.png", "test/a/s1_flip.png", "train/a/s1_aug_2_rot90.jpg", "train/b/s1.png"]
    names += ["train/a/2.png", "test/a/2.png"]
    assert copies_by_name(names) == [(0, 0), (0, 1), (0, 2)]
