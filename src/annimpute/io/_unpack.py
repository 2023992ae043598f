"""Decompression with limits on the size."""

import bz2
import gzip
import lzma
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from annimpute.io._request import ReadRequest, translate_corruption_errors

_OPENERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
# Measurements have a compression ratio of about 3, and very sparse counts one below 100.
_MAX_COMPRESSION_RATIO = 250
_MAX_UNCHECKED_BYTES = 64e6


def read_signature(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(1024)


def is_web_page(signature: bytes) -> bool:
    content = signature.lstrip(b"\xef\xbb\xbf \t\r\n").lower()
    return content.startswith((b"<!doctype", b"<html", b"<?xml", b"<head"))


def check_unpacked_size(request: ReadRequest, unpacked_bytes: int, packed_bytes: int) -> None:
    request.check_size(unpacked_bytes)
    if unpacked_bytes > max(_MAX_UNCHECKED_BYTES, _MAX_COMPRESSION_RATIO * packed_bytes):
        cause = f"The file unpacks to over {_MAX_COMPRESSION_RATIO} times its size, which exceeds the limit."
        raise ValueError(f"{cause} If you trust it, unpack it yourself.")


@contextmanager
def open_decompressed(request: ReadRequest) -> Iterator[Path]:
    """Yield `request.path` or, if it is compressed, a temporary copy that passed the integrity check."""
    signature = read_signature(request.path)
    opener = next((opener for magic, opener in _OPENERS.items() if signature.startswith(magic)), None)
    request.check_size(request.path.stat().st_size)
    if opener is None:
        yield request.path
        return
    with tempfile.TemporaryDirectory(prefix="annimpute-") as directory:
        path = Path(directory, "unpacked")
        with request.path.open("rb") as packed, opener(packed) as source, path.open("wb") as target:
            while block := _read_block(source):
                target.write(block)
                check_unpacked_size(request, target.tell(), packed.tell())
        yield path


def _read_block(source: Any) -> bytes:
    with translate_corruption_errors("compressed file", EOFError, OSError, zlib.error, lzma.LZMAError):
        return source.read(1 << 20)
