import csv
import hashlib
import signal
import subprocess
import threading
import time
import tracemalloc
from pathlib import Path

import pytest

from sonoset.cards import generate
from sonoset.generators.fetch import downloads as fetch_http
from sonoset.generators.fetch.catalogue import in_seeded_order
from sonoset.generators.fetch.open_images import (
    MAX_MISSING_LEAD,
    WORK_FOLDER,
    Fetched,
    fetch_open_images,
)
from sonoset.schemas.errors import InputError, SonosetError
from support.commands import command_line, sonoset
from support.folders import rows_by_split
from support.open_images import (
    HEADING,
    image_ids,
    listing_bytes,
    listing_row,
    photo_bytes,
    serve_open_images,
)
from support.photos import tiny_recipe


@pytest.fixture
def source(monkeypatch):
    monkeypatch.setattr(fetch_http, "FIRST_WAIT_SECONDS", 0.001)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with serve_open_images(300) as source:
        yield source


def order(ids, seed=0):
    """The documented rule: a later release must choose the same photos."""
    return sorted(ids, key=lambda each: hashlib.sha256(f"{seed} {each}".encode()).digest())


def assert_holds(out, ids):
    """Exactly these photos, whole and credited, and nothing half-written anywhere."""
    photos = {path.stem: path.read_bytes() for path in out.glob("train/data/*")}
    assert photos == {each: photo_bytes(each) for each in ids}
    with (out / "train/metadata/image_ids.csv").open(encoding="utf-8", newline="") as stream:
        heading, *rows = csv.reader(stream)
    assert heading == HEADING.split(",")
    assert all(rows.count(listing_row(each)) == 1 for each in ids)
    assert {path.suffix for path in out.glob(f"{WORK_FOLDER}/*/*")} <= {".csv"}


def arguments(source, out, count):
    options = [f"--{name.replace('_', '-')}={url}" for name, url in source.urls.items()]
    return ["fetch", "open-images", f"--count={count}", f"--out={out}", *options]


@pytest.mark.parametrize(("seed", "workers"), [(0, 1), (0, 16), (7, 4)])
def test_the_seed_alone_chooses_among_the_photos_that_exist(source, tmp_path, seed, workers):
    ids = order(source.ids, seed)
    source.missing = {ids[0], ids[5], ids[11]}
    source.faults |= {
        ids[1]: [0.2],
        ids[2]: [500, 503, 429],
        ids[3]: ["dropped"],
        ids[4]: ["damaged"],
        ids[6]: ["damaged"] * fetch_http.ATTEMPTS,
    }

    fetched = fetch_open_images(12, tmp_path, seed=seed, workers=workers, **source.urls)

    assert fetched == Fetched(downloaded=12, already_there=0, missing=4, others=0)
    assert_holds(tmp_path, set(ids[:16]) - source.missing - {ids[6]})
    assert set(source.requests) == {"listing", *ids[:16]}


def test_downloads_overlap(source, tmp_path):
    source.gate = threading.Barrier(8, timeout=10)
    fetch_open_images(8, tmp_path, workers=8, **source.urls)
    assert not source.gate.broken


def test_a_stalled_reply_is_asked_for_again(source, tmp_path, monkeypatch):
    monkeypatch.setattr(fetch_http, "TIMEOUT_SECONDS", 0.3)
    first = order(source.ids)[0]
    source.faults[first] = [30.0]
    fetch_open_images(1, tmp_path, **source.urls)
    assert source.requests.count(first) > 1
    assert_holds(tmp_path, [first])


def test_a_larger_count_extends_a_smaller_one_and_none_deletes(source, tmp_path):
    ids = order(source.ids)
    fetch_open_images(5, tmp_path, **source.urls)
    source.requests.clear()

    assert fetch_open_images(9, tmp_path, **source.urls) == Fetched(4, 5, 0, 0)
    assert fetch_open_images(3, tmp_path, **source.urls) == Fetched(0, 3, 0, 6)

    assert sorted(source.requests) == sorted(ids[5:9])
    assert_holds(tmp_path, ids[:9])


@pytest.mark.parametrize(
    ("faults", "message"),
    [([503] * 7, "503"), ([403], "403"), (["page"], "page")],
)
def test_a_failure_stops_the_run_and_the_next_one_finishes(source, tmp_path, faults, message):
    ids = order(source.ids)
    source.faults[ids[4]] = list(faults)
    with pytest.raises(SonosetError, match=f"{ids[4]}.jpg .*{message}"):
        fetch_open_images(5, tmp_path, workers=1, **source.urls)
    assert_holds(tmp_path, ids[:4])

    assert fetch_open_images(8, tmp_path, **source.urls) == Fetched(4, 4, 0, 0)
    assert_holds(tmp_path, ids[:8])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_command_shows_no_uncredited_photo_and_resumes(source, tmp_path, stop):
    ids = order(source.ids)
    source.faults[ids[5]] = [120.0]
    with subprocess.Popen(command_line(*arguments(source, tmp_path, 8), "--workers=1")) as process:
        while ids[5] not in source.requests and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(stop)
        assert process.wait(timeout=20) != 0
    assert_holds(tmp_path, ids[:5])

    assert fetch_open_images(8, tmp_path, **source.urls) == Fetched(3, 5, 0, 0)
    assert_holds(tmp_path, ids[:8])


def test_a_dropped_list_goes_on_from_its_last_byte(source, tmp_path):
    source.faults["listing"] = ["dropped", 503]
    fetch_open_images(20, tmp_path, **source.urls)
    assert source.ranges == [0, len(source.listing) // 2]
    assert_holds(tmp_path, order(source.ids)[:20])


def test_a_list_that_changed_meanwhile_starts_again(source, tmp_path):
    source.faults["listing"] = ["replaced"]
    fetch_open_images(20, tmp_path, **source.urls)
    assert_holds(tmp_path, order(source.ids)[:20])


def test_a_wrong_list_is_named_and_not_kept(source, tmp_path):
    source.listing = b"Name,Size\na,1\n"
    with pytest.raises(InputError, match=r"^http://127.*\.csv"):
        fetch_open_images(1, tmp_path, **source.urls)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_only_real_ids_count_and_each_once(source, tmp_path):
    real = source.ids[:3]
    source.listing = listing_bytes(["../../outside", f"{real[0]}/..", *real, *real])
    with pytest.raises(SonosetError, match=r"\b3\b.*\b4\b"):
        fetch_open_images(4, tmp_path, **source.urls)
    assert sorted(source.requests) == sorted(["listing", *real])
    assert_holds(tmp_path, real)


def test_a_wrong_address_does_not_walk_the_whole_list(source, tmp_path):
    source.missing = set(source.ids)
    with pytest.raises(SonosetError, match=source.urls["photos_url"]):
        fetch_open_images(5, tmp_path, **source.urls)
    assert len(source.requests) < 210


def test_rows_are_added_below_the_table_that_the_zoo_or_a_spreadsheet_left(source, tmp_path):
    ids = order(source.ids)
    table = tmp_path / "train/metadata/image_ids.csv"
    table.parent.mkdir(parents=True)
    earlier = b"\xef\xbb\xbf" + listing_bytes([ids[99], ids[0]]).rstrip()
    table.write_bytes(earlier)

    fetch_open_images(2, tmp_path, **source.urls)

    assert table.read_bytes().startswith(earlier)
    with table.open(encoding="utf-8", newline="") as stream:
        assert [row[0] for row in csv.reader(stream)][1:] == [ids[99], ids[0], ids[1]]
    table.write_text("Author;ImageID\n")
    with pytest.raises(InputError, match=table.name):
        fetch_open_images(3, tmp_path, **source.urls)


@pytest.mark.parametrize(
    "options", [{"count": 0}, {"count": 10**7}, {"split": "../x"}, {"workers": 0}]
)
def test_bad_options_are_refused_before_any_request(source, tmp_path, options):
    with pytest.raises(InputError):
        fetch_open_images(**{"count": 1, "out": tmp_path} | options, **source.urls)
    assert not source.requests


def test_a_run_finishes_with_as_many_missing_photos_as_it_tolerates(source, tmp_path):
    ids = order(source.ids)
    source.missing = set(ids[4 : 8 + MAX_MISSING_LEAD])
    fetched = fetch_open_images(5, tmp_path, workers=1, **source.urls)
    assert fetched.missing == len(source.missing)
    assert_holds(tmp_path, [*ids[:4], ids[8 + MAX_MISSING_LEAD]])


def test_repeated_rows_do_not_change_the_order(tmp_path):
    ids = image_ids(50)
    (tmp_path / "list.csv").write_bytes(listing_bytes(ids + ids[:20]))
    assert [entry[0] for entry in in_seeded_order(tmp_path / "list.csv", 0, 70)] == order(ids)


def test_the_list_is_never_held_in_memory(tmp_path):
    size = (tmp_path / "list.csv").write_bytes(listing_bytes(image_ids(30_000)))
    in_seeded_order(tmp_path / "list.csv", 0, 100)  # Imports are not counted.
    tracemalloc.start()
    try:
        in_seeded_order(tmp_path / "list.csv", 0, 100)
        assert tracemalloc.get_traced_memory()[1] < size / 2
    finally:
        tracemalloc.stop()


def test_two_ranks_fetch_once_and_the_photos_keep_their_credit_in_a_dataset(source, tmp_path):
    result = sonoset(*arguments(source, tmp_path / "fetched", 4), ranks=2)
    assert result.stdout.count("4 downloaded") == 1, result.stderr
    assert len(source.requests) == 5

    recipe = tiny_recipe(train=4, validation=0, test=0)
    manifest = generate(recipe, [tmp_path / "fetched"], tmp_path / "out")

    assert manifest.provenance.unattributed_photos == 0
    for row in rows_by_split(tmp_path / "out")["train"]:
        assert row["author"] == f"Zoë {Path(row['source']).stem}"
