"""`ai.analyze`, its workbook and its command."""

import re

import anndata
import numpy as np
import pandas as pd
import pytest
from peptide_study import SAMPLES, write_peptide_study
from python_calamine import CalamineWorkbook

import annimpute as ai
from annimpute.cli import main


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    table, sheet = write_peptide_study(directory)
    return ai.analyze(
        table, directory / "new" / "out", groupby="genotype", sample_sheet=sheet
    ), directory / "new" / "out"


def run_analysis(data, **options):
    adata = ai.analyze(data, None, imputer="none", **options)
    return adata, " ".join(adata.uns["analysis"]["decisions"])


def test_analyze_finds_changed_proteins_and_describes_each_step(study):
    adata, directory = study
    table = ai.get.ranked_genes(anndata.read_h5ad(directory / "data.h5ad")).set_index("symbol")
    assert set(table.index[table["p_adjusted"] < 0.01]) == {f"Sym{number}" for number in range(6)}
    np.testing.assert_allclose(table["log_fold_change"][[f"Sym{n}" for n in range(5)]], 2, atol=0.4)
    assert table["absent_from"]["Sym5"] == "ko"
    assert list(adata.obs_names) == SAMPLES
    assert not np.isnan(adata.X).any()
    steps = (
        "450 peptides.*not name.*'blank'.*Decoys.*\\(3\\).*log2.*normalised.*proteins.*ko against wt.*imputed"
    )
    assert re.search(steps, " ".join(adata.uns["analysis"]["decisions"]))


def test_workbook_has_results_and_masked_matrix(study):
    adata, directory = study
    workbook = CalamineWorkbook.from_path(directory / "results.xlsx")
    assert workbook.sheet_names == ["ko v wt", "matrix", "was_missing"]
    header, *rows = workbook.get_sheet_by_name("ko v wt", load_merged_cells=False).to_python()
    np.testing.assert_array_equal(
        pd.DataFrame(rows, columns=header)["p_value"], ai.get.ranked_genes(adata)["p_value"]
    )
    matrix = ai.read(directory / "results.xlsx", sheet="matrix")
    np.testing.assert_array_equal(matrix.X, adata.X)
    np.testing.assert_array_equal(matrix.layers["was_missing"], adata.layers["was_missing"])


def test_names_are_escaped_in_report_and_workbook(tmp_path):
    adata = ai.datasets.example(n_samples=9, n_genes=60, missing=0)
    adata.var["gene_symbol"] = "</script><b>=1+1"
    adata.obs["group"] = np.repeat(["control", "<i>a/b" + "x" * 40, "<i>a:b" + "x" * 40], 3)
    ai.analyze(adata, tmp_path)
    assert not re.search("<b>|<i>", (tmp_path / "report.html").read_text(encoding="utf-8"))
    assert len(CalamineWorkbook.from_path(tmp_path / "results.xlsx").sheet_names) == 3
    assert "rank_genes" not in adata.uns


@pytest.mark.parametrize(
    ("transform", "expected_text"),
    [
        (np.positive, "logs already"),
        (lambda x: np.where(x < 6, 0, 2**x), r"as missing.*were transformed to log2\."),
        (lambda x: np.where(x < 6, 0, x + 15), "as missing.*logs already"),
        (lambda x: np.round(x - x.mean(axis=0), 1), "as measured values.*logs already"),
        (lambda x: np.round(2**x - 60), "as measured values.*raised to at least"),
        (lambda x: 1 / (1 + 2 ** (8 - x)), "No logarithm was taken: the values are fractions.*not normalise"),
    ],
)
def test_unnecessary_steps_are_skipped(transform, expected_text):
    adata = ai.datasets.example(n_samples=6, missing=0)
    adata.X = transform(adata.X)
    assert re.search(expected_text, run_analysis(adata)[1])


def test_plexes_are_adjusted_for_or_aligned_by_reference_channels():
    rng = np.random.default_rng(0)
    plex, group = np.arange(12) // 6, np.array([*"aaaab", None, *"abbbb", None])
    values = rng.normal(np.linspace(18, 28, 300), 0.1, (12, 300)) + rng.normal(size=(2, 300))[plex]
    values[group == "b", :3] += 1
    adata = anndata.AnnData(
        values, pd.DataFrame({"group": group, "plex": plex}, [f"s{n}" for n in range(12)])
    )
    for reference_channels in (None, ["s5", "s11"]):
        result, text = run_analysis(adata, reference_channels=reference_channels)
        assert "adjusted for plex" in text
        assert result.n_obs == 10
        assert list(np.flatnonzero(result.var["rank_genes_p_adjusted"] < 0.01)) == [0, 1, 2]


def test_default_design_handles_several_groups_trend_and_formula():
    adata = ai.datasets.example(n_samples=9, n_genes=120)
    adata.obs["group"], adata.obs["dose"] = np.repeat(["a", "b", "DMSO"], 3), np.arange(9.0) % 4
    assert "a, b against DMSO" in run_analysis(adata)[1]
    assert "trend per unit of dose" in run_analysis(adata, groupby="dose")[1]
    assert len(run_analysis(adata, groupby="~ group + dose")[0].uns["rank_genes"]["names"].dtype) == 3


def test_invalid_input_writes_no_file(tmp_path):
    table, sheet = write_peptide_study(tmp_path)
    counts = ai.datasets.example(missing=0)
    counts.X = np.random.default_rng(0).poisson(2 ** (counts.X - 6)).astype(float)
    for data, options, message in [
        (table, {}, "no sample annotation.*'wt1'"),
        (table, {"sample_sheet": sheet}, "'group' is not a column.*'genotype'"),
        (table, {"sample_sheet": sheet, "groupby": "genotype", "imputer": "best"}, "no method 'best'"),
        (table, {"normalise": "none"}, "no option 'normalise'"),
        (counts, {}, "sequencing counts"),
    ]:
        with pytest.raises(ValueError, match=message):
            ai.analyze(data, tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
    counts.write_h5ad(tmp_path / "data.h5ad")
    with pytest.raises(ValueError, match="is an input"):
        ai.analyze(tmp_path / "data.h5ad", tmp_path)


def test_command_prints_each_decision_with_an_existing_flag(tmp_path, capsys):
    table, sheet = map(str, write_peptide_study(tmp_path))
    command = ["analyze", table, "--sample-sheet", sheet, "-g", "genotype", "-o", str(tmp_path / "out")]
    assert main([*command, "--no-drop-flagged", "--aggregate", "none", "--imputer", "mean"]) == 0
    printed = capsys.readouterr().out
    assert re.search(
        r"(?s)contaminants were not dropped.*with mean.*ko against wt: \d+ peptides higher", printed
    )
    with pytest.raises(SystemExit):
        main(["analyze", "--help"])
    flags = set(re.findall(r"\[(--[\w-]+)\]", printed))
    assert len(flags) > 6
    assert flags <= set(re.findall(r"--[\w-]+", capsys.readouterr().out))


@pytest.mark.parametrize(
    "design", [{"groupby": "BAIT"}, {"groupby": "number", "reference": 0}, {"groupby": "~ bait"}]
)
def test_pull_down_keeps_and_finds_its_baits(real_data, design):
    adata = ai.read(real_data / "formats/exports/fragpipe_combined_protein.tsv.gz")
    adata.obs["bait"], adata.obs["number"] = (
        np.repeat(["Adnp", "Chd4", "control"], 3),
        np.repeat([1, 2, 0], 3),
    )
    result = run_analysis(adata, **design)[0]
    assert result.n_vars == 189
    if design["groupby"] == "BAIT":
        table = ai.get.ranked_genes(result)
        baits = table[table["symbol"] == table["group"]]
        assert len(baits) == 2
        assert baits["p_adjusted"].max() < 0.05
        assert (table.query("p_value < 0.05").eval("ci_low * ci_high") >= 0).all()


def test_aligning_uneven_plexes_keeps_the_group_difference():
    rng, plex, group = np.random.default_rng(0), np.arange(10) // 5, np.array([*"aaaababbbb"])
    values = rng.normal(np.linspace(18, 28, 300), 0.05, (10, 300)) + rng.normal(size=(2, 300))[plex]
    values[group == "b", :5] += 2
    obs = pd.DataFrame({"group": group, "plex": plex}, [f"s{n}" for n in range(10)])
    result = run_analysis(anndata.AnnData(values, obs))[0].X[:, :5]
    np.testing.assert_allclose(
        result[group == "b"].mean(axis=0) - result[group == "a"].mean(axis=0), 2, atol=0.15
    )


def test_sample_sheet_accepts_semicolons_decimal_commas_and_any_case(tmp_path):
    adata = ai.datasets.example(n_samples=10, n_genes=120, missing=0)
    sheet = pd.DataFrame(
        {
            "Time": ["post", "pre"] * 5,
            "BMI": np.arange(10) ** 1.5 + 20,
            "Grp": np.arange(10) % 3,
            "age": range(40, 50),
        },
        adata.obs_names.str.upper(),
    ).round(1)
    sheet.astype({"age": str}).replace("43", "unknown").to_csv(
        path := tmp_path / "sheet.csv", sep=";", decimal=","
    )
    result, text = run_analysis(adata, sample_sheet=path, groupby="time", covariates="bmi")
    np.testing.assert_array_equal(result.obs["BMI"], sheet["BMI"])
    assert re.search(r"pre \(5\), post \(5\).*post against pre", text)
    assert "0, 1, 2 against rest" in run_analysis(adata, sample_sheet=path, groupby="Grp")[1]
    with pytest.raises(ValueError, match="'age' holds numbers, except 'unknown'"):
        run_analysis(adata, sample_sheet=path, groupby="Time", covariates="age")


def test_report_shows_warnings(tmp_path):
    adata = ai.datasets.example(n_samples=5, n_genes=60, missing=0)
    adata.obs["group"] = [*"aabbc"]
    with pytest.warns(ai.DesignWarning, match="one sample"):
        ai.analyze(adata, tmp_path)
    assert "These classes have one sample" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.filterwarnings("ignore::annimpute.FormatWarning")
def test_gene_symbol_is_parsed_from_description(real_data):
    var = ai.read(real_data / "formats/exports/discoverer_proteins.txt.gz").var
    assert var["gene_symbol"]["P00924"] == "ENO1"
