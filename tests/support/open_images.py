"""A stand-in for Open Images' two hosts, on loopback."""

import contextlib
import csv
import hashlib
import io
import threading
import time
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
from PIL import Image

LISTING_PATH = "/lists/train/train-images-boxable-with-rotation.csv"
HEADING = (
    "ImageID,Subset,OriginalURL,OriginalLandingURL,License,AuthorProfileURL,Author,Title,"
    "OriginalSize,OriginalMD5,Thumbnail300KURL,Rotation"
)


def image_ids(count):
    return [hashlib.sha256(str(index).encode()).hexdigest()[:16] for index in range(count)]


def photo_bytes(image_id):
    pixels = np.random.default_rng(int(image_id, 16)).integers(0, 256, (12, 16, 3), np.uint8)
    file = io.BytesIO()
    Image.fromarray(pixels).resize((192, 144)).save(file, "JPEG")
    return file.getvalue()


def listing_row(image_id):
    page, licence = f"https://photos.example/{image_id}", "https://licences.example/by/2.0/"
    author, title = f"Zoë {image_id}", 'Rain, "again"\nand again'
    return [image_id, "train", "", page, licence, "", author, title, "1", "", "", "0.0"]


def listing_bytes(ids):
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([HEADING.split(","), *map(listing_row, ids)])
    return text.getvalue().encode()


class Source(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, ids):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.ids = ids
        self.listing = listing_bytes(ids)
        self.faults = defaultdict(list)
        """By id or "listing", what the next requests meet: a status, a delay, or a named fault."""
        self.missing = set()
        self.requests = []
        self.ranges = []
        self.gate = None
        """A barrier that every request for a photo must pass."""
        address = f"http://127.0.0.1:{self.server_port}"
        self.urls = {"photos_url": f"{address}/photos", "metadata_url": f"{address}/lists/"}

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        source = self.server
        photo = self.path.removeprefix("/photos/train/").removesuffix(".jpg")
        name = "listing" if self.path == LISTING_PATH else photo
        source.requests.append(name)
        fault = source.faults[name].pop(0) if source.faults[name] else None
        if isinstance(fault, float):
            time.sleep(fault)
        if isinstance(fault, int):
            return self.reply(fault, b"")
        if fault == "page":
            return self.reply(200, b"<html>Sign in</html>", kind="text/html")
        if name == "listing":
            start = 0
            if self.headers["If-Range"] == self.etag():
                start = int(self.headers["Range"].removeprefix("bytes=").rstrip("-"))
            source.ranges.append(start)
            return self.reply(206 if start else 200, source.listing[start:], fault, "text/csv")
        if name in source.missing or name not in source.ids:
            return self.reply(404, b"")
        if source.gate:
            source.gate.wait()
        data = photo_bytes(name)
        self.reply(200, data[: len(data) // 2] if fault == "damaged" else data, fault)

    def etag(self):
        return f'"{hashlib.sha256(self.server.listing).hexdigest()}"'

    def reply(self, status, body, fault=None, kind="image/jpeg"):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        if kind == "text/csv":
            self.send_header("ETag", self.etag())
        self.end_headers()
        self.close_connection = fault in ("dropped", "replaced")
        if fault == "replaced":
            self.server.listing = listing_bytes(self.server.ids[::-1])
        self.wfile.write(body[: len(body) // 2] if self.close_connection else body)

    def log_message(self, *arguments):
        pass


@contextlib.contextmanager
def serve_open_images(count):
    with Source(image_ids(count)) as source:
        threading.Thread(target=source.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield source
        finally:
            source.shutdown()
