"""Photos from Open Images with their attribution, in the layout of FiftyOne's zoo."""

import contextlib
import os
import queue
import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path

import httpx2

from ...schemas.errors import InputError, SonosetError
from ...schemas.progress import Progress
from ..plan import digest
from .catalogue import Entry, add_credits, check_credits, in_seeded_order
from .downloads import download_listing, download_photo, open_client

PHOTOS_URL = "https://open-images-dataset.s3.amazonaws.com"
METADATA_URL = "https://storage.googleapis.com/openimages/2018_04"
LISTINGS = {
    "train": "train/train-images-boxable-with-rotation.csv",
    "validation": "validation/validation-images-with-rotation.csv",
    "test": "test/test-images-with-rotation.csv",
}
SPLIT_SIZES = {"train": 1_743_042, "validation": 41_620, "test": 125_436}

WORK_FOLDER = ".sonoset-fetch"
MAX_WORKERS = 128
MAX_MISSING_LEAD = 200
"""By how many the missing photos may outnumber the found, before the address is doubted."""


@dataclass(frozen=True)
class Fetched:
    downloaded: int
    already_there: int
    missing: int
    """Listed photos that the source lacks or holds damaged. The next ones took their place."""
    others: int
    """Photos in the split's folder that this seed and count do not choose. They are left alone."""


def fetch_open_images(
    count: int,
    out: Path | str,
    *,
    seed: int = 0,
    split: str = "train",
    workers: int = 16,
    photos_url: str = PHOTOS_URL,
    metadata_url: str = METADATA_URL,
    progress: Progress | None = None,
) -> Fetched:
    """Put the first `count` photos of the seed's order that exist into `out/<split>/data/`."""
    if split not in LISTINGS:
        raise InputError(f"The split must be one of {', '.join(LISTINGS)}.")
    if not 1 <= count <= SPLIT_SIZES[split]:
        raise InputError(f"The count must be from 1 to {SPLIT_SIZES[split]:,}, all of {split}.")
    if not 1 <= workers <= MAX_WORKERS:
        raise InputError(f"The number of workers must be from 1 to {MAX_WORKERS}.")
    progress = progress or Progress()
    folder = _Folder(Path(out), split)
    check_credits(folder.credits)
    with open_client(workers) as client, contextlib.closing(folder):
        url = f"{metadata_url.rstrip('/')}/{LISTINGS[split]}"
        candidates = _candidates(client, url, folder, seed, count, progress)
        base = f"{photos_url.rstrip('/')}/{split}"
        downloaded, missing = _fill(client, base, candidates, folder, count, workers, progress)
    present = sum(name.endswith(".jpg") for name in os.listdir(folder.photos))
    return Fetched(downloaded, count - downloaded, missing, present - count)


class _Folder:
    """Photos wait out of sight until their credits are written, so none is ever without."""

    def __init__(self, out: Path, split: str) -> None:
        self.photos = out / split / "data"
        self.credits = out / split / "metadata" / "image_ids.csv"
        self.work = out / WORK_FOLDER / split
        self.chosen: dict[int, Entry] = {}
        """By their place in the seed's order."""

    def scratch(self) -> Path:
        self.work.mkdir(parents=True, exist_ok=True)
        return self.work / f"{uuid.uuid4().hex}.part"

    def has(self, name: str) -> bool:
        return (self.photos / name).is_file() or (self.work / name).is_file()

    def store(self, name: str, data: bytes) -> None:
        scratch = self.scratch()
        scratch.write_bytes(data)
        scratch.replace(self.work / name)

    def close(self) -> None:
        entries = [entry for _, entry in sorted(self.chosen.items())]
        try:
            if entries:
                self.photos.mkdir(parents=True, exist_ok=True)
                add_credits(self.credits, entries, self.scratch())
            for name in map(_file_name, entries):
                with contextlib.suppress(FileNotFoundError):
                    (self.work / name).replace(self.photos / name)
        finally:
            for scratch in self.work.glob("*.part"):
                scratch.unlink(missing_ok=True)


def _file_name(entry: Entry) -> str:
    return f"{entry[0]}.jpg"


def _candidates(
    client: httpx2.Client, url: str, folder: _Folder, seed: int, count: int, progress: Progress
) -> Iterator[Entry]:
    listing = folder.work / f"listing-{digest(url)[:16]}.csv"
    if not listing.exists():
        scratch = folder.scratch()
        with scratch.open("wb") as file:
            download_listing(client, url, file, progress)
        scratch.replace(listing)
    progress.note(f"Choosing {count:,} photos from the list.")
    try:
        yield from in_seeded_order(listing, seed, batch=count + count // 10 + 1000)
    except InputError as error:
        listing.unlink()
        raise InputError(str(error).replace(str(listing), url)) from error


def _fill(
    client: httpx2.Client,
    base_url: str,
    candidates: Iterator[Entry],
    folder: _Folder,
    count: int,
    workers: int,
    progress: Progress,
) -> tuple[int, int]:
    """Download until `count` photos are chosen, and say how many were downloaded and missing.

    No more are asked for than are still needed, so the order of the replies cannot matter.
    """
    replies: queue.SimpleQueue[tuple[int, Entry, bytes | None] | BaseException]
    replies = queue.SimpleQueue()
    waiting = downloaded = missing = 0
    remaining = enumerate(candidates)

    def download(place: int, entry: Entry) -> tuple[int, Entry, bytes | None]:
        return place, entry, download_photo(client, f"{base_url}/{_file_name(entry)}")

    # Unlike an executor's threads, a pool's do not hold up the exit after Ctrl-C. They only read.
    with ThreadPool(workers) as pool:
        while len(folder.chosen) < count:
            room = waiting < min(workers, count - len(folder.chosen))
            if room and (candidate := next(remaining, None)):
                place, entry = candidate
                if place == 0:
                    progress.start("Fetching photos", count)
                if folder.has(_file_name(entry)):
                    folder.chosen[place] = entry
                    progress.advance()
                else:
                    pool.apply_async(download, candidate, {}, replies.put, replies.put)
                    waiting += 1
                continue
            if not waiting:
                raise SonosetError(
                    f"{base_url} has only {len(folder.chosen):,} of the {count:,} photos asked for."
                )
            reply = replies.get()
            waiting -= 1
            if isinstance(reply, BaseException):
                raise reply
            place, entry, data = reply
            if data is not None:
                folder.store(_file_name(entry), data)
                folder.chosen[place] = entry
                downloaded += 1
                progress.advance()
            elif (missing := missing + 1) > len(folder.chosen) + MAX_MISSING_LEAD:
                raise SonosetError(
                    f"{missing:,} photos are missing at {base_url}, and {len(folder.chosen):,} "
                    "were found. Is that the right address?"
                )
    return downloaded, missing
