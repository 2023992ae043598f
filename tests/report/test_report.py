import base64
import hashlib
import html
import json
import re
import subprocess
import sys
from html.parser import HTMLParser
from unittest.mock import Mock
from xml.etree import ElementTree

import anndata
import numpy as np
import pandas as pd
import pytest
from peptide_study import write_peptide_study

import annimpute as ai
from annimpute._inference.outliers import infer_outlier_bounds
from annimpute._report.steps import IMPUTERS, make_imputation_step


@pytest.fixture
def adata():
    return ai.datasets.example(n_samples=10, n_genes=200)


@pytest.fixture
def render_report(tmp_path):
    def write_and_read(adata, **options):
        ai.report(adata, tmp_path / "report.html", **{"methods": "zero"} | options)
        return (tmp_path / "report.html").read_text(encoding="utf-8")

    return write_and_read


def extract_text(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", "", page)).split())


def parse_table(page, table_id):
    body = re.search(f'<table id="{table_id}">.*?</thead>(.*?)</table>', page, re.DOTALL)[1]
    rows = [[extract_text(cell) for cell in re.split("<td[^>]*>", row)[1:]] for row in body.split("<tr")[1:]]
    return {row[0]: row[1:] for row in rows}


def test_holdout_reuses_the_options_of_a_saved_imputation(adata, render_report, tmp_path):
    ai.impute.knn(adata, k=2)
    adata.write_h5ad(tmp_path / "saved.h5ad")
    text = render_report(anndata.read_h5ad(tmp_path / "saved.h5ad"), methods=None)
    expected = ai.tl.evaluate(adata, methods=("knn", {"k": 2}), repeats=1).iloc[0]
    scores = parse_table(text, "random")
    assert set(scores) == {"knn (used)", "auto", "mean", "lls"}
    assert scores["knn (used)"][:2] == [f"{expected['rmse']:.3f}", f"{expected['nrmse']:.3f}"]
    assert "taken to be mostly random" in extract_text(text)
    assert "6.0% of the values were missing" in extract_text(text)
    assert re.search(
        r"k = 2, .*rng = 0\) was used to impute missing values .* \[1\]\..* Troyanskaya", extract_text(text)
    )


def test_unreliable_features_and_samples_are_flagged(render_report):
    adata = ai.datasets.example(n_samples=10, n_genes=800, missing=0)
    adata.X[:5, 0] = adata.X[2:9, 1] = adata.X[:, 2] = adata.X[3, 100:300] = np.nan
    adata.X[8] += np.random.default_rng(0).normal(0, 5, 800)
    with pytest.warns(ai.ExclusionWarning, match="No measured value"):
        ai.impute.mean(adata)
    text = render_report(adata)
    assert parse_table(text, "genes") == {
        "gene3": ["100.0%", "never measured"],
        "gene2": ["70.0%", "mostly missing"],
        "gene1": ["50.0%", "absent from control"],
    }
    assert {name: row[-1] for name, row in parse_table(text, "samples").items()} == {
        "sample4": "over twice the median missing fraction",
        "sample9": "over twice the median error",
    }
    assert "Still missing: 10 cells" in extract_text(text)


def test_user_text_is_escaped_and_no_resource_is_external(adata, render_report):
    markup = '"><script>$\\x$ {{ 7 }} 样品'
    adata.X[:7, 0] = adata.X[0, 5:150] = np.nan
    adata.obs_names, adata.var_names = ([f"{markup}{index}" for index in range(size)] for size in adata.shape)
    adata.obs["group"] = [markup] * 5 + ["other"] * 5
    ai.impute.mean(adata, groupby=list(adata.obs["group"]))

    def raise_error(values):
        raise ValueError(markup)

    text = render_report(adata, title=markup, methods={markup: "zero", f"{markup}!": raise_error})
    tags, parser = [], HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.append((tag, dict(attributes)))
    parser.feed(text)
    assert not {"script", "link", "a", "iframe"} & {tag for tag, _ in tags}
    for name in ("genes", "samples"):
        assert f"{markup}0" in parse_table(text, name)
    assert f"could not be tested. ValueError: {markup}" in extract_text(text)
    sources = [attributes["src"] for _, attributes in tags if "src" in attributes]
    images = [base64.b64decode(source.removeprefix("data:image/svg+xml;base64,")) for source in sources]
    assert len(images) == 8
    assert any(markup in ElementTree.fromstring(image).itertext() for image in images)


def test_censored_data_gets_an_intensity_holdout_and_the_expected_rmse(render_report):
    adata = ai.datasets.example(n_samples=10, n_genes=400, missing=0)
    ai.pp.mark_missing(adata, below=7.0)
    ai.pp.filter_missing(adata)
    unimputed = render_report(adata, methods="mean")
    bias = [
        float(parse_table(unimputed, name)["mean"][3].replace("−", "-")) for name in ("random", "intensity")
    ]
    assert abs(bias[0]) < 0.2 < bias[1]
    ai.impute.auto(adata, key_added="auto")
    text = extract_text(render_report(adata, layer="auto"))
    assert "taken to depend on intensity" in text
    assert f"its own error at an RMSE of {adata.uns['impute']['auto']['expected_rmse']:#.3g}" in text


def test_page_lists_every_imputation_and_names_a_better_method(adata, render_report):
    ai.impute.mean(adata, genes=list(adata.var_names[:20]))
    ai.impute.zero(adata)
    text = extract_text(render_report(adata, methods="knn"))
    assert re.search("“mean” .* was used to .* “zero” .* was then used to", text)
    assert "more accurate than zero on this data: knn." in text


def test_tiny_complete_matrix_has_no_holdout_or_methods_paragraph(render_report):
    text = extract_text(render_report(ai.datasets.example(n_samples=3, n_genes=5, missing=0)))
    assert "every cell has a value" in text
    assert "too few measured values" in text
    assert "Methods paragraph" not in text


def test_holdout_subsamples_the_features_of_a_large_matrix(adata, render_report, monkeypatch):
    monkeypatch.setattr("annimpute._report.holdouts._MAX_FEATURES", 100)
    assert "in 100 genes from across the matrix were hidden" in extract_text(render_report(adata))


@pytest.mark.parametrize("name", sorted(IMPUTERS))
def test_every_imputer_has_a_description_and_dated_citations(name):
    step = make_imputation_step({"method": name, "version": "1", "n_filled": 1, "n_fallback": 0}, "site", 0)
    description = IMPUTERS[name].method.description.format(kind="site")
    assert step.sentence.endswith(f"to impute missing values {description}.")
    assert "gene" not in step.sentence
    assert all(re.search(r"\(\d{4}\)|no author or date", citation) for citation in step.citations)


def test_report_rejects_a_path_without_an_html_suffix(adata, tmp_path):
    (tmp_path / "data.csv").write_text("original content")
    with pytest.raises(ValueError, match=r"ends in \.html"):
        ai.report(adata, tmp_path / "data.csv")
    assert (tmp_path / "data.csv").read_text() == "original content"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    table, sheet = write_peptide_study(directory)
    output_directory = directory / "new" / "out"
    return ai.analyze(table, output_directory, groupby="genotype", sample_sheet=sheet), output_directory


def test_analysis_page_uses_the_feature_kind_and_cites_the_test(study):
    adata, directory = study
    page = (directory / "report.html").read_text(encoding="utf-8")
    prose = re.sub(r"(?s)<(script|style).*?</\1>|<img[^>]*>| id=\S+?>", "", page)
    assert not re.search(r"\b[Gg]enes\b", prose.split("<ol>")[0])
    assert str(directory.parents[1]) not in page
    assert re.search(
        r"(?s)Findings.*Seen in one group only.*Sym5.*Sample quality.*Imputation accuracy.*Smyth.*Benjamini",
        prose,
    )
    data, script = re.findall(r"(?s)<script[^>]*>(.*?)</script>", page)
    assert len(json.loads(data)["rows"]) == adata.n_vars
    assert f"sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}" in page.replace(
        "&#43;", "+"
    )


def test_mislabelled_and_shallow_samples_are_outliers(tmp_path):
    rng = np.random.default_rng(0)
    values = rng.normal(np.linspace(18, 28, 400), 0.2, (12, 400)) + np.outer(
        np.arange(12) >= 5, rng.normal(size=400)
    )
    values[9, :250] = np.nan
    adata = anndata.AnnData(
        values, pd.DataFrame({"group": ["a"] * 6 + ["b"] * 6}, [f"s{n}" for n in range(12)])
    )
    ai.report(adata, tmp_path / "page.html", methods="mean")
    outliers = parse_table((tmp_path / "page.html").read_text(encoding="utf-8"), "outliers")
    reasons = [(name, row[-1]) for name, row in outliers.items()]
    assert reasons == [("s5", "more like b"), ("s9", "far fewer values than its group")]


def test_significance_uses_adjusted_p_values(render_report):
    rng = np.random.default_rng(0)
    values = rng.normal(np.linspace(18, 28, 400), 0.3, (12, 400))
    values[6:, :5] += [3, 3, 3, -3, -3]
    adata = anndata.AnnData(
        values, pd.DataFrame({"group": np.repeat(["control", "case"], 6)}, [*"abcdefghijkl"])
    )
    ai.tl.rank_genes(adata, "group")
    assert (ai.get.ranked_genes(adata)["p_value"] < 0.02).sum() > 8
    page = render_report(adata, fdr=0.02)
    assert "<dd>3 higher, 2 lower" in page
    assert "Of 400 genes tested, 3 higher and 2 lower." in extract_text(page)
    assert set(parse_table(page, "best1")) == {"0", "1", "2", "3", "4"}
    assert "log2 odds" not in page
    assert "Mean difference" not in page


@pytest.mark.parametrize("method", ["auto", "wilcoxon"])
def test_fractions_are_reported_in_log2_odds_with_mean_differences(render_report, method):
    adata = ai.datasets.example(n_genes=100, missing=0)
    adata.X = 1 / (1 + 2 ** (8 - adata.X))
    ai.tl.rank_genes(adata, "group", method=method)
    page, top = render_report(adata), ai.get.ranked_genes(adata).iloc[0]
    assert "a log2 fold change is a difference in log2 odds" in extract_text(page)
    cells = [float(cell.replace("−", "-")) for cell in parse_table(page, "best1")[top["gene"]][:2]]
    assert cells == pytest.approx([top["log_fold_change"], top["mean_difference"]], rel=0.01)


def test_report_infers_outlier_bounds_once(study, render_report, monkeypatch):
    infer_bounds = Mock(wraps=infer_outlier_bounds)
    monkeypatch.setattr("annimpute._inference.matrix.infer_outlier_bounds", infer_bounds)
    # The imputers of a holdout build their own matrices.
    monkeypatch.setattr("annimpute._report.context.run_holdouts", lambda *_: [])
    render_report(study[0])
    assert infer_bounds.call_count == 1


def test_saved_analysis_is_reported_in_a_new_process(study, tmp_path):
    code = "import sys, anndata, annimpute as ai\n"
    code += "ai.report(anndata.read_h5ad(sys.argv[1]), sys.argv[2], methods='zero')"
    subprocess.run([sys.executable, "-c", code, study[1] / "data.h5ad", tmp_path / "page.html"], check=True)
    methods = (tmp_path / "page.html").read_text(encoding="utf-8").split('id="methods"')[1]
    assert "Samples that the sample sheet does not name were excluded" in methods
