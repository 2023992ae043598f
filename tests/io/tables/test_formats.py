"""Workbooks, Parquet, GCT, CDT and Orange files."""

import numpy as np
import pandas as pd
import pytest
import xlsxwriter

import annimpute as ai

GCT = "#1.3\n2\t2\t1\t1\nid\tdose\ta\tb\nage\tna\t30\t40\n007\t1\t1.5\tNaN\nh\t2\t3\t4\n"


def test_sheet_option_selects_worksheet(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as workbook:
        workbook.add_worksheet("cover").write(0, 0, "Supplementary table 1")
        for name, value in {"raw": 8, "log": 3}.items():
            sheet = workbook.add_worksheet(name)
            sheet.write_row(2, 1, ["id", "a"])
            sheet.write_row(3, 1, ["g", value])
    assert (ai.read(path).X.item(), ai.read(path, sheet="log").X.item()) == (8, 3)
    with pytest.raises(ValueError, match=r"sheet='x' does not exist\. Use one of 'cover', 'raw', 'log'"):
        ai.read(path, sheet="x")


def test_gct_annotation_is_read_and_sizes_are_checked(read_text):
    adata = read_text(GCT)
    np.testing.assert_array_equal(adata.X, [[1.5, 3], [np.nan, 4]])
    assert adata.obs["age"].to_dict() == {"a": 30, "b": 40}
    assert adata.var["dose"].to_dict() == {"007": 1, "h": 2}
    with pytest.raises(ValueError, match="declares 2 rows and 2 samples, but there are 1 and 2"):
        read_text(GCT.removesuffix("h\t2\t3\t4\n"))


def test_cdt_annotation_is_read(read_text):
    adata = read_text(
        "GID|YORF|NAME|GWEIGHT|a|b\nAID||||ARRY0X|ARRY1X\nEWEIGHT||||1|1\nGENE0X|YAL1|x|1|0.5|\n"
    )
    np.testing.assert_array_equal(adata.X, [[0.5], [np.nan]])
    assert (list(adata.var_names), list(adata.obs), list(adata.var)) == (
        ["YAL1"],
        ["AID", "EWEIGHT"],
        ["GID", "NAME", "GWEIGHT"],
    )


def test_table_that_resembles_layout_is_read_as_plain(read_text):
    assert list(read_text("id|a|b\nAID|1|2\ng|3|4\n").var_names) == ["AID", "g"]
    assert list(read_text("id|NAME|GWEIGHT|a\nEWEIGHT|||1\ng|x|1|2\nAID|y|1|3\n").var_names) == ["g", "AID"]
    assert read_text("Genes|day1.d|day2.d\ng|0|2\n").X.tolist() == [[0], [2]]


def test_orange_rows_are_samples(read_text):
    text = "g|stage|h|who\nc|1 2|continuous|string\n|class||meta\n0.5|1|?|ann\n2|?|3|bob\n"
    adata = read_text(text)
    np.testing.assert_array_equal(adata.X, [[0.5, np.nan], [2, 3]])
    assert adata.obs["stage"].dropna().to_dict() == {"ann": 1}
    assert list(read_text(text, orientation="genes_in_rows").var_names) == ["ann", "bob"]


@pytest.mark.parametrize("index", [True, False])
def test_pandas_parquet_is_read_with_or_without_index(tmp_path, index):
    frame = pd.DataFrame(
        {"probe": ["007", "NA"], "a": [1, 2], "b": [0.5, np.nan], "kind": pd.Categorical(["x", None])}
    )
    (frame.set_index("probe") if index else frame).to_parquet(tmp_path / "a.parquet")
    adata = ai.read(tmp_path / "a.parquet")
    np.testing.assert_array_equal(adata.X, [[1, 2], [0.5, np.nan]])
    assert adata.var["kind"].dropna().to_dict() == {"007": "x"}
