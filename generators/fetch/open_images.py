"""Photos from Open Images with their attribution, in the layout of FiftyOne's zoo."""

from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path

from ...schemas import InputError, Progress, SonosetError
from ..job.atomic import replacing
from ..photos.attribution import LISTINGS
from ..plan import digest
from .catalogue import Entry, add_credits, in_seeded_order
from .downloads import download_listing, download_photo, open_client

PHOTOS_URL = "https://open-images-dataset.s3.amazonaws.com"
METADATA_URL = "https://storage.googleapis.com/openimages/2018_04"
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
    progress, folder = progress or Progress(), Path(out) / split
    work, source = Path(out) / WORK_FOLDER / split, f"{photos_url.rstrip('/')}/{split}"

    def fetch(entry: Entry) -> str:
        """Returns the field of `Fetched` that counts this photo."""
        photo = folder / "data" / f"{entry[0]}.jpg"
        if photo.is_file():
            return "already_there"
        if not (content := download_photo(client, f"{source}/{photo.name}")):
            return "missing"
        with replacing(photo, work / f"{entry[0]}.part") as partial:
            partial.write_bytes(content)
        return "downloaded"

    for each in (folder / "data", folder / "metadata", work):
        each.mkdir(parents=True, exist_ok=True)
    counts, found = {"downloaded": 0, "already_there": 0, "missing": 0}, 0
    # Unlike an executor, this pool does not wait for a stalled download after an error or Ctrl-C.
    with open_client(workers) as client, ThreadPool(workers) as pool:
        listing_url = f"{metadata_url.rstrip('/')}/{split}/{LISTINGS[split]}"
        if not (listing := work / f"listing-{digest(listing_url)[:16]}.csv").exists():
            with replacing(listing) as partial, partial.open("wb") as file:
                download_listing(client, listing_url, file, progress)
        progress.note(f"Choosing {count:,} photos from the list.")
        candidates = _candidates(listing, listing_url, seed, count)
        # No more are requested than are still needed, so the order of the replies has no effect.
        while entries := candidates[found + counts["missing"] : count + counts["missing"]]:
            # The credits come first, so that no kill leaves a photo without its own.
            add_credits(folder / "metadata" / "image_ids.csv", entries)
            progress.start("Fetching photos", count, found)
            for outcome in pool.imap_unordered(fetch, entries):
                counts[outcome] += 1
                found += outcome != "missing"
                progress.advance(outcome != "missing")
                if counts["missing"] > found + MAX_MISSING_LEAD:
                    raise SonosetError(
                        f"{counts['missing']:,} photos are missing at {source}, and {found:,} "
                        "were found. Is that the right address?"
                    )
    if found < count:
        raise SonosetError(f"{source} has only {found:,} of the {count:,} photos asked for.")
    return Fetched(**counts, others=sum(1 for _ in folder.glob("data/*.jpg")) - count)


def _candidates(listing: Path, url: str, seed: int, count: int) -> list[Entry]:
    """All that a run can ask for: `count` photos, and as many missing ones as it tolerates."""
    try:
        return in_seeded_order(listing, seed, most=2 * count + MAX_MISSING_LEAD)
    except InputError as error:
        listing.unlink()
        raise InputError(str(error).replace(str(listing), url)) from error
