"""Retries, timeouts and size limits of downloads."""

import gzip
import sys

import pytest
from geo_server import DATASET_GZIP, DATASET_PATH, MATRIX_DIRECTORY

import annimpute as ai
from annimpute.datasets import _download

FAILURES = {
    "web page": (b"<!DOCTYPE html><html>Error</html>", "web page"),
    "shorter than Content-Length": (
        (DATASET_GZIP[:50], {"Content-Length": len(DATASET_GZIP)}),
        "was truncated",
    ),
    "truncated gzip": ((DATASET_GZIP[:50], {}), "truncated or corrupt"),
    "truncated text": ((gzip.decompress(DATASET_GZIP)[:-30], {}), "truncated before the end"),
    "empty body": (b"", "truncated before the end"),
    "timeout": (None, "timed out"),
    "forbidden": (403, "403"),
    "rate limited": (429, "429"),
    "unavailable": (503, "503"),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_failed_download_is_attempted_three_times_and_not_cached(server, list_cache, monkeypatch, failure):
    response, message = FAILURES[failure]
    with monkeypatch.context() as patch:
        if response is None:
            patch.setattr(_download, "READ_TIMEOUT_SECONDS", 0.05)
        server.responses[DATASET_PATH] = response
        with pytest.raises(OSError, match=message):
            ai.datasets.geo("GDS1")
    assert list_cache() == []
    if response is not None:
        assert server.requests == [DATASET_PATH] * 3
        server.responses[DATASET_PATH] = [response, response, DATASET_GZIP]
        assert ai.datasets.geo("GDS1").shape == (3, 3)


def test_gzip_content_encoding_is_accepted(server):
    server.responses[DATASET_PATH] = (
        DATASET_GZIP,
        {"Content-Encoding": "gzip", "Content-Length": len(DATASET_GZIP)},
    )
    assert ai.datasets.geo("GDS1").shape == (3, 3)


def test_download_over_size_limit_is_rejected(server, list_cache):
    server.responses[DATASET_PATH] = (b"", {"Content-Length": 10**11})
    with pytest.raises(ValueError, match="limit of 4 GB"):
        ai.datasets.geo("GDS1")
    assert (list_cache(), server.requests) == ([], [DATASET_PATH])


def test_progress_bar_is_shown_in_notebook(server, monkeypatch, capsys):
    server.responses[DATASET_PATH] = DATASET_GZIP
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    ai.datasets.geo("GDS1")
    assert "GDS1_full.soft.gz:" in capsys.readouterr().err


def test_connection_error_names_url_and_destination(server, monkeypatch, tmp_path):
    server.shutdown()
    server.server_close()
    monkeypatch.setattr(_download, "MAX_RETRIES", "none")  # A retry would raise TypeError.
    monkeypatch.setenv("ANNIMPUTE_DATA", str(tmp_path))
    for accession, path in {
        "GDS1": DATASET_PATH,
        "GSE1": f"{MATRIX_DIRECTORY}GSE1_series_matrix.txt.gz",
    }.items():
        with pytest.raises(OSError, match="Could not connect") as caught:
            ai.datasets.geo(accession)
        assert (
            f"fetch {server.url}{path} elsewhere and save it as {path.rsplit('/')[-1]} in {tmp_path}"
            in str(caught.value)
        )


def test_retry_after_is_honoured_and_proxy_authentication_is_reported(server, monkeypatch):
    sleep_seconds = []
    monkeypatch.setattr("urllib3.util.retry.time.sleep", sleep_seconds.append)
    server.retry_after = "8"
    server.responses[DATASET_PATH] = [407, 429, DATASET_GZIP]
    with pytest.raises(OSError, match=r"407.*proxy's credentials"):
        ai.datasets.geo("GDS1")
    assert ai.datasets.geo("GDS1").shape == (3, 3)
    assert sleep_seconds == [8]
