"""annimpute install-r"""

import argparse
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from pathlib import Path

from annimpute._bridge.installation import INSTALL_R_HINT, find_package_source, find_rscript
from annimpute._core.warnings import InstallationWarning, warn
from annimpute.cli import CommandResult


def add_arguments(parser: argparse.ArgumentParser, argv: Sequence[str]) -> None:
    library_help = "the R library to install into (default: R's first if writable, else the user library)"
    parser.add_argument("--library", type=Path, metavar="DIRECTORY", help=library_help)
    parser.add_argument("--rscript", metavar="PROGRAM", help="which Rscript (default: in R_HOME or PATH)")
    parser.add_argument("--no-vignette", dest="vignette", action="store_false", help="skip the vignette")


def run_command(args: argparse.Namespace) -> CommandResult:
    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        raise RuntimeError(
            f"{sys.executable} is a free-threaded Python, which reticulate cannot start. "
            "Install annimpute in a standard build of Python, and run install-r from there."
        )
    rscript = shutil.which(args.rscript) if args.rscript else find_rscript()
    if rscript is None:
        raise FileNotFoundError(f"{args.rscript or 'Rscript'} was not found. {INSTALL_R_HINT}")
    print("Installing the R package, which can take a minute.", file=sys.stderr)
    source = find_package_source()
    library = str(args.library.expanduser().absolute()) if args.library else "default"
    with tempfile.TemporaryDirectory() as directory:
        result_path = Path(directory, "result")
        # sys.executable is not resolved, because in a virtual environment it links to a Python without its packages.
        arguments = [str(source), sys.executable, library, str(args.vignette), str(result_path)]
        command = [rscript, str(source / "tools" / "install.R"), *arguments]
        process = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace")
        result = result_path.read_text(encoding="utf-8").strip() if result_path.exists() else ""
    if process.returncode:
        raise RuntimeError(result or f"R stopped with: {process.stdout[-1000:]}")
    r_version, has_vignette, library = result.split("\n", 2)
    if args.vignette and has_vignette != "TRUE":
        hint = "Building it requires pandoc and the R packages knitr and rmarkdown."
        warn(InstallationWarning, "The vignette was not built.", hint)
    load_call = f"library(annimpute, lib.loc = {library!r})" if args.library else "library(annimpute)"
    return CommandResult(
        f"Installed the package for R {r_version} in {library}, using {sys.executable}.\nIn R, run {load_call}.",
        {"r_version": r_version, "library": library, "python": sys.executable},
    )
