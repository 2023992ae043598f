"""Loaders for the real cohorts. `directory` must contain `data/cohorts`."""

import subprocess
import tempfile
from pathlib import Path

import annimpute as ai


def load_cohort(directory, name):
    stem = Path(directory, "data/cohorts", name)
    return ai.read(f"{stem}.tsv.gz", sample_sheet=f"{stem}_samples.tsv")


def load_leukemia():
    """Load Bioconductor's ALL with its annotation."""
    with tempfile.TemporaryDirectory() as directory:
        code = 'data(ALL, package = "ALL"); saveRDS(ALL, "ALL.rds")'
        subprocess.run(["Rscript", "-e", code], cwd=directory, check=True, capture_output=True)
        return ai.read(Path(directory, "ALL.rds"))
