"""Files that R wrote."""

import subprocess

import anndata
import numpy as np
import pandas as pd
import pytest

import annimpute as ai

R_SCRIPT = """
# 5e9, NA and -3, as bit64 keeps them.
bits <- as.raw(c(0, 242, 5, 42, 1, 0, 0, 0, rep(0, 7), 128, 253, rep(255, 7)))
large <- data.frame(a = 1:3 + 0.5, b = 0, row.names = c(7157L, 4609L, 60L))
large$b <- structure(readBin(bits, "double", 3, endian = "little"), class = "integer64")
saveRDS(large, "integer64.rds")
    m <- matrix(c(1L, NA, 3L, 4L, 5L, 6L), 3, dimnames = list(c("007", "NA", "g\\u00e9"), c("a", "b")))
    samples <- data.frame(group = factor(c("y", NA), c("y", "x")), age = c(NA, 3L), row.names = colnames(m))
    genes <- data.frame(symbol = c("A", NA, "C"), row.names = rownames(m))
    annotated <- Biobase::AnnotatedDataFrame
    assays <- Biobase::assayDataNew(exprs = m * 1, calls = m * 2)
    eset <- Biobase::ExpressionSet(assays, annotated(samples), annotated(genes), annotation = "hgu95av2")
    make <- SummarizedExperiment::SummarizedExperiment
    se <- make(list(counts = m, calls = m * 2), colData = samples, rowData = genes)
    ranges <- GenomicRanges::GRanges("1", IRanges::IRanges(1:3, 5, names = rownames(m)), symbol = genes$symbol)
    sparse <- Matrix::Matrix(m * 2, sparse = TRUE)
    saveRDS(make(list(counts = m, calls = sparse), colData = samples, rowRanges = ranges), "ranged.rds")
    saveRDS(m, "matrix.rds", compress = "xz")
    saveRDS(m, "ascii.rds", ascii = TRUE)
    saveRDS(cbind(genes, m), "frame.rds", compress = FALSE)
    saveRDS(data.frame(probe = rownames(m), m, row.names = NULL), "tibble.rds", version = 2)
    saveRDS(eset, "eset.rds")
    saveRDS(se, "se.rds")
    saveRDS(list(1), "list.rds")
    saveRDS(matrix("a"), "text.rds")
    save(m, eset, make, file = "two.rda")
"""


@pytest.fixture(scope="module")
def r_files(tmp_path_factory):
    directory = tmp_path_factory.mktemp("r")
    subprocess.run(
        ["Rscript", "-"], input=R_SCRIPT, text=True, cwd=directory, check=True, capture_output=True
    )
    return directory


@pytest.mark.r("SummarizedExperiment")
class TestRFiles:
    @pytest.mark.parametrize("name", ["matrix", "ascii", "frame", "tibble", "eset", "se", "ranged"])
    def test_values_and_names_are_read(self, r_files, name):
        adata = ai.read(r_files / f"{name}.rds")
        np.testing.assert_array_equal(adata.X, [[1, np.nan, 3], [4, 5, 6]])
        assert (list(adata.obs_names), list(adata.var_names)) == (["a", "b"], ["007", "NA", "gé"])

    @pytest.mark.parametrize("name", ["eset", "se", "ranged"])
    def test_annotation_and_assays_are_read(self, r_files, name, tmp_path):
        ai.read(r_files / f"{name}.rds").write_h5ad(tmp_path / "a.h5ad")
        adata = anndata.read_h5ad(tmp_path / "a.h5ad")
        assert list(adata.obs["group"].cat.categories) == ["y", "x"]
        assert adata.obs["age"].tolist() == [pd.NA, 3]
        assert adata.var["symbol"].dropna().to_dict() == {"007": "A", "gé": "C"}
        np.testing.assert_array_equal(adata.layers["calls"], 2 * adata.X)
        np.testing.assert_array_equal(ai.read(r_files / f"{name}.rds", assay="calls").X, 2 * adata.X)

    def test_integer64_and_numeric_row_names_are_read(self, r_files):
        adata = ai.read(r_files / "integer64.rds")
        assert adata.var_names.tolist() == ["7157", "4609", "60"]
        np.testing.assert_array_equal(adata.X, [[1.5, 2.5, 3.5], [5e9, np.nan, -3]])

    def test_r_object_selects_from_workspace(self, r_files):
        with pytest.raises(ValueError, match="r_object=: 'm', 'eset'"):
            ai.read(r_files / "two.rda")
        assert ai.read(r_files / "two.rda", r_object="eset").uns["annotation"] == "hgu95av2"

    @pytest.mark.parametrize(("name", "message"), [("list", "not a matrix"), ("text", "not plain numbers")])
    def test_unsupported_object_is_rejected(self, r_files, name, message):
        with pytest.raises(ValueError, match=message):
            ai.read(r_files / f"{name}.rds")

    def test_truncated_file_is_rejected(self, r_files, tmp_path):
        (tmp_path / "a.rds").write_bytes((r_files / "frame.rds").read_bytes()[:-30])
        with pytest.raises(ValueError, match="truncated or corrupt"):
            ai.read(tmp_path / "a.rds")
