"""GEO's URLs, and the interpretation of its responses."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from annimpute.datasets._download import (
    MAX_PAGE_BYTES,
    DownloadError,
    NotFoundError,
    UnreachableError,
    download_text,
)
from annimpute.datasets._store import add_download_hint, download_to_cache, find_local_files, reject_web_page
from annimpute.io._geo.records import select_platform
from annimpute.io._geo.series_matrix import parse_matrix_header
from annimpute.io._request import ReadRequest
from annimpute.io._unpack import open_decompressed

# acc.cgi reports these errors with status 200, in a web page.
_UNAVAILABLE_REASONS = {
    "is currently private": "is private. It can be downloaded once its authors release it",
    "was deleted by the GEO staff": "was deleted from GEO",
    "Could not find a public or private accession": "is unknown to GEO. Check the number",
}


def _build_directory_url(kind: str, accession: str) -> str:
    host = os.environ.get("ANNIMPUTE_GEO_URL") or "https://ftp.ncbi.nlm.nih.gov"
    return f"{host.rstrip('/')}/geo/{kind}/{re.sub('[0-9]{1,3}$', 'nnn', accession)}/{accession}"


def _build_query_url(accession: str, view: str) -> str:
    host = os.environ.get("ANNIMPUTE_GEO_URL") or "https://www.ncbi.nlm.nih.gov"
    return f"{host.rstrip('/')}/geo/query/acc.cgi?acc={accession}&targ=self&form=text&view={view}"


def _fetch_first_available(files: list[tuple[str, str]], max_gb: float) -> Path:
    """Return a local copy of any of `files`, which are (name, URL), or else download the first available."""
    for name, _ in files:
        if local_copy := next(find_local_files(name.removesuffix(".gz").__eq__), None):
            return local_copy
    errors: list[DownloadError] = []
    for name, url in files:
        try:
            return _download_geo_file(name, url, max_gb)
        except DownloadError as error:
            if not isinstance(error, NotFoundError) and "acc.cgi" not in url:
                raise
            errors.append(error)
    raise next((error for error in errors if not isinstance(error, NotFoundError)), errors[-1])


def _download_geo_file(name: str, url: str, max_gb: float) -> Path:
    def validate_file(path: Path) -> None:
        """NCBI revises its files, so there is no checksum. A complete table has an end marker."""
        request = ReadRequest(path, max_gb=max_gb)
        with open_decompressed(request) as decompressed, decompressed.open("rb") as stream:
            reject_web_page(decompressed)
            stream.seek(max(0, decompressed.stat().st_size - 4096))
            if b"_table_end" not in stream.read() and not is_platform_without_table(decompressed):
                raise ValueError("It is truncated before the end of a table.")

    # A platform's family file continues with all its samples, which can take many gigabytes.
    end_marker = b"!platform_table_end" if url.endswith("_family.soft.gz") else b""
    return download_to_cache(name, [url], validate_file, max_gb, end_marker)


def is_platform_without_table(path: Path) -> bool:
    """Sequencing platforms have no probes, so their records have no table."""
    with path.open("rb") as stream:
        content = stream.read(MAX_PAGE_BYTES)
    return b"^PLATFORM" in content and not re.search(rb"_table_begin|data_row_count = *[1-9]", content)


def fetch_dataset_file(accession: str, max_gb: float) -> Path:
    """Prefer the `_full` file, which includes the platform's annotation."""
    names = f"{accession}_full.soft.gz", f"{accession}.soft.gz"
    files = [(name, f"{_build_directory_url('datasets', accession)}/soft/{name}") for name in names]
    try:
        return _fetch_first_available(files, max_gb)
    except NotFoundError as error:
        message = f"{accession} is unknown to GEO, or was retired. Check the number. {error}"
        raise NotFoundError(message) from None


def fetch_platform_file(accession: str, max_gb: float) -> Path:
    """Prefer NCBI's curated annotation to the submitter's."""
    directory_url = _build_directory_url("platforms", accession)
    files = [
        (f"{accession}.annot.gz", f"{directory_url}/annot/{accession}.annot.gz"),
        (f"{accession}.soft", _build_query_url(accession, "full")),
        (f"{accession}.soft", f"{directory_url}/soft/{accession}_family.soft.gz"),
    ]
    return _fetch_first_available(files, max_gb)


def fetch_series_files(accession: str, platform: str | None, max_gb: float) -> list[Path]:
    """Return the series matrix for one platform. An old, large matrix is split into numbered parts."""
    pattern = re.compile(rf"{accession}(?:-(GPL\d+))?_series_matrix(?:-(\d+))?\.txt")
    copies = list(find_local_files(pattern.fullmatch))
    local_paths = {path.name.removesuffix(".gz"): path for path in reversed(copies)}  # The first copy wins.
    if names := _select_parts(list(local_paths), pattern, platform):
        return [local_paths[name] for name in names]
    if family := next(find_local_files(f"{accession}_family.soft".__eq__), None):
        return [family]
    if platform is None and (matrix_name := next((name for name in local_paths if "-GPL" in name), None)):
        request = ReadRequest(local_paths[matrix_name], max_gb=max_gb)
        with open_decompressed(request) as decompressed, decompressed.open(errors="replace") as stream:
            platform = select_platform(accession, parse_matrix_header(stream)[0].get("platform_id", ()), None)
        return fetch_series_files(accession, platform, max_gb)

    directory_url = f"{_build_directory_url('series', accession)}/matrix/"
    try:
        names = _list_matrix_names(accession, platform, directory_url, pattern)
    except DownloadError as error:
        name = f"{_format_matrix_name(accession, platform)}.gz"
        raise add_download_hint(error, directory_url + name, name) from None
    if platforms := [match[1] for match in map(pattern.match, names) if match and match[1]]:
        platform = select_platform(accession, platforms, platform)
    # Download part 1 last, so that its presence in the cache implies that of the others.
    parts = reversed(_select_parts(names, pattern, platform))
    return [_download_geo_file(f"{name}.gz", f"{directory_url}{name}.gz", max_gb) for name in parts][::-1]


def _select_parts(names: Sequence[str], pattern: re.Pattern[str], platform: str | None) -> list[str]:
    """Return the file names for `platform` in order, or an empty list if a part is missing."""
    matches = filter(None, map(pattern.match, names))
    parts = {int(match[2] or 0): match[0] for match in matches if match[1] in (None, platform)}
    if 0 in parts:  # The matrix is not split.
        return [parts[0]]
    numbers = range(1, len(parts) + 1)
    return [parts[number] for number in numbers] if parts.keys() == set(numbers) else []


def _format_matrix_name(accession: str, platform: str | None) -> str:
    return f"{accession}-{platform}_series_matrix.txt" if platform else f"{accession}_series_matrix.txt"


def _list_matrix_names(
    accession: str, platform: str | None, directory_url: str, pattern: re.Pattern[str]
) -> list[str]:
    """Read the directory index. If that fails, the series' summary gives the cause or the platforms."""
    summary = ""
    is_not_found = False
    try:
        if names := sorted({match[0] for match in pattern.finditer(download_text(directory_url))}):
            return names
    except UnreachableError:
        raise
    except DownloadError as error:
        is_not_found = isinstance(error, NotFoundError)
    with suppress(DownloadError):
        summary = download_text(_build_query_url(accession, "brief"))
    for phrase, reason in _UNAVAILABLE_REASONS.items():
        if phrase in summary and "!Series_" not in summary:
            raise ValueError(f"{accession} {reason}.")
    platforms = re.findall(r"(?m)^!Series_platform_id\s*=\s*(GPL\d+)", summary)
    if is_not_found and not platforms:
        raise NotFoundError(
            f"GEO's file host has no {accession}, so it is mistyped, private or deleted. Check the number. "
            "(GEO's query page, which could give the cause, did not return the record.)"
        )
    suffixes = platforms if len(platforms) > 1 else [None if platforms else platform]
    return [_format_matrix_name(accession, suffix) for suffix in suffixes]
