"""Photos from Open Images with their attribution, in the layout of FiftyOne's zoo."""

import contextlib
import os
import uuid
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

import httpx2

from ...schemas.errors import InputError, SonosetError
from ...schemas.progress import Progress
from ..job.atomic import replacing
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
"""The run stops when missing photos outnumber found ones by this many: the address is wrong."""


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
    """Download photos from Open Images, with their attribution. A second call resumes.

    Args:
        count: How many photos. The first `count` that exist, in the seeded order, are taken.
        out: The folder to fill. Photos go into `out/<split>/data/`.
        seed: Orders the whole list of photos.
        split: Open Images' "train", "validation" or "test".
        workers: How many downloads run at a time.
        photos_url: The address that holds `<split>/<id>.jpg`.
        metadata_url: The address that holds the official CSV lists.
        progress: Receives progress reports.

    Returns:
        Counts of the photos that were downloaded, already there and missing.
    """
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
        downloaded, missing = _download_photos(
            client, base, candidates, folder, count, workers, progress
        )
    present = sum(name.endswith(".jpg") for name in os.listdir(folder.photos))
    return Fetched(downloaded, count - downloaded, missing, present - count)


class _Folder:
    """The output folder. Photos stay in a hidden folder until their credits are written."""

    def __init__(self, out: Path, split: str) -> None:
        self.photos = out / split / "data"
        self.credits = out / split / "metadata" / "image_ids.csv"
        self.work = out / WORK_FOLDER / split
        self.chosen: dict[int, Entry] = {}
        """The photos on disk, by their position in the seeded order."""

    def scratch(self) -> Path:
        self.work.mkdir(parents=True, exist_ok=True)
        return self.work / f"{uuid.uuid4().hex}.part"

    def has(self, name: str) -> bool:
        return (self.photos / name).is_file() or (self.work / name).is_file()

    def store(self, name: str, data: bytes) -> None:
        with replacing(self.work / name, self.scratch()) as partial:
            partial.write_bytes(data)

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
        with replacing(listing, folder.scratch()) as partial, partial.open("wb") as file:
            download_listing(client, url, file, progress)
    progress.note(f"Choosing {count:,} photos from the list.")
    try:
        yield from in_seeded_order(listing, seed, batch=count + count // 10 + 1000)
    except InputError as error:
        listing.unlink()
        raise InputError(str(error).replace(str(listing), url)) from error


def _download_photos(
    client: httpx2.Client,
    base_url: str,
    candidates: Iterator[Entry],
    folder: _Folder,
    count: int,
    workers: int,
    progress: Progress,
) -> tuple[int, int]:
    """Download until `count` photos are chosen. Return how many were downloaded, and missing.

    No more are requested than are still needed, so the order of the replies cannot change which
    photos are chosen.
    """
    pending: dict[Future[bool], tuple[int, Entry]] = {}
    downloaded = missing = 0
    remaining = enumerate(candidates)

    def download(name: str) -> bool:
        data = download_photo(client, f"{base_url}/{name}")
        if data is not None:
            folder.store(name, data)
        return data is not None

    executor = ThreadPoolExecutor(workers)
    try:
        while len(folder.chosen) < count:
            has_room = len(pending) < min(workers, count - len(folder.chosen))
            if has_room and (candidate := next(remaining, None)):
                place, entry = candidate
                if place == 0:
                    progress.start("Fetching photos", count)
                if folder.has(_file_name(entry)):
                    folder.chosen[place] = entry
                    progress.advance()
                else:
                    pending[executor.submit(download, _file_name(entry))] = candidate
                continue
            if not pending:
                raise SonosetError(
                    f"{base_url} has only {len(folder.chosen):,} of the {count:,} photos asked for."
                )
            finished = next(as_completed(pending))
            place, entry = pending.pop(finished)
            if finished.result():
                folder.chosen[place] = entry
                downloaded += 1
                progress.advance()
            elif (missing := missing + 1) > len(folder.chosen) + MAX_MISSING_LEAD:
                raise SonosetError(
                    f"{missing:,} photos are missing at {base_url}, and {len(folder.chosen):,} "
                    "were found. Is that the right address?"
                )
    finally:
        # After an error or Ctrl-C, a stalled download must not delay crediting the finished ones.
        executor.shutdown(wait=False)
    return downloaded, missing
