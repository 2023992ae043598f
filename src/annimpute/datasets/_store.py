"""The lookup of data files: in `ANNIMPUTE_DATA`, then in the cache, then by download."""

import hashlib
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from annimpute.datasets._download import DownloadError, download_file
from annimpute.io._request import MAX_GB, ReadRequest
from annimpute.io._unpack import is_web_page, open_decompressed, read_signature


def get_cache_directory() -> Path:
    import platformdirs

    return Path(os.environ.get("ANNIMPUTE_CACHE") or platformdirs.user_cache_dir("annimpute")).expanduser()


def find_local_files(matches_name: Callable[[str], object]) -> Iterator[Path]:
    """`matches_name` gets each name without its .gz suffix, because a copy may be compressed or not."""
    data_directory = os.environ.get("ANNIMPUTE_DATA")
    directories = [Path(data_directory).expanduser()] if data_directory else []
    for directory in [*directories, get_cache_directory()]:
        visited = set()
        for parent, subdirectories, names in os.walk(directory, followlinks=True):
            visited.add(Path(parent).resolve())
            unvisited = (name for name in subdirectories if Path(parent, name).resolve() not in visited)
            subdirectories[:] = sorted(name for name in unvisited if not name.startswith("."))
            for name in sorted(names):
                if matches_name(name.removesuffix(".gz")):
                    yield Path(parent, name)


def add_download_hint(error: DownloadError, url: str, name: str) -> DownloadError:
    location = f"{get_cache_directory()}, or a directory that ANNIMPUTE_DATA names"
    if directory := os.environ.get("ANNIMPUTE_DATA"):
        location = f"{directory} (ANNIMPUTE_DATA)"
    return type(error)(f"{error} Alternatively, fetch {url} elsewhere and save it as {name} in {location}.")


def download_to_cache(
    name: str, urls: Sequence[str], validate: Callable[[Path], None], max_gb: float, end_marker: bytes = b""
) -> Path:
    """Try `urls` in order, and return the path of the cached file."""
    target = get_cache_directory() / name
    errors = []
    for url in urls:
        try:
            download_file(url, target, validate, max_gb, end_marker)
            return target
        except DownloadError as error:
            errors.append(error)
    raise add_download_hint(errors[0], urls[0], name)


def reject_web_page(path: Path) -> None:
    if is_web_page(read_signature(path)):
        raise ValueError("It is a web page.")


@dataclass(frozen=True)
class RemoteFile:
    """A file with fixed content. `sha256` is that of the file as `urls` serve it."""

    name: str
    sha256: str
    urls: Sequence[str]

    def fetch_path(self) -> Path:
        invalid_paths = []
        for path in find_local_files(self.name.__eq__):
            with suppress(ValueError):
                self._validate_checksum(path)
                return path
            invalid_paths.append(path)
        try:
            return download_to_cache(self.name, self.urls, self._validate_checksum, MAX_GB)
        except DownloadError as error:
            notes = "".join(f"{path} has the wrong checksum. " for path in invalid_paths)
            raise type(error)(f"{notes}{error}") from None

    def _validate_checksum(self, path: Path) -> None:
        reject_web_page(path)
        if _compute_sha256(path) != self.sha256:
            with open_decompressed(ReadRequest(path)) as decompressed:
                if _compute_sha256(decompressed) != self.sha256:
                    raise ValueError(f"Its SHA-256 checksum is not {self.sha256}.")


def _compute_sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def build_github_url(repository: str, commit: str, path: str) -> str:
    return f"https://raw.githubusercontent.com/{repository}/{commit}/{path}"
