"""Xet's storage, enough to rebuild the files that the real `hf_xet` client uploads.

The client sends xorbs, which are runs of compressed chunks, and then a shard, which says which
chunks make up each file.
"""

import io
import struct

import numpy as np
import pyarrow

_RECORD_BYTES = 48
_HAS_VERIFICATION, _HAS_SHA256 = 1 << 31, 1 << 30


def xorb_chunks(body):
    stream, chunks = io.BytesIO(body), []
    while (header := stream.read(8)) and not header.startswith(b"XETBLOB"):
        stored = stream.read(int.from_bytes(header[1:4], "little"))
        scheme, size = header[4], int.from_bytes(header[5:], "little")
        chunk = pyarrow.decompress(stored, size, "lz4", asbytes=True) if scheme else stored
        chunks.append(_ungrouped(chunk) if scheme == 2 else chunk)
    return chunks


def _ungrouped(chunk):
    """Scheme 2 puts every fourth byte together before it compresses."""
    restored = np.empty(len(chunk), np.uint8)
    restored[np.argsort(np.arange(len(chunk)) % 4, kind="stable")] = np.frombuffer(chunk, np.uint8)
    return restored.tobytes()


def shard_files(body, xorbs):
    """Each file's bytes by its Xet hash. `xorbs` holds each xorb's chunks by its hash."""
    stream, files = io.BytesIO(body[_RECORD_BYTES:]), {}
    while (header := stream.read(_RECORD_BYTES))[:32] != b"\xff" * 32:
        flags, count = struct.unpack("<2I", header[32:40])
        chunks = []
        for _ in range(count):
            xorb, _, _, start, end = struct.unpack("<32s4I", stream.read(_RECORD_BYTES))
            chunks += xorbs[_hex(xorb)][start:end]
        files[_hex(header[:32])] = b"".join(chunks)
        extras = count * bool(flags & _HAS_VERIFICATION) + bool(flags & _HAS_SHA256)
        stream.read(_RECORD_BYTES * extras)
    return files


def _hex(digest):
    return "".join(f"{word:016x}" for word in struct.unpack("<4Q", digest))
