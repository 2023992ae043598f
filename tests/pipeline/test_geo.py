import subprocess

import numpy as np
import pandas as pd
import pytest

import annimpute as ai


@pytest.mark.r("limma", "statmod", "GEOquery")
@pytest.mark.filterwarnings("ignore::annimpute.ExclusionWarning")
def test_geo_data_set_matches_geoquery_and_limma(real_data, tmp_path):
    path = next(real_data.rglob("GDS507.soft.gz"))
    code = f"""library(limma); set <- GEOquery::GDS2eSet(GEOquery::getGEO(filename = "{path}"), getGPL = FALSE);
        x <- normalizeQuantiles(log2(Biobase::exprs(set))); design <- model.matrix(~ I(set$disease.state == "RCC"));
        write.csv(topTable(eBayes(lmFit(x, design), trend = TRUE, robust = TRUE), 2, Inf), "out.csv")"""
    subprocess.run(["Rscript", "-e", code], cwd=tmp_path, check=True, capture_output=True)
    expected, adata = pd.read_csv(tmp_path / "out.csv", index_col=0), ai.read(path)
    ai.pp.log2(adata)
    ai.pp.normalize(adata, method="quantile")
    ai.tl.rank_genes(adata, "disease_state", method="moderated_t")
    actual = ai.get.ranked_genes(adata).set_index("gene").loc[expected.index]
    np.testing.assert_allclose(actual["log_fold_change"], expected["logFC"], atol=1e-6)
    np.testing.assert_allclose(actual["score"], expected["t"], rtol=0.02, atol=1e-6)
    genes = ai.pp.aggregate(adata, "gene_symbol").var_names
    assert not genes.str.fullmatch(r"[A-Z]{1,2}\d{5,}|--Control").any()


@pytest.mark.r("limma", "statmod", "GEOquery")
def test_prepared_geo_data_set_matches_limma(real_data, tmp_path, monkeypatch):
    monkeypatch.setenv("ANNIMPUTE_DATA", str(real_data / "formats"))
    code = f"""library(limma); gds <- GEOquery::getGEO(filename = "{real_data}/formats/GDS507.soft.gz");
        set <- GEOquery::GDS2eSet(gds, getGPL = FALSE); symbols <- GEOquery::Table(gds)$IDENTIFIER;
        x <- avereps(normalizeQuantiles(log2(Biobase::exprs(set))), symbols); x <- x[readLines("genes.txt"), ];
        fit <- eBayes(lmFit(x, model.matrix(~ I(set$disease.state == "RCC"))), trend = TRUE, robust = TRUE);
        write.csv(topTable(fit, 2, Inf), "out.csv")"""
    adata = ai.datasets.geo("GDS507", prepared=True)
    (tmp_path / "genes.txt").write_text("\n".join(adata.var_names))
    subprocess.run(["Rscript", "-e", code], cwd=tmp_path, check=True, capture_output=True)
    expected = pd.read_csv(tmp_path / "out.csv", index_col=0)
    ai.tl.rank_genes(adata, "disease_state", method="moderated_t")
    actual = ai.get.ranked_genes(adata).set_index("gene").loc[expected.index]
    np.testing.assert_allclose(actual["log_fold_change"], expected["logFC"], atol=1e-6)
    np.testing.assert_allclose(actual["score"], expected["t"], rtol=0.03, atol=1e-6)
    ai.tl.rank_genes(adata, "disease_state")
    from_auto = ai.get.ranked_genes(adata).set_index("gene")
    assert len(from_auto.index[:100].intersection(expected.index[:100])) >= 90
