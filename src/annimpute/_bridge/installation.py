"""Locate R and the source of the R package."""

import os
import shutil
from pathlib import Path

from annimpute._core.warnings import PACKAGE_DIRECTORY

INSTALL_R_HINT = "Install R 4.5 or later, from CRAN or conda-forge, or set R_HOME to its directory."


def find_rscript() -> str | None:
    """Search as rpy2 does: in R_HOME if it is set, and otherwise on PATH."""
    r_home = os.environ.get("R_HOME")
    return shutil.which("Rscript", path=Path(r_home, "bin") if r_home else None)


def find_package_source() -> Path:
    """The source is inside the Python package in a wheel, and beside it in a checkout."""
    wheel_path = Path(PACKAGE_DIRECTORY, "rpackage")
    return wheel_path if wheel_path.is_dir() else Path(PACKAGE_DIRECTORY).with_name("rpackage")
