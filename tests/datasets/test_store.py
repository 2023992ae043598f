"""The lookup of local copies, checksums and mirrors."""

import gzip
import hashlib

import pytest
from geo_samples import FAMILY_SOFT, compress_record
from geo_server import DATASET_GZIP

import annimpute as ai
from annimpute.datasets._store import RemoteFile


def test_checksum_mismatch_falls_back_to_mirror(server, list_cache, tmp_path, monkeypatch):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/a.txt").write_text("another file of that name")
    monkeypatch.setenv("ANNIMPUTE_DATA", str(tmp_path / "data"))
    remote_file = RemoteFile(
        "a.txt", hashlib.sha256(b"right").hexdigest(), [f"{server.url}/one", f"{server.url}/two"]
    )
    server.responses["/one"] = b"wrong"
    with pytest.raises(
        OSError, match=r"a\.txt has the wrong checksum.*one returned an invalid file.*SHA-256"
    ):
        remote_file.fetch_path()
    assert list_cache() == []
    server.responses["/two"] = b"right"
    assert remote_file.fetch_path().read_bytes() == b"right"


def test_local_copies_in_subdirectories_prevent_download(server, tmp_path, monkeypatch):
    (directory := tmp_path / "data/deep/down").mkdir(parents=True)
    (directory / "loop").symlink_to(tmp_path / "data")
    (directory / "GDS1.soft").write_bytes(gzip.decompress(DATASET_GZIP))
    (directory / "GSE1_family.soft.gz").write_bytes(compress_record(FAMILY_SOFT))
    monkeypatch.setenv("ANNIMPUTE_DATA", str(tmp_path / "data"))
    assert ai.datasets.geo("GDS1").shape == (3, 3)
    assert ai.datasets.geo("GSE1").shape == (2, 2)
    assert server.requests == []
