import pandas as pd

import annimpute as ai
from annimpute.cli import main


def test_preparation_flags_aggregate_peptides(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "peptides.txt").write_text(
        "Sequence,Proteins,Reverse,Intensity a,Intensity b,Intensity c\n"
        "AK,P1,,1024,2048,9\nCK,P1,,4096,0,9\nDK,REV__P2,+,500,500,9\nEK,P3,,256,512,9\n"
    )
    (tmp_path / "sheet.csv").write_text("sample,use\na,yes\nb,yes\nc,no\n")
    steps = "--sample-sheet sheet.csv --select use yes --drop-flagged --log2 --normalize shared --aggregate protein_id"
    assert main(["impute", "peptides.txt", "-o", "out.h5ad", "-m", "mean", *steps.split()]) == 0
    expected = pd.DataFrame([[11.5, 8.5]] * 2, ["a", "b"], ["P1", "P3"])
    pd.testing.assert_frame_equal(ai.read("out.h5ad").to_df(), expected, atol=0.01, check_names=False)
    printed = capsys.readouterr().out
    assert "Layout: MaxQuant peptides. Values: columns such as 'Intensity a'. Names: Sequence." in printed
    assert "Decoys and contaminants (1) were dropped." in printed
