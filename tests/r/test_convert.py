import anndata
import numpy as np
import pandas as pd
import pytest
from anndata import AnnData
from scipy import sparse

import annimpute as ai

pytestmark = pytest.mark.rpy2


@pytest.fixture
def r():
    from rpy2.robjects import r

    return r


@pytest.fixture
def adata():
    obs = {
        "dose": pd.Categorical(["low", None], categories=["none", "low", "high"], ordered=True),
        "age in years": pd.array([40, None], dtype="Int64"),
        "smoker": pd.array([None, True], dtype="boolean"),
    }
    var = {"symbol": ["NA", np.nan, "α'); stop('"], "position": [1, 2, 3], "chosen": [True, False, True]}
    values = np.array([[1, np.nan, 3], [4, 5, -np.inf]])
    return AnnData(
        values,
        obs=pd.DataFrame(obs, index=["s 1", "2"]),
        var=pd.DataFrame(var, index=["a", "b", "c"]),
        layers={"was_missing": np.isnan(values)},
        uns={"study": {"year": 2006, "doses": np.array([0.5, 1])}},
    )


def assert_in_r(r, value, *expressions):
    """Each of `expressions` is R code that must be TRUE with `value` bound to `x`."""
    for expression in expressions:
        assert r(f"function(x) isTRUE({expression})")(value)[0], expression


@pytest.mark.parametrize(
    ("kind", "values_code", "genes_code"),
    [
        ("SummarizedExperiment", "SummarizedExperiment::assay(x)", "SummarizedExperiment::rowData(x)"),
        ("ExpressionSet", "Biobase::exprs(x)", "Biobase::fData(x)"),
    ],
)
def test_containers_are_valid_in_r_and_round_trip(r, adata, kind, values_code, genes_code):
    converted = ai.r.to_r(adata, kind=kind)
    assert_in_r(
        r,
        converted,
        f"is(x, '{kind}') && validObject(x)",
        f"identical({values_code}, matrix(c(1, NA, 3, 4, 5, -Inf), 3, dimnames = list(letters[1:3], c('s 1', '2'))))",
        "identical(x$dose, ordered(c('low', NA), c('none', 'low', 'high')))",
        "identical(x[['age in years']], c(40L, NA)) && identical(x$smoker, c(NA, TRUE))",
        f'identical({genes_code}$symbol, c("NA", NA, "\\u03b1\'); stop(\'"))',
    )
    restored = ai.r.from_r(converted)
    np.testing.assert_array_equal(restored.X, adata.X)
    np.testing.assert_array_equal(restored.layers["was_missing"], adata.layers["was_missing"], strict=True)
    pd.testing.assert_frame_equal(restored.obs, adata.obs)
    pd.testing.assert_frame_equal(restored.var, adata.var)
    np.testing.assert_equal(restored.uns["study"], adata.uns["study"])


def test_frames_arrays_layers_and_sparse_matrices_become_matrices(r, adata):
    adata.layers["counts"] = sparse.csr_matrix([[0, 1, 0], [2, 0, 0]])
    assert_in_r(r, ai.r.to_r(adata, kind="matrix", layer="counts"), "identical(c(x), c(0, 1, 0, 2, 0, 0))")
    assert_in_r(r, ai.r.to_r(adata.to_df(), kind="matrix"), "x['c', 's 1'] == 3")
    assert_in_r(r, ai.r.to_r(np.ones((1, 1))), "identical(dim(x), c(1L, 1L))")
    expression = "identical(SummarizedExperiment::assayNames(x)[1:2], c('counts', 'X'))"
    assert_in_r(r, ai.r.to_r(adata, layer="counts"), expression)


def test_integer_na_becomes_nan(r):
    adata = ai.r.from_r(r("matrix(c(1L, NA, 3L, 4L, 5L, 6L), 3)"))
    np.testing.assert_array_equal(adata.X, [[1, np.nan, 3], [4, 5, 6]])
    assert adata.var_names.tolist() == ["1", "2", "3"]


def test_any_r_annotation_type_can_be_written_to_h5ad(r, tmp_path):
    experiment = r("""SummarizedExperiment::SummarizedExperiment(
        list(counts = matrix(1:4, 2)),
        colData = S4Vectors::DataFrame(
            blank = NA_character_, partial = c("a", NA), day = as.Date("2020-01-31") + 0:1, nested = I(list(1:2, "b")),
            latin = iconv("\\u00e9", "UTF-8", "latin1"), level = addNA(c("u", NA))
        ),
        metadata = list(fit = mean, list(1, "a"), grid = matrix(1:6, 2))
    )""")
    with pytest.warns(ai.RWarning, match="Dropped metadata.*: fit"):
        ai.r.from_r(experiment).write_h5ad(tmp_path / "saved.h5ad")
    adata = anndata.read_h5ad(tmp_path / "saved.h5ad")
    assert adata.obs.iloc[0, 1:].tolist() == ["a", "2020-01-31", "1, 2", "é", "u"]
    assert adata.obs.isna().sum().tolist() == [2, 1, 0, 0, 0, 0]
    assert adata.uns["grid"].tolist() == [[1, 3, 5], [2, 4, 6]]
    assert_in_r(r, ai.r.to_r(adata), "SummarizedExperiment::assayNames(x) == 'counts'")


def test_to_r_converts_ranking_results(r):
    adata = ai.datasets.example(n_genes=50)
    ai.impute.knn(adata)
    ai.tl.rank_genes(adata, "group")
    top_gene = ai.get.ranked_genes(adata).set_index("gene")["score"].idxmax()
    assert_in_r(r, ai.r.to_r(adata), f"S4Vectors::metadata(x)$rank_genes$names$case[1] == '{top_gene}'")


def test_only_summarized_experiment_accepts_duplicate_names(r, adata):
    adata.var_names = ["a", "a", "b"]
    assert ai.r.from_r(ai.r.to_r(adata)).var_names.tolist() == ["a", "a", "b"]
    with pytest.raises(ValueError, match="these are duplicated: 'a'"):
        ai.r.to_r(adata, kind="ExpressionSet")


def test_from_r_rejects_unsupported_objects(r):
    with pytest.raises(TypeError, match="not ndarray"):
        ai.r.from_r(np.ones((2, 2)))
    with pytest.raises(RuntimeError, match="Expected a matrix"):
        ai.r.from_r(r("quote(stop('evaluated'))"))


@pytest.mark.parametrize(
    "code",
    [
        "matrix(c(TRUE, FALSE), 2, 3)",
        "matrix(c('a', NA, 'NA', '', '\\u03b1', 'f'), 2)",
        "matrix(numeric(), 3, 0)",
        "matrix(1.5)",
        "list(a = NULL, b = character(), c = integer(), d = logical(), e = c(NA, 1), f = c(NA, 1L))",
        "ordered(c('NA', NA), c('b', 'NA'))",
        "data.frame(a = NA_character_, b = NA, c = NA_integer_, row.names = 'only')",
        "data.frame(a = character(), b = factor())",
    ],
)
def test_r_values_round_trip_identically(r, code):
    adata = ai.r.from_r(
        r(f"SummarizedExperiment::SummarizedExperiment(matrix(1), metadata = list(v = {code}))")
    )
    assert_in_r(r, ai.r.to_r(adata), f"identical(S4Vectors::metadata(x)$v, {code})")


@pytest.mark.parametrize("layer", [None, "other"])
def test_masks_stay_with_their_assays_through_r_and_rds(r, layer, tmp_path):
    adata = ai.datasets.example(n_genes=50)
    adata.layers["other"] = adata.X[::-1].copy()
    missing_masks = {"X": np.isnan(adata.X), "other": np.isnan(adata.layers["other"])}
    ai.impute.mean(adata)
    ai.impute.mean(adata, layer="other")
    swap_assays = r(
        "function(x) { SummarizedExperiment::assays(x) <- SummarizedExperiment::assays(x)[c(2, 1, 3:5)]; x }"
    )
    experiment = ai.r.to_r(adata, layer=layer)
    r["saveRDS"](swap_assays(experiment), str(tmp_path / "a.rds"))
    results = [(layer or "X", ai.r.from_r(experiment))]
    results += [(name, ai.read(tmp_path / "a.rds", assay=name)) for name in missing_masks]
    for name, restored in results:
        np.testing.assert_array_equal(
            np.isnan(ai.pp.restore_missing(restored, copy=True).X), missing_masks[name]
        )
