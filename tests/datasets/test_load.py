"""`ai.datasets.load`, and the commands that take a name or an accession."""

import json

import pytest
from geo_server import DATASET_GZIP, DATASET_PATH

import annimpute as ai
from annimpute.cli import main
from annimpute.datasets._load import DATASET_LOADERS


def test_commands_accept_accession(server, capsys):
    server.responses[DATASET_PATH] = DATASET_GZIP
    assert main(["fetch", "GDS1", "-o", "a.gct", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["n_gaps"] == 1
    assert ai.read("a.gct").obs["disease_state"].tolist() == ["tumor", "normal", "tumor"]
    assert main(["impute", "GDS1", "-o", "b.csv", "-m", "mean"]) == 0
    assert ai.read("b.csv").X[0].tolist() == [1.5, 2, 3]


def test_fetch_help_lists_every_dataset(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "1000")
    with pytest.raises(SystemExit):
        main(["fetch", "--help"])
    assert ", ".join(DATASET_LOADERS) in capsys.readouterr().out


def test_fetch_does_not_overwrite_input(tmp_path, capsys):
    for name in ("in.csv", "in.zarr"):
        ai.write(ai.datasets.example(n_genes=5), name)
    (tmp_path / "soft.csv").symlink_to("in.csv")
    (tmp_path / "hard.csv").hardlink_to("in.csv")
    lines = ["in.csv -o ./in.csv", "in.csv -o soft.csv", "in.csv -o hard.csv", "in.zarr -o in.zarr/a.csv"]
    for line in [*lines, "example --sample-sheet in.csv -o in.csv"]:
        assert main(["fetch", *line.split()]) == 1
        assert "is an input" in capsys.readouterr().err


def test_load_prefers_file_and_rejects_unused_options(tmp_path):
    with pytest.raises(ValueError, match="decimal= does not apply to example"):
        ai.datasets.load("example", decimal=",")
    with pytest.raises(FileNotFoundError, match=r"no file spelman.*spellman"):
        ai.datasets.load("spelman")
    (tmp_path / "example").write_text("id,a\ng,1\n")
    assert ai.datasets.load("example").shape == (1, 1)
