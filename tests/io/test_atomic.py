"""Writing to an unwritable directory, and interrupted writes."""

import signal
import tempfile
from contextlib import suppress

import anndata
import pytest

import annimpute as ai
from annimpute.cli import main
from annimpute.io._atomic import write_atomically


def test_unwritable_directory_is_rejected_before_reading(tmp_path, monkeypatch, capsys):
    def raise_permission_error(**_):  # File permissions do not apply to root.
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(tempfile, "TemporaryFile", raise_permission_error)
    assert main(["impute", "absent.csv", "-o", str(tmp_path / "out.csv")]) == 1
    assert "Cannot write in" in capsys.readouterr().err


def test_interrupt_suppressed_by_library_still_aborts_write(tmp_path, monkeypatch):
    def write_h5ad(_, path, **options):
        with suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGINT)
        path.touch()

    monkeypatch.setattr(anndata.AnnData, "write_h5ad", write_h5ad)
    with pytest.raises(KeyboardInterrupt):
        ai.write(ai.datasets.example(), tmp_path / "a.h5ad")
    assert not list(tmp_path.iterdir())
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_interrupted_write_preserves_existing_file(tmp_path):
    (path := tmp_path / "a.csv").write_text("old")

    def interrupt_write():
        with write_atomically(path) as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupt_write()
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])
