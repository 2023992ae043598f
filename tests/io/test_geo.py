import anndata
import GEOparse
import numpy as np
import pytest
from geo_samples import FAMILY_SOFT, PLATFORM_SOFT, build_dataset_soft, build_series_matrix, compress_record

import annimpute as ai


@pytest.fixture
def read_record(tmp_path):
    def read_and_round_trip(text, encoding="utf-8", **options):
        (tmp_path / "record.gz").write_bytes(compress_record(text, encoding))
        ai.read(tmp_path / "record.gz", **options).write_h5ad(tmp_path / "a.h5ad")
        return anndata.read_h5ad(tmp_path / "a.h5ad")

    return read_and_round_trip


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("latin-1", "\r\n")])
def test_dataset_values_and_annotation_are_read(read_record, encoding, newline):
    adata = read_record(build_dataset_soft().replace("\n", newline), encoding)
    np.testing.assert_array_equal(adata.X, [[1.5, np.nan, 3], [2, 2, 2], [2, 2, 2]])
    assert adata.obs.loc["GSM2"].to_dict() == {
        "title": "array 2",
        "source_name": "colon",
        "disease_state": "normal",
    }
    assert adata.var["IDENTIFIER"].to_dict() == {"007": "NA", "8589934592": '"x', "9": "TP53"}
    assert adata.var["gene_symbol"].dropna().to_dict() == {"007": "NA", "9": "TP53"}
    assert adata.uns["geo"]["title"] == "A study at 37°C"


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("latin-1", "\r\n"), ("utf-16", "\r\n")])
def test_series_matrix_values_and_annotation_are_read(read_record, encoding, newline):
    adata = read_record(build_series_matrix().replace("\n", newline), encoding)
    np.testing.assert_array_equal(adata.X, [[1.5, np.nan, 5], [np.nan, 4, 6]])
    assert list(adata.var_names) == ["007", "NA", "a_AT"]
    assert list(adata.obs) == ["title", "age", "drug", "genotype_variation"]
    assert adata.obs["age"].tolist() == [30, 41]
    assert adata.obs["drug"].dropna().to_dict() == {"GSM1": "x; y"}
    metadata = adata.uns["geo"]
    assert (metadata["title"], metadata["platform"], metadata["sample_extract_protocol_ch1"]) == (
        "A study at 37°C",
        "GPL1",
        "Trizol",
    )


def test_characteristics_that_differ_by_sign_get_separate_columns(read_record):
    adata = read_record(build_series_matrix().replace("drug: x", "cd4+: 7").replace("drug: y", "cd4-: 9"))
    assert adata.obs.loc["GSM1", ["cd4_pos", "cd4_neg"]].tolist() == [7, 9]


def test_local_platform_file_is_joined(read_record, tmp_path):
    (tmp_path / "GPL1.gz").write_bytes(compress_record(PLATFORM_SOFT))
    assert (
        read_record(build_series_matrix(), platform_file=tmp_path / "GPL1.gz").var["gene_symbol"]["a_AT"]
        == "ACTB"
    )


def test_prepared_dataset_shows_aqp2_loss_in_kidney_tumours(real_data, monkeypatch):
    monkeypatch.setenv("ANNIMPUTE_DATA", str(next(real_data.rglob("GDS507.soft.gz")).parent))
    adata = ai.datasets.geo("GDS507", prepared=True)
    ai.tl.rank_genes(adata, "disease_state")
    assert ai.get.ranked_genes(adata, n_genes=10).set_index("gene")["log_fold_change"]["AQP2"] < -3


def test_long_field_with_bare_carriage_return_is_read(read_record):
    adata = read_record(build_series_matrix().replace("first", "x" * 300_000 + "\rend"))
    assert adata.obs["title"].tolist() == ["x" * 300_000 + " end", "second"]


def test_family_samples_are_aligned_by_probe(read_record):
    adata = read_record(FAMILY_SOFT)
    np.testing.assert_array_equal(adata.X, [[1.5, 5], [np.nan, 6]])
    assert adata.var["gene_symbol"].to_dict() == {"007": "SEPT2", "a_at": "ACTB"}
    assert adata.obs["age"].tolist() == [30, 41]


def test_family_with_two_platforms_requires_platform(read_record):
    text = FAMILY_SOFT.replace("41\n!Sample_platform_id = GPL1", "41\n!Sample_platform_id = GPL2")
    with pytest.raises(ValueError, match="2 platforms: 'GPL1', 'GPL2'"):
        read_record(text)
    assert list(read_record(text, platform="gpl2").obs_names) == ["GSM2"]
    with pytest.raises(ValueError, match="no samples on GPL3"):
        read_record(text, platform="GPL3")


@pytest.mark.parametrize(
    "text", [build_dataset_soft(), build_series_matrix(), FAMILY_SOFT], ids=["dataset", "matrix", "family"]
)
def test_record_truncated_at_any_line_is_rejected(tmp_path, text):
    lines = text.splitlines(keepends=True)
    for end in range(1, len(lines)):
        (tmp_path / "truncated.gz").write_bytes(compress_record("".join(lines[:end])))
        with pytest.raises(ValueError, match=r"truncated|incomplete"):
            ai.read(tmp_path / "truncated.gz")


def test_missing_rows_and_empty_table_are_rejected(read_record):
    with pytest.raises(ValueError, match="2 of 3 rows"):
        read_record(build_series_matrix().replace('"NA"|null|4\n', ""))
    with pytest.raises(ValueError, match=r"empty table.*'GSE1_counts.csv.gz'.*GSE1_raw_counts"):
        read_record(build_series_matrix().split('"007"')[0] + "!series_matrix_table_end\n")


def parse_with_geoparse(path):
    return GEOparse.get_GEO(filepath=str(path), silent=True)


@pytest.mark.parametrize(
    ("name", "text"),
    [("GDS1", build_dataset_soft().replace('"', "")), ("GSE1", FAMILY_SOFT)],
    ids=["GDS", "GSE"],
)
def test_from_geoparse_matches_read(tmp_path, name, text):
    (path := tmp_path / f"{name}.soft.gz").write_bytes(
        compress_record(text.replace("007", "p7").replace("NA", "n"))
    )
    converted, expected = ai.datasets.from_geoparse(parse_with_geoparse(path)), ai.read(path)
    assert converted.to_df().equals(expected.to_df())
    assert converted.obs.equals(expected.obs)
    assert converted.var["gene_symbol"].equals(expected.var["gene_symbol"])


def test_from_geoparse_rejects_empty_object(tmp_path):
    (path := tmp_path / "GSE1_series_matrix.txt.gz").write_bytes(compress_record(build_series_matrix()))
    with pytest.raises(ValueError, match=r"empty.*ai\.read"):
        ai.datasets.from_geoparse(parse_with_geoparse(path))


def test_real_dataset_matches_geoparse(real_data):
    adata, record = ai.read(path := real_data / "formats/GDS507.soft.gz"), parse_with_geoparse(path)
    np.testing.assert_allclose(adata.X.T, record.table[adata.obs_names], rtol=1e-15)
    assert adata.obs["disease_state"].to_dict() == record.columns["disease state"].to_dict()


def test_single_latin_1_byte_in_utf_8_record_is_decoded(tmp_path):
    text = (
        build_dataset_soft()
        .replace("|", "\t")
        .replace("A study", "5 µM")
        .encode()
        .replace("°".encode(), b"\xb0")
    )
    (tmp_path / "a.soft").write_bytes(text)
    assert ai.read(tmp_path / "a.soft").uns["geo"]["title"] == "5 µM at 37°C"
