"""`ai.datasets.geo` against the loopback server."""

import gzip
from pathlib import Path

import numpy as np
import pytest
from geo_samples import PLATFORM_SOFT, build_dataset_soft, build_series_matrix, compress_record
from geo_server import ANNOTATION_PATH, DATASET_PATH, MATRIX_DIRECTORY

import annimpute as ai
from annimpute.datasets import _ncbi

PLATFORMS = ("GPL1", "GPL2")
PLATFORM_FAMILY_PATH = "/geo/platforms/GPLnnn/GPL1/soft/GPL1_family.soft.gz"
CHALLENGE_PAGE = b"<html>Checking your browser</html>"


def build_query_path(accession, view="brief"):
    return f"/geo/query/acc.cgi?acc={accession}&targ=self&form=text&view={view}"


def serve_series(server, files):
    links = "".join(f'<a href="{name}">{name}</a>' for name in ["/geo/series/GSEnnn/GSE1/", *files])
    server.responses |= {
        MATRIX_DIRECTORY: f"<html>{links}</html>".encode(),
        ANNOTATION_PATH: compress_record(PLATFORM_SOFT),
    }
    server.responses |= {MATRIX_DIRECTORY + name: compress_record(text) for name, text in files.items()}


def test_urls_use_https_and_accession_buckets():
    assert (
        _ncbi._build_directory_url("datasets", "GDS38")
        == "https://ftp.ncbi.nlm.nih.gov/geo/datasets/GDSnnn/GDS38"
    )
    assert _ncbi._build_directory_url("series", "GSE14520").endswith("/series/GSE14nnn/GSE14520")
    assert (
        _ncbi._build_query_url("GSE1", "brief") == f"https://www.ncbi.nlm.nih.gov{build_query_path('GSE1')}"
    )


def test_dataset_is_downloaded_once(server, list_cache):
    server.responses[DATASET_PATH] = compress_record(build_dataset_soft())
    assert ai.datasets.geo(" gds1").shape == ai.datasets.geo("GDS1").shape == (3, 3)
    assert (server.requests, list_cache()) == ([DATASET_PATH], ["GDS1_full.soft.gz"])


def test_dataset_falls_back_to_plain_soft_file(server):
    server.responses[DATASET_PATH.replace("_full", "")] = compress_record(build_dataset_soft())
    assert ai.datasets.geo("GDS1").shape == (3, 3)


@pytest.mark.parametrize("curated", [True, False])
def test_series_gets_gene_symbols_from_platform(server, curated):
    serve_series(server, {"GSE1_series_matrix.txt.gz": build_series_matrix()})
    if not curated:
        server.responses |= {
            ANNOTATION_PATH: 404,
            build_query_path("GPL1", "full"): gzip.decompress(compress_record(PLATFORM_SOFT)),
        }
    assert ai.datasets.geo("GSE1").var["gene_symbol"].dropna().to_dict() == {"007": "SEPT2", "a_AT": "ACTB"}
    server.requests.clear()
    assert "gene_symbol" in ai.datasets.geo("GSE1").var
    assert server.requests == []


def test_series_loads_when_annotation_download_fails(server):
    serve_series(server, {"GSE1_series_matrix.txt.gz": build_series_matrix()})
    server.responses[ANNOTATION_PATH] = 503
    assert ai.datasets.geo("GSE1", annotate=False).shape == (2, 3)
    with pytest.warns(ai.FormatWarning, match=r"without gene annotation.*GPL1\.annot\.gz"):
        assert ai.datasets.geo("GSE1").shape == (2, 3)


@pytest.mark.parametrize("has_index", [True, False])
def test_multiple_platforms_require_platform_even_if_one_is_cached(server, has_index):
    serve_series(
        server,
        {
            f"GSE1-{name}_series_matrix.txt.gz": build_series_matrix("GSE1", name, PLATFORMS)
            for name in PLATFORMS
        },
    )
    if not has_index:
        server.responses |= {
            MATRIX_DIRECTORY: 403,
            build_query_path("GSE1"): b"!Series_platform_id = GPL1\r\n!Series_platform_id = GPL2\r\n",
        }
    for platform in PLATFORMS:
        with pytest.raises(ValueError, match=r"2 platforms: 'GPL1', 'GPL2'.*platform="):
            ai.datasets.geo("GSE1")
        assert ai.datasets.geo("GSE1", platform=platform, annotate=False).uns["geo"]["platform"] == platform


def test_split_series_is_concatenated_and_requires_every_part(server, tmp_path):
    all_samples = ["GSM1", "GSM2", "GSM3", "GSM4"]
    parts = {1: all_samples[:2], 2: all_samples[2:]}
    serve_series(
        server,
        {
            f"GSE1_series_matrix-{n}.txt.gz": build_series_matrix(samples=samples, all_samples=all_samples)
            for n, samples in parts.items()
        },
    )
    adata = ai.datasets.geo("GSE1")
    np.testing.assert_array_equal(adata.X, [[1.5, np.nan, 5], [np.nan, 4, 6]] * 2)
    assert adata.obs["age"].to_dict() == dict(zip(all_samples, [30, 41] * 2, strict=True))
    (tmp_path / "cache/GSE1_series_matrix-2.txt.gz").unlink()
    with pytest.raises(ValueError, match="'GSM3', 'GSM4' is missing"):
        ai.datasets.geo("GSE1")


@pytest.mark.parametrize(
    ("phrase", "message"),
    [
        ('Accession "GSE1" is currently private and is scheduled', "GSE1 is private"),
        ('Accession "GSE1" was deleted by the GEO staff', "GSE1 was deleted"),
        ('Could not find a public or private accession "GSE1"', "GSE1 is unknown"),
        ("Checking your browser", "file host has no GSE1, so it is mistyped"),
    ],
)
def test_unavailable_series_error_states_cause(server, list_cache, phrase, message):
    server.responses[build_query_path("GSE1")] = f"<html>{phrase}</html>".encode()
    with pytest.raises((ValueError, OSError), match=message):
        ai.datasets.geo("GSE1")
    assert list_cache() == []


def test_unknown_and_malformed_accessions_are_rejected(server):
    with pytest.raises(OSError, match="GDS1 is unknown"):
        ai.datasets.geo("GDS1")
    for accession in ("GPL570", "../GSE1", "GSE"):
        with pytest.raises(ValueError, match="not the accession"):
            ai.datasets.geo(accession)
    assert len(server.requests) == 2


def test_series_without_table_is_rejected(server):
    serve_series(
        server,
        {"GSE1_series_matrix.txt.gz": build_series_matrix().split('"007"')[0] + "!series_matrix_table_end\n"},
    )
    with pytest.raises(ValueError, match=r"empty table.*supplementary"):
        ai.datasets.geo("GSE1")


def test_challenge_page_is_not_retried_and_platform_comes_from_family_file(server, list_cache):
    serve_series(server, {"GSE1_series_matrix.txt.gz": build_series_matrix()})
    family = gzip.compress(
        gzip.decompress(compress_record(PLATFORM_SOFT)) + b"^SAMPLE = GSM1\n" + b"x" * 10**6
    )
    server.responses |= {
        ANNOTATION_PATH: 404,
        build_query_path("GPL1", "full"): CHALLENGE_PAGE,
        PLATFORM_FAMILY_PATH: family,
    }
    assert "ACTB" in ai.datasets.geo("GSE1").var["gene_symbol"].tolist()
    assert server.requests.count(build_query_path("GPL1", "full")) == 1
    assert Path("cache/GPL1.soft").stat().st_size < 1000


def test_series_is_downloaded_without_index_or_summary(server):
    serve_series(server, {"GSE1_series_matrix.txt.gz": build_series_matrix()})
    server.responses |= {MATRIX_DIRECTORY: 403, build_query_path("GSE1"): CHALLENGE_PAGE}
    assert ai.datasets.geo("GSE1").n_obs > 0


def test_invalid_platform_file_warns_and_is_not_cached(server, list_cache):
    serve_series(server, {"GSE1_series_matrix.txt.gz": build_series_matrix()})
    server.responses[ANNOTATION_PATH] = compress_record(
        "^PLATFORM = GPL1\n!platform_table_begin\nID|a\n1|2|3|4\n!platform_table_end\n"
    )
    with pytest.warns(ai.FormatWarning, match="without gene annotation"):
        assert ai.datasets.geo("GSE1").n_obs > 0
    assert list_cache() == ["GSE1_series_matrix.txt.gz"]


def test_platform_without_table_adds_no_annotation(server):
    serve_series(server, {"GSE1_series_matrix.txt.gz": build_series_matrix()})
    server.responses |= {
        ANNOTATION_PATH: 404,
        build_query_path("GPL1", "full"): b"^PLATFORM = GPL1\n!Platform_data_row_count = 0\n",
    }
    assert ai.datasets.geo("GSE1").var.columns.empty
