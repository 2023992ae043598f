"""Downloads with timeouts and bounded retries. A file gets its final name only after validation."""

import gzip
import os
import sys
import zlib
from collections.abc import Callable, Iterator
from http import HTTPStatus
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import annimpute
from annimpute.io._atomic import write_atomically
from annimpute.io._request import ReadRequest

if TYPE_CHECKING:
    from requests import Response

CONNECT_TIMEOUT_SECONDS = 5.0
READ_TIMEOUT_SECONDS = 60.0
MAX_RETRIES = 2
BACKOFF_SECONDS = 2.0
MAX_RETRY_AFTER_SECONDS = 120
MAX_PAGE_BYTES = 50_000_000
CHUNK_BYTES = 1 << 16
RETRYABLE_STATUS_CODES = (403, 408, 429, 500, 502, 503, 504)  # NCBI has sent transient 403s for public files.


class DownloadError(OSError):
    """A file could not be downloaded."""


class NotFoundError(DownloadError):
    """The server responded with 404 or 410."""


class UnreachableError(DownloadError):
    """No connection was made. It is not retried."""


def download_file(
    url: str, target: Path, validate: Callable[[Path], None], max_gb: float, end_marker: bytes = b""
) -> None:
    """`validate` raises ValueError for an invalid file. With `end_marker`, decompress only up to that line."""
    from tqdm import tqdm

    def save_response(response: Response) -> None:
        check_size = ReadRequest(target, max_gb=max_gb).check_size
        size = int(response.headers.get("Content-Length", 0)) or None
        if size and not end_marker:
            check_size(size)
        quiet = False if "ipykernel" in sys.modules else None  # None shows the bar on a terminal only.
        progress = tqdm(desc=target.name, total=size, unit="B", unit_scale=True, leave=False, disable=quiet)
        chunks = _iter_gzip_lines(response, end_marker) if end_marker else response.iter_content(CHUNK_BYTES)
        with write_atomically(target) as temporary_path, progress:
            with temporary_path.open("wb") as file:
                for chunk in chunks:
                    progress.update(file.write(chunk))
                    check_size(file.tell())
            try:
                validate(temporary_path)
            except ValueError as error:
                raise DownloadError(f"{url} returned an invalid file. {error}") from None

    target.parent.mkdir(parents=True, exist_ok=True)
    _request_with_retries(url, save_response)


def _iter_gzip_lines(response: Response, end_marker: bytes) -> Iterator[bytes]:
    try:
        with gzip.open(response.raw) as lines:
            while line := lines.readline(MAX_PAGE_BYTES):
                yield line
                if line.startswith((end_marker, b"^SAMPLE", b"^SERIES")):
                    return
    except (OSError, EOFError, zlib.error) as error:
        raise DownloadError(f"{response.url} returned an invalid file ({error}).") from None


def download_text(url: str) -> str:
    def read_text(response: Response) -> str:
        content = bytearray()
        for chunk in response.iter_content(CHUNK_BYTES):
            content += chunk
            if len(content) > MAX_PAGE_BYTES:
                raise DownloadError(f"{url} exceeds the page size limit of {MAX_PAGE_BYTES:,} bytes.")
        return content.decode(errors="replace")

    return _request_with_retries(url, read_text)


def _request_with_retries[Result](url: str, read_response: Callable[[Response], Result]) -> Result:
    import requests
    from urllib3 import Retry, exceptions

    if os.environ.get("ANNIMPUTE_OFFLINE", "0") not in ("", "0"):
        raise UnreachableError("ANNIMPUTE_OFFLINE is set, so downloads are disabled.")
    retry = Retry(
        MAX_RETRIES,
        status_forcelist=RETRYABLE_STATUS_CODES,
        backoff_factor=BACKOFF_SECONDS,
        retry_after_max=MAX_RETRY_AFTER_SECONDS,
    )
    headers = {"User-Agent": f"annimpute/{annimpute.__version__}"}
    timeout = (CONNECT_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS)
    while True:  # A requests adapter would not retry a transfer that fails after the headers.
        error_response = None
        try:
            with requests.get(url, headers=headers, stream=True, timeout=timeout) as response:
                if response.status_code == HTTPStatus.OK:
                    return read_response(response)
                message = f"{url} returned HTTP {response.status_code} {response.reason}."
                error_response = response.raw
        except DownloadError as error:
            if urlsplit(url).query:  # The response is a browser challenge, which a retry cannot pass.
                raise
            message = str(error)
        except (requests.RequestException, exceptions.HTTPError) as error:
            if isinstance(cause := next(iter(error.args), None), exceptions.MaxRetryError):  # No connection.
                raise UnreachableError(f"Could not connect to {url} ({cause.reason}).") from error
            message = f"The transfer from {url} timed out or was truncated."
        if error_response is not None and not retry.is_retry("GET", error_response.status):
            if error_response.status == HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
                raise UnreachableError(f"{message} Add the proxy's credentials to the variable https_proxy.")
            is_not_found = error_response.status in (HTTPStatus.NOT_FOUND, HTTPStatus.GONE)
            raise NotFoundError(message) if is_not_found else DownloadError(message)
        try:
            retry = retry.increment("GET", url, error_response)
        except exceptions.MaxRetryError:
            raise DownloadError(message) from None
        retry.sleep(error_response)
