"""Writing each format, and reading it back."""

import subprocess

import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from python_calamine import CalamineWorkbook
from scipy import sparse

import annimpute as ai
from annimpute.io._write import write_results

TABLE_SUFFIXES = ["csv", "tsv", "txt.gz", "xlsx", "parquet", "gct", "pcl", "rds"]

ALL_SUFFIXES = ["h5ad", "zarr", *TABLE_SUFFIXES]

GENES = ["SEPT2", "007", "NA", "=1+1", "'=x", 'a,"b"\tc', "é", "#1", "-Dox"]


@pytest.fixture
def adata():
    values = np.random.default_rng(0).normal(size=(3, len(GENES)))
    values[0, :6] = [np.nan, 0.1 + 0.2, 5e-324, 1.7976931348623157e308, -np.inf, 0]
    values[2] = np.nan
    var = {
        "symbol": ["=cmd", None, "NA", *"abcdef"],
        "weight": np.arange(len(GENES)) / 3,
        "n": np.arange(len(GENES)),
        "nullable": pd.array([None, *np.arange(8) / 2], dtype="Float64"),
        "flag": np.arange(len(GENES)) > 3,
    }
    obs = {"group": pd.Categorical(["x", None, "y"]), "dose/day": [1.5, 2, np.nan]}
    return AnnData(values, pd.DataFrame(obs, ["@a", "1", "c d"]), pd.DataFrame(var, GENES))


def round_trip(adata, path, **options):
    ai.write(adata, path, **options)
    return ai.read(path)


@pytest.mark.parametrize("suffix", ALL_SUFFIXES)
def test_values_names_and_annotation_round_trip(adata, tmp_path, suffix):
    before = adata.copy()
    actual = round_trip(adata, tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(actual.X, adata.X)
    assert (list(actual.obs_names), list(actual.var_names)) == (["@a", "1", "c d"], GENES)
    if suffix != "pcl":
        for name, column in adata.var.items():
            assert actual.var[name].dropna().to_dict() == column.dropna().to_dict()
    if suffix in ("h5ad", "zarr", "gct", "rds"):
        assert actual.obs["group"].dropna().to_dict() == {"@a": "x", "c d": "y"}
        np.testing.assert_array_equal(actual.obs["dose_day"], [1.5, 2, np.nan])
    pd.testing.assert_frame_equal(adata.var, before.var)
    assert [path.name for path in tmp_path.iterdir()] == [f"a.{suffix}"]


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
@given(
    values=arrays(st.sampled_from([np.float32, np.float64]), st.tuples(st.integers(1, 3), st.integers(1, 4)))
)
def test_floats_round_trip_exactly(tmp_path_factory, suffix, values):
    adata = AnnData(values)
    actual = round_trip(adata, tmp_path_factory.getbasetemp() / f"any.{suffix}")
    np.testing.assert_array_equal(actual.X, values)
    assert (list(actual.obs_names), list(actual.var_names)) == (list(adata.obs_names), list(adata.var_names))


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_annotation_like_names_round_trip(tmp_path, suffix):
    obs, var = pd.DataFrame(index=["start", "Length", "FDR"]), pd.DataFrame(index=["2", "#1", "Total"])
    actual = round_trip(AnnData(np.tile([1, np.nan, 5], (3, 1)), obs, var), tmp_path / f"a.{suffix}")
    assert (list(actual.obs_names), list(actual.var_names)) == (list(obs.index), list(var.index))


def test_csv_is_readable_by_pandas_and_escapes_formulas(adata, tmp_path):
    ai.write(adata, tmp_path / "a.csv")
    table = pd.read_csv(tmp_path / "a.csv", dtype=str)
    np.testing.assert_array_equal(table.iloc[:, -3:].map(float).T, adata.X)
    assert (table["gene"][3], table["symbol"][0], table.columns[-3]) == ("'=1+1", "'=cmd", "'@a")


def test_names_with_leading_sign_are_escaped(read_text, tmp_path):
    ai.write(read_text("gene|+Dox|-Dox|-1.5\ng|5|6|7"), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().startswith("gene,'+Dox,'-Dox,-1.5")
    assert list(ai.read(tmp_path / "a.csv").obs_names) == ["+Dox", "-Dox", "-1.5"]


def test_excel_stores_names_as_text(adata, tmp_path):
    ai.write(adata, tmp_path / "a.xlsx")
    with CalamineWorkbook.from_path(tmp_path / "a.xlsx") as workbook:
        rows = workbook.get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert [row[0] for row in rows[1:]] == GENES


def test_exceeding_excel_limits_raises_or_warns(tmp_path):
    with pytest.raises(ValueError, match="16,384 columns"):
        ai.write(AnnData(np.zeros((16_384, 1))), tmp_path / "a.xlsx")
    with pytest.warns(ai.FormatWarning, match="too long.*'ids'"):
        ai.write(AnnData(np.ones((1, 1)), var={"ids": ["x" * 40_000]}), tmp_path / "a.xlsx")


def test_gct_and_pcl_match_expected_text(tmp_path):
    adata = AnnData(np.array([[1.5], [np.nan]]), pd.DataFrame(index=["a", "b"]), pd.DataFrame(index=["g"]))
    expected = {
        "gct": "#1.2\n1|2\nName|Description|a|b\ng|na|1.5|\n",
        "pcl": "gene|NAME|GWEIGHT|a|b\nEWEIGHT|||1|1\ng|g|1|1.5|\n",
    }
    for suffix, text in expected.items():
        ai.write(adata, tmp_path / f"a.{suffix}")
        assert (tmp_path / f"a.{suffix}").read_text() == text.replace("|", "\t")


@pytest.mark.r
def test_rds_is_readable_by_r(adata, tmp_path):
    ai.write(adata, tmp_path / "a.rds")
    script = """m <- readRDS("a.rds")
        stopifnot(is.matrix(m), dim(m) == c(9, 3), m["007", "@a"] == 0.1 + 0.2, is.na(m[1, 1]), !is.nan(m[1, 1]))
        cat(rownames(m)[1:4], attr(m, "var")$symbol[1], sum(attr(m, "var")$flag), nrow(attr(m, "obs")))"""
    process = subprocess.run(["Rscript", "-"], input=script, cwd=tmp_path, capture_output=True, text=True)
    assert (process.stdout, process.stderr) == ("SEPT2 007 NA =1+1 =cmd 5 3", "")


@pytest.mark.parametrize("suffix", ["h5ad", "zarr"])
def test_store_keeps_all_slots_and_can_be_overwritten(tmp_path, suffix):
    adata = ai.datasets.example(n_genes=20)
    adata.raw, adata.obsm["pca"] = adata.copy(), np.ones((24, 2))
    ai.impute.mean(adata)
    ai.write(adata[:2], tmp_path / f"a.{suffix}")
    actual = round_trip(adata, tmp_path / f"a.{suffix}")
    np.testing.assert_array_equal(actual.layers["was_missing"], np.isnan(actual.raw.X))
    assert (actual.obsm["pca"].shape, actual.uns["impute"]["X"]["method"]) == ((24, 2), "mean")


@pytest.mark.parametrize("suffix", ["h5ad", "zarr", "gct", "rds"])
def test_unstorable_annotation_is_converted_to_text(tmp_path, suffix):
    obs = {"mixed": [1, "a"], "day": pd.to_datetime(["2020-01-02", None]), "bin": pd.cut([1, 2], [0, 1, 2])}
    actual = round_trip(AnnData(np.ones((2, 1)), pd.DataFrame(obs, ["a", "b"])), tmp_path / f"a.{suffix}")
    assert actual.obs.loc["a"].tolist() == ["1", "2020-01-02 00:00:00", "(0, 1]"]


def test_layer_option_selects_matrix_and_keeps_sparse_zeros(tmp_path):
    adata = AnnData(np.ones((2, 2)), layers={"counts": sparse.csr_matrix([[0, 1], [2, 0]])})
    assert round_trip(adata, tmp_path / "a.csv", layer="counts").X.tolist() == [[0, 1], [2, 0]]
    with pytest.raises(ValueError, match="no layer 'x'"):
        ai.write(adata, tmp_path / "a.h5ad", layer="x")


@pytest.mark.parametrize("suffix", ["h5ad", "xlsx", "parquet", "rds", "csv.gz"])
def test_truncated_file_is_rejected(adata, tmp_path, suffix):
    ai.write(adata, path := tmp_path / f"a.{suffix}")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match="truncated or corrupt"):
        ai.read(path)


def test_invalid_destination_is_rejected(adata, tmp_path):
    (tmp_path / "thesis.zarr").mkdir()
    for name, error in {
        "a.doc": ValueError,
        "a.xlsx.gz": ValueError,
        "no/a.csv": FileNotFoundError,
        "thesis.zarr": IsADirectoryError,
    }.items():
        with pytest.raises(error):
            ai.write(adata, tmp_path / name)


def test_write_results_escapes_formulas(tmp_path):
    write_results(
        pd.DataFrame({"gene": ["=x", "007"], "rank": [1, 2], "p": [-0.5, np.nan]}), tmp_path / "a.csv"
    )
    assert (tmp_path / "a.csv").read_text() == "gene,rank,p\n'=x,1,-0.5\n007,2,\n"


@pytest.mark.parametrize("name", ["a.h5ad", "a.zarr"])
def test_text_with_missing_values_in_obsm_round_trips(name, tmp_path):
    adata = ai.datasets.example(n_samples=8, n_genes=40)
    adata.obsm["notes"] = pd.DataFrame({"note": ["x", None] * 4}, index=adata.obs_names)
    ai.write(adata, tmp_path / name)
    notes = ai.read(tmp_path / name).obsm["notes"]["note"]
    assert (notes.isna().tolist(), set(notes.dropna())) == ([False, True] * 4, {"x"})
