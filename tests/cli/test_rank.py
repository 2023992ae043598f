import json

import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

import annimpute as ai
from annimpute.cli import main


@pytest.fixture
def base_arguments(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.csv").write_text(
        "gene,s1,s2,s3,s4,s5,s6\nmixed,5,2,6,4,1,3\n=1+1,1,2,3,7,8,9\nabsent,1,2,3,,,\n"
    )
    (tmp_path / "sheet.csv").write_text("sample,kind,who\ns4,b,x\ns5,b,y\ns6,b,z\ns1,a,x\ns2,a,y\ns3,a,z\n")
    return ["rank", "in.csv", "--sample-sheet", "sheet.csv", "-g", "kind"]


def test_rank_reads_a_table_and_a_sample_sheet(base_arguments, capsys):
    assert (
        main([*base_arguments, "--method", "wilcoxon", "--reference", "b", "-o", "out.tsv", "--top", "1"])
        == 0
    )
    written, printed = pd.read_csv("out.tsv", sep="\t"), capsys.readouterr().out
    assert written["gene"].tolist() == ["'=1+1", "mixed", "absent"]
    assert written.loc[0, ["p_value", "effect", "log_fold_change"]].tolist() == pytest.approx([0.1, -1, -6])
    assert "a against b: 0 genes" in printed
    assert "Could not test 1 gene" in printed
    assert "=1+1" in printed
    assert "mixed" not in printed


def test_formula_result_is_written_to_excel_as_text(base_arguments, capsys):
    assert (
        main([*base_arguments, "--groupby", "~ who + kind", "--contrasts", "kind[b]", "-o", "out.xlsx"]) == 0
    )
    sheet = CalamineWorkbook.from_path("out.xlsx").get_sheet_by_name("results", load_merged_cells=False)
    header, *rows = sheet.to_python()
    first = pd.DataFrame(rows, columns=header).set_index("gene").loc["=1+1"]
    assert (first["group"], first["log_fold_change"]) == ("kind[b]", pytest.approx(6))
    assert "Tested kind[b] in ~ who + kind, with auto." in capsys.readouterr().out


def test_paired_flag_gives_the_signed_rank_test(base_arguments, capsys):
    assert main([*base_arguments, "--method", "wilcoxon", "--paired", "who", "--json"]) == 0
    mixed = next(row for row in json.loads(capsys.readouterr().out)["top"] if row["gene"] == "mixed")
    assert (mixed["effect"], mixed["n_group"]) == (-1, 3)


@pytest.mark.parametrize("name", ["out.h5ad", "out.zarr"])
def test_genetic_options_are_applied_and_the_result_is_stored(tmp_path, capsys, name):
    flags = ["--method", "wrst_ga", "--population", "12", "--seed", "3", "--json"]
    assert main(["rank", "example", "-o", str(tmp_path / name), *flags]) == 0
    fields = json.loads(capsys.readouterr().out)
    adata = ai.tl.rank_genes(
        ai.datasets.example(), "group", method="wrst_ga", population=12, rng=3, copy=True
    )
    expected = ai.get.ranked_genes(adata)
    pd.testing.assert_frame_equal(ai.get.ranked_genes(ai.read(tmp_path / name)), expected)
    assert [row["gene"] for row in fields["top"]] == expected["gene"][:10].tolist()
    assert fields["comparisons"][0]["agreement"] == adata.uns["rank_genes"]["agreement"]["agreement"][0]


def test_errors_include_a_hint(base_arguments, capsys):
    for argv, hint in [
        (base_arguments[:2], "--sample-sheet"),
        ([*base_arguments, "-g", "sex"], "'kind', 'who'"),
        ([*base_arguments, "-o", "out.pdf"], ".csv, .tsv or .xlsx"),
        ([*base_arguments, "-o", "sheet.csv"], "is an input"),
    ]:
        assert main(argv) == 1
        assert hint in capsys.readouterr().err
