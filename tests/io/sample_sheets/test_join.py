"""Joining sample sheets to `obs`."""

from contextlib import nullcontext

import pytest

import annimpute as ai

SUFFIXES = ["csv", "tsv", "xlsx"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_sheet_joins_by_sample_name(write_table, tmp_path, suffix):
    (matrix := tmp_path / "matrix.csv").write_text("id,007,b,c\ng,1,2,3\n")
    sheet = write_table(
        [["dose/day", "name", "group"], [2, "b", "NA"], [1, "007", "day 3"], [4, "d", "x"]], suffix
    )
    with pytest.warns(ai.FormatWarning, match="sample sheet") as caught:
        obs = ai.read(matrix, sample_sheet=sheet).obs
    assert [str(warning.message)[-4:] for warning in caught] == ["'c'.", "'d'."]
    assert obs["dose_day"].tolist()[:2] == [1, 2]
    assert obs["group"].dropna().to_dict() == {"007": "day 3"}


@pytest.mark.parametrize(
    ("text", "message"),
    [("name,group\nx,1\ny,2\n", "No column holds.*'a'.*'x'"), ("name,group\na,1\na,2\n", "line 3, 'a'")],
)
def test_sheet_with_unmatched_or_duplicate_names_is_rejected(write_table, tmp_path, text, message):
    (matrix := tmp_path / "matrix.csv").write_text("id,a,b\ng,1,2\n")
    with pytest.raises(ValueError, match=message):
        ai.read(matrix, sample_sheet=write_table(text))


def test_sheet_joins_by_name_or_path_and_parses_missing_labels(read_text):
    adata = read_text("gene|1|2|3\ng|5|6|7", ",sample,group\n1,3,x\n2,1,N/A\n3,2,y")
    assert adata.obs["group"].fillna("").tolist() == ["", "y", "x"]
    adata = read_text("Genes|/x/a.raw|/x/b.raw\nALB|5|6", "run,group\n/x/b.raw,case\n/x/a.raw,control")
    assert adata.obs["group"].to_dict() == {"a": "control", "b": "case"}


@pytest.mark.parametrize(
    ("labels", "expected", "message"),
    [
        ("Normal,normal,normal,NORMAL", "normal,normal,normal,normal", "all read as 'normal'"),
        ("WT,KO,wt,KO", "WT,KO,WT,KO", "all read as 'WT'"),
        ("F,M,m,M", "F,M,M,M", "all read as 'M'"),
        ("Day1,day1,day2,day2", "Day1,Day1,day2,day2", "all read as 'Day1'"),
        ("ADE2,ade2,ADE2,ade2", "ADE2,ade2,ADE2,ade2", "may be alleles"),
        ("AA,Aa,aa,aa", "AA,Aa,aa,aa", None),
        ("AaBb,aabb,A/a,a/a", "AaBb,aabb,A/a,a/a", None),
    ],
)
def test_label_case_is_unified_except_for_alleles(read_text, labels, expected, message):
    sheet = "sample,group\n" + "\n".join(map(",".join, zip("abcd", labels.split(","), strict=True)))
    with pytest.warns(ai.FormatWarning, match=message) if message else nullcontext():
        adata = read_text("gene|a|b|c|d\ng|5|6|7|8", sheet)
    assert adata.obs["group"].tolist() == expected.split(",")
