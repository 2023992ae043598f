"""The size limits of `ai.read`, and real files in every format."""

import gzip
import zipfile

import numpy as np
import pandas as pd
import pytest

import annimpute as ai

REJECTED_FILES = {
    "GDS1829.soft.gz": "incomplete: its table has 100 of 41,472 rows",
    "GDS1862.soft.gz": "empty table",
    "GSE99709_series_matrix.txt.gz": "supplementary files.*counts.csv.gz",
    "GSE3193_family.soft.gz": "4 platforms: 'GPL180', 'GPL2776', 'GPL2777', 'GPL2778'",
}


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "xlsx", "h5ad", "zarr", "parquet", "rds"])
def test_max_gb_rejects_large_content(tmp_path, suffix):
    ai.write(ai.datasets.example(n_genes=100), path := tmp_path / f"a.{suffix}")
    with pytest.raises(ValueError, match=r"larger than the limit.*max_gb="):
        ai.read(path, max_gb=1e-5)


def test_extreme_compression_ratio_is_rejected(tmp_path):
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"0" * 10_000_000) * 1000)
    with (
        zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive,
        archive.open("xl/worksheets/sheet1.xml", "w") as member,
    ):
        member.write(bytes(70_000_000))
    for name in ("bomb.csv.gz", "bomb.xlsx"):
        with pytest.raises(ValueError, match="over 250 times its size"):
            ai.read(tmp_path / name)


@pytest.mark.filterwarnings("ignore::annimpute.FormatWarning", "ignore:Observation names are not unique")
def test_real_files_have_expected_shape(real_data, tmp_path):
    expected = pd.read_csv(real_data / "formats/expected.tsv", sep="\t", index_col="file").fillna(0)
    actual = {}
    for name in expected.index.difference(REJECTED_FILES):
        adata = ai.read(real_data / "formats" / name)
        actual[name] = [*adata.shape, np.isnan(adata.X).sum()]
        adata.write_h5ad(tmp_path / "a.h5ad")
    assert actual == expected.drop(REJECTED_FILES)[["samples", "genes", "missing"]].T.to_dict("list")


@pytest.mark.parametrize("name", REJECTED_FILES)
def test_unsupported_real_file_is_rejected(real_data, name):
    with pytest.raises(ValueError, match=REJECTED_FILES[name]):
        ai.read(real_data / "formats" / name)


def test_spellman_text_matches_rda(real_data):
    text, r = ai.read(real_data / "data/spellman/combined.txt.gz"), ai.read(real_data / "formats/yeastCC.rda")
    np.testing.assert_array_equal(text.X[~np.isnan(text.X).all(axis=1)], r.X)
