import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import annimpute as ai
from annimpute.cli import COMMANDS, main


@pytest.fixture(autouse=True)
def adata(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    adata = ai.datasets.example(n_samples=10, n_genes=200)
    adata.to_df().T.to_csv("in.csv")
    return adata


@pytest.fixture
def run_cli(capsys):
    def call_main(command_line):
        try:
            code = main(command_line.split())
        except SystemExit as exit_request:
            code = exit_request.code
        return code, *capsys.readouterr()

    return call_main


def read_matrix(path):
    return pd.read_csv(path, index_col=0).to_numpy().T


def test_help_lists_commands_without_importing_dependencies():
    command_line = [sys.executable, "-X", "importtime", "-m", "annimpute", "--help"]
    process = subprocess.run(command_line, capture_output=True, text=True, check=True)
    assert all(command in process.stdout for command in COMMANDS)
    assert "annimpute.cli" in process.stderr
    assert "numpy" not in process.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(run_cli, command):
    code, out, _ = run_cli(f"{command} --help")
    assert code == 0
    assert "--quiet" in out


def test_help_shows_the_options_of_the_chosen_method(run_cli):
    assert "The number of neighbours" in run_cli("impute -m knn --help")[1]
    assert "neighbours" not in run_cli("impute -m mean --help")[1]


def test_version_is_printed(run_cli):
    assert run_cli("--version") == (0, f"annimpute {ai.__version__}\n", "")


def test_flags_are_passed_to_the_method(run_cli, adata):
    for k in (3, 10):
        assert run_cli(f"impute in.csv -o {k}.csv -m knn --k {k} --quiet") == (0, "", "")
        np.testing.assert_allclose(read_matrix(f"{k}.csv"), ai.impute.knn(adata.X, k=k))
    assert not np.allclose(read_matrix("3.csv"), read_matrix("10.csv"))


def test_default_method_is_auto_and_prints_expected_error(run_cli, adata):
    code, out, err = run_cli("impute in.csv -o out.csv")
    ai.impute.auto(adata)
    assert (code, err) == (0, "")
    assert "Imputed 120 values with auto" in out
    assert f"Expected error: RMSE {adata.uns['impute']['X']['expected_rmse']:.3g}" in out


def test_warnings_are_one_line_or_part_of_the_json(run_cli, adata):
    adata.X[:, 0] = np.nan
    adata.to_df().T.to_csv("in.csv")
    _, out, err = run_cli("impute in.csv -o out.csv -m mean")
    assert "Left 10 cells empty" in out
    assert err.startswith("annimpute: warning: No measured value in 1 gene")
    code, out, err = run_cli("impute in.csv -o out.csv -m mean --json")
    fields = json.loads(out)
    assert (code, err, fields["method"], fields["n_left"], len(fields["warnings"])) == (0, "", "mean", 10, 1)
    assert run_cli("impute in.csv -o out.csv -m mean -q") == (0, "", "")


def test_impute_writes_a_report(run_cli, adata):
    adata.obs["batch"] = ["monday", "friday"] * 5
    adata.write_h5ad("in.h5ad")
    assert run_cli("impute in.h5ad -o out.csv -m knn --report out.html --report-groupby batch")[0] == 0
    page = Path("out.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("Imputation of in.h5ad", "knn (used)", "friday"))


def test_evaluate_output_matches_python(run_cli, adata):
    expected = ai.tl.evaluate(adata, methods=["zero", ("knn", {"k": 3}), "knn"], rates=[0.1, 0.2], repeats=2)
    command_line = "evaluate in.csv -m zero knn:k=3 knn --rates 0.1 0.2 --repeats 2"
    code, out, _ = run_cli(f"{command_line} -o runs.tsv")
    assert code == 0
    assert out.index("knn(k=3)") < out.index("zero")
    for runs in (
        pd.read_csv("runs.tsv", sep="\t"),
        pd.DataFrame(json.loads(run_cli(f"{command_line} --json")[1])["runs"]),
    ):
        np.testing.assert_allclose(runs["nrmse"], expected["nrmse"])
    assert expected["nrmse"][4] != expected["nrmse"][8]


def test_evaluate_continues_after_a_failed_method(run_cli):
    code, out, _ = run_cli("evaluate in.csv -m knn:k=0 mean")
    assert code == 0
    assert "knn(k=0) failed" in out


@pytest.mark.parametrize(
    ("command_line", "expected", "message"),
    [
        ("", 2, "COMMAND"),
        ("impute in.csv", 2, "--output"),
        ("impute in.csv -o out.csv -m kmm", 2, "invalid choice"),
        ("impute in.csv -o out.csv -m mean --k 3", 2, "--k"),
        ("impute in.csv -o out.csv -m knn --k three", 1, "--k three"),
        ("impute absent.csv -o out.csv", 1, "absent.csv"),
        ("impute in.csv -o out.docx", 1, "out.docx"),
        ("impute in.csv -o nowhere/out.csv", 1, "no directory"),
        ("impute in.csv -o in.csv", 1, "is an input"),
        ("impute in.csv -o out.csv --report in.csv", 1, "is an input"),
        ("impute in.csv -o out.csv --report out.csv", 1, ".html"),
        ("impute in.csv -o out.csv --report nowhere/out.html", 1, "no directory"),
        ("impute in.csv -o out.csv --report out.html --report-groupby batch", 1, "'batch'"),
        ("impute in.csv -o out.csv --report-groupby batch", 1, "without --report"),
        ("evaluate in.csv -o in.csv", 1, "is an input"),
        ("evaluate in.csv -o runs.h5ad", 1, ".csv, .tsv or .xlsx"),
        ("evaluate in.csv -m knn:3", 2, "knn:k=3"),
        ("evaluate in.csv -m kmm", 1, "no method 'kmm'"),
        ("evaluate in.csv -m knn:k=0", 1, "greater than or equal to 1"),
    ],
)
def test_error_is_one_line_and_changes_no_file(run_cli, command_line, expected, message):
    before = Path("in.csv").read_bytes()
    code, out, err = run_cli(command_line)
    assert (code, out, err.count("\n")) == (expected, "", 1)
    assert err.startswith("annimpute: error: ")
    assert message in err
    assert {path.name: path.read_bytes() for path in Path().iterdir()} == {"in.csv": before}


def test_symlink_to_the_input_is_rejected_as_output(run_cli):
    Path("link.csv").symlink_to("in.csv")
    assert "is an input" in run_cli("impute in.csv -o link.csv")[2]


def test_keyboard_interrupt_exits_with_130(run_cli, monkeypatch):
    def raise_interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("annimpute.impute._imputer_run.ImputerRun.impute_cells", raise_interrupt)
    assert run_cli("impute in.csv -o out.csv -m mean") == (130, "", "annimpute: interrupted\n")
    assert not Path("out.csv").exists()


def test_input_is_prepared_before_imputation(run_cli, adata):
    (2 ** adata.to_df()).fillna(0).T.to_csv("raw.csv")
    _, out, _ = run_cli("impute raw.csv -o out.csv -m mean --na-values 0 --filter-missing 0.1 --log2")
    np.testing.assert_allclose(read_matrix("out.csv"), ai.impute.mean(ai.pp.filter_missing(adata.X, 0.1)))
    assert "out.csv.was_missing.csv" in out


def test_second_run_imputes_nothing(run_cli):
    run_cli("impute in.csv -o once.h5ad -m zero")
    _, out, err = run_cli("impute once.h5ad -o twice.h5ad -m mean")
    assert "Imputed 0 values with mean" in out
    assert "already imputed" in err


def test_ranking_has_gene_symbols(run_cli, adata):
    adata.var["gene_symbol"] = adata.var_names.str.upper()
    ai.write(adata, "in.h5ad")
    run_cli("rank in.h5ad -o ranks.csv")
    table = pd.read_csv("ranks.csv")
    assert table["symbol"].tolist() == table["gene"].str.upper().tolist()
