"""Plain tables read like the clean one, or are rejected with the cause and the line."""

import bz2
import csv
import gzip
import lzma

import numpy as np
import pandas as pd
import pytest

import annimpute as ai

ROWS = [
    ["probe", "title", "Müller", "b", "c"],
    ["SEPT2", "kinase, alpha", 1.5, -2.25, 1921.27],
    ["007", "café", "", 0.5, 3.0],
    ["NA", 'the 5" one', 4.125, 6.0, ""],
    ["TP53", "", 7.5, 8.5, 9e-7],
]

VALUES = [[1.5, np.nan, 4.125, 7.5], [-2.25, 0.5, 6, 8.5], [1921.27, 3, np.nan, 9e-7]]

SUFFIXES = ["csv", "tsv", "xlsx"]


def map_values(transform):
    """Apply `transform` to each value in ROWS."""
    return [ROWS[0], *([*row[:2], *map(transform, row[2:])] for row in ROWS[1:])]


def assert_matches_clean_table(adata):
    np.testing.assert_array_equal(adata.X, VALUES)
    assert list(adata.obs_names) == ROWS[0][2:]
    assert list(adata.var_names) == ["SEPT2", "007", "NA", "TP53"]
    assert list(adata.var.columns) == ["title"]
    assert list(adata.var["title"].dropna()) == ["kinase, alpha", "café", 'the 5" one']


VARIANTS = {
    "clean": ROWS,
    "title": [["Liver study, March"], [], *ROWS],
    "padded title": [["Liver study", "", "", "", ""], ["Date", "2020", "", "", ""], *ROWS],
    "title as wide as a short header": [["Liver", "study", "of", "March"], *ROWS],
    "comments": [["# made by a program"], *ROWS[:3], ["# second half"], *ROWS[3:]],
    "empty rows": [[], ROWS[0], [""] * 5, *ROWS[1:3], [], *ROWS[3:], [""] * 5, [""] * 5],
    "empty columns": [["", *row, ""] for row in ROWS],
    "delimiter after rows": [ROWS[0], *([*row, ""] for row in ROWS[1:])],
    "delimiter after header": [[*ROWS[0], ""], *ROWS[1:]],
    "row numbers": [[index or "", *row] for index, row in enumerate(ROWS)],
    "names last": [[*row[2:], row[0], row[1]] for row in ROWS],
    "units": [ROWS[0], ["", "", "-", "-", "-"], *ROWS[1:]],
    "spaces": map_values(lambda cell: f" {cell} "),
    "minus sign": map_values(lambda cell: str(cell).replace("-2", "−2")),
    "decimal commas": map_values(lambda cell: str(cell).replace(".", ",")),
    "thousands": map_values(lambda cell: "1,921.27" if cell == 1921.27 else cell),
    **{
        token: map_values(lambda cell, token=token: cell or token)
        for token in ("NA", "NaN", "nan", "null", "NULL", "#N/A", "Filtered", "n/a", "?")
    },
}


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("variant", VARIANTS)
def test_variant_reads_like_clean_table(write_table, variant, suffix):
    assert_matches_clean_table(ai.read(write_table(VARIANTS[variant], suffix)))


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encoding_and_line_ending_are_detected(write_table, encoding, newline, suffix):
    assert_matches_clean_table(ai.read(write_table(ROWS, suffix, encoding=encoding, newline=newline)))


@pytest.mark.parametrize("name", ["MÜLLER Μ", "Руло", "鸡竭", "96 ℃, 6 ㎡", "é"])  # noqa: RUF001
def test_valid_utf8_is_not_decoded_as_cp1252(write_table, name):
    assert ai.read(write_table([["id", name], ["g", 1]])).obs_names[0] == name


def test_encoding_option_overrides_detection(write_table):
    path = write_table("id,Łódź\ng,1\n", encoding="cp1250")
    assert ai.read(path, encoding="cp1250").obs_names[0] == "Łódź"
    with pytest.raises(ValueError, match="encoding="):
        ai.read(path, encoding="utf-8")


@pytest.mark.parametrize("delimiter", [";", "|", " "])
def test_delimiter_is_detected(write_table, delimiter):
    adata = ai.read(write_table(VARIANTS["NA"][:4], delimiter=delimiter))
    np.testing.assert_array_equal(adata.X, np.array(VALUES)[:, :3])
    assert adata.var["title"].to_dict() == {row[0]: row[1] for row in ROWS[1:4]}


def test_semicolon_table_parses_decimal_commas(write_table):
    assert_matches_clean_table(ai.read(write_table(VARIANTS["decimal commas"], delimiter=";")))


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_header_without_corner_cell_is_aligned(write_table, suffix):
    assert_matches_clean_table(ai.read(write_table([ROWS[0][1:], *ROWS[1:]], suffix)))
    assert ai.read(write_table([["a"], ["g", 1.5], ["h", 2.5]], suffix)).to_df().to_dict("index") == {
        "a": {"g": 1.5, "h": 2.5}
    }


@pytest.mark.parametrize("codec", [gzip, bz2, lzma])
def test_compressed_text_is_read_and_corruption_is_rejected(write_table, codec):
    path = write_table(ROWS)
    path.write_bytes(packed := codec.compress(path.read_bytes()))
    assert_matches_clean_table(ai.read(path))
    for corrupt in (packed[:-9], packed[:20] + bytes(20) + packed[40:]):
        path.write_bytes(corrupt)
        with pytest.raises(ValueError, match="truncated or corrupt"):
            ai.read(path)


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("token", ["failed", "<0.5", "12%", "1.2.3"])
def test_invalid_cell_is_rejected_with_line_number(write_table, suffix, token):
    path = write_table([["Title"], [], *map_values(lambda cell: token if cell == 6 else cell)], suffix)
    with pytest.raises(ValueError, match=f"line 6, column 'b' has '{token}'"):
        ai.read(path)
    assert np.isnan(ai.read(path, na_values=token).X[1, 2])
    assert list(ai.read(path, annotation_columns="b", sample_columns=["M*", "c"]).var) == ["title", "b"]


def test_invalid_cell_after_preview_or_in_most_rows_is_rejected(write_table):
    rows = [["id", "a", "b"], *([f"g{index}", index + 0.5, 1.5] for index in range(300))]
    rows[250][2] = "oops"
    with pytest.raises(ValueError, match="line 251, column 'b'"):
        ai.read(write_table(rows))
    with pytest.raises(ValueError, match=r"line 2, column 'a' has 'n\.d\.'"):
        ai.read(write_table("id,a,b\nf,n.d.,1\ng,n.d.,2\nh,n.d.,3\ni,4,4\n"))


def test_text_column_between_samples_warns(write_table):
    with pytest.warns(ai.FormatWarning, match="'b' became annotation"):
        assert ai.read(write_table("id,a,b,c\ng,1,n.d.,2\nh,3,n.d.,4\n")).shape == (2, 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("id,a,b\n", "no rows"),
        ("id,a,b\ng,1,2\nh,3,4\ni,5", "Line 4 has 2 cells where 3.*truncated"),
        ("id,a,b\ng,1,2\nh,3,4,5\ni,5,6\n", "Line 3 has 4 cells"),
        ("g1,1.5,2\ng2,3,4\n", "Line 1 holds numbers where the header"),
        ("a,b\n1.5,2\n3,4\n", "no column holds names"),
        ("id,a,\ng,1,2\nh,3,4\n", "Column 3 holds numbers but has no name"),
        ("id,a,b\ng,1,2\nh,3,4\nTotal,4,6\n", "line 4, 'Total'"),
        ('id,t,a\ng,"x,1\nh,y,2\ni,z",3\n', "quote in line 2"),
        ("id\ta\ng\t1,234\nh\t12,500\n", "line 2, '1,234' could be a fraction"),
        ("id;a\ng;1.234\nh;950\n", "line 2, '1.234' could be a fraction"),
        ("id,t\ng,x\nh,y\n", "no column of numbers"),
        ("<!DOCTYPE html><html>Not found</html>", "web page"),
        ("id,a\ng,\0\0\0", "not text"),
    ],
)
def test_error_names_file_and_cause(write_table, text, message):
    with pytest.raises(ValueError, match=f"table.csv.*{message}"):
        ai.read(write_table(text))


def test_decimal_option_resolves_ambiguous_mark(write_table):
    path = write_table("id\ta\ng\t1,234\nh\t12,500\n")
    assert ai.read(path, decimal=",").X.tolist() == [[1.234, 12.5]]
    assert ai.read(path, decimal=".").X.tolist() == [[1234, 12500]]


def test_numeric_annotation_is_excluded_from_matrix(write_table):
    adata = ai.read(
        write_table(
            "Geneid,Entrez ID,Chr,Start,Length,a,end,logFC\ng,7157,1,10,5,3,1.5,0.2\nh,,X,20,6,4,2,-1\n"
        )
    )
    assert list(adata.obs_names) == ["a", "end"]
    assert adata.var["Chr"].tolist() == ["1", "X"]
    assert adata.var["Entrez ID"].tolist() == [7157, pd.NA]
    assert adata.var["logFC"].tolist() == [0.2, -1]


def test_empty_sample_and_numeric_sample_names_are_kept(write_table):
    adata = ai.read(write_table("gene,0,7.5,15\ng,1,,3\nh,4,,6\n"))
    assert list(adata.obs_names) == ["0", "7.5", "15"]
    assert np.isnan(adata.X[1]).all()


def test_samples_in_rows_orientation_transposes_table(write_table):
    adata = ai.read(write_table("sample,class,g,h\na,ill,1,2\nb,well,3,4\n"), orientation="samples_in_rows")
    assert adata.to_df().to_dict("index") == {"a": {"g": 1, "h": 2}, "b": {"g": 3, "h": 4}}
    assert adata.obs["class"].tolist() == ["ill", "well"]


def test_zero_is_measured_unless_in_na_values(write_table):
    path = write_table("id,a,b\ng,0,-999\nh,0.000,-Inf\n")
    np.testing.assert_array_equal(ai.read(path).X, [[0, 0], [-999, -np.inf]])
    np.testing.assert_array_equal(ai.read(path, na_values=[0, "-999"]).X, [[np.nan] * 2, [np.nan, -np.inf]])


def test_duplicate_names_and_dates_warn(write_table):
    with pytest.warns(ai.FormatWarning, match="gene names repeat.*'g'"):
        assert list(ai.read(write_table("id,a\ng,1\ng,2\n")).var_names) == ["g", "g"]
    with pytest.warns(ai.FormatWarning, match="form of a date: '2-Sep'"):
        ai.read(write_table("id,a\n2-Sep,1\nTP53,2\n"))


def test_long_cell_is_read_and_field_size_limit_is_restored(write_table):
    before = csv.field_size_limit()
    assert len(ai.read(write_table(f"id,note,a\ng,{'x' * 200_000},1\n")).var["note"].iloc[0]) == 200_000
    assert csv.field_size_limit() == before


def test_inapplicable_option_is_rejected(write_table):
    with pytest.raises(ValueError, match="sheet= does not apply to a text table"):
        ai.read(write_table(ROWS), sheet="raw")
    with pytest.raises(ValueError, match="sample_columns='z' matches no column"):
        ai.read(write_table(ROWS), sample_columns="z")


def test_atypical_outer_columns_become_annotation(read_text):
    table = pd.DataFrame(np.random.default_rng(0).normal(22, 2, (30, 4)), columns=[*"abcd"])
    table.insert(0, "hits", np.arange(30) % 7 + 1)
    text = table.assign(confidence=np.linspace(0.5, 1, 30)).rename_axis("gene").to_csv()
    with pytest.warns(ai.FormatWarning, match="'hits', 'confidence' became annotation"):
        assert list(read_text(text).obs_names) == [*"abcd"]


def test_technical_columns_between_samples_become_annotation_but_blank_does_not(read_text):
    table = pd.DataFrame(
        np.random.default_rng(0).lognormal(12, 1, (30, 3)), columns=["a", "blank", "high score"]
    )
    table["blank"] /= 1000
    for index, name in enumerate(("a m/z", "b m/z", "number_of_psms_1", "number_of_psms_2")):
        table.insert(index + 1, name, np.arange(30) + 400)
    with pytest.warns(ai.FormatWarning, match="became annotation"):
        assert list(read_text(table.rename_axis("gene").to_csv()).obs_names) == ["a", "blank", "high score"]


def test_ambiguous_thousands_point_is_rejected(read_text):
    with pytest.raises(ValueError, match="could be a fraction or a number above 1000"):
        read_text("gene|a|b\ng|545|1.128\nh|2.301|77")
