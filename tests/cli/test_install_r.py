"""The install-r command. The R package's tests are in src/rpackage/tests, and `.ci/r-package` runs them."""

import json
import os
import subprocess
import sys
import sysconfig
import tarfile
from pathlib import Path

import pytest

import annimpute as ai
from annimpute._bridge.installation import find_package_source
from annimpute.cli import main

IMPUTE_CODE = "cat(annimpute::imputeValues(matrix(c(1, 5, NA, 6, 3, 7), 2), 'mean')[1, 2])"
needs_reticulate = pytest.mark.r("base>=4.5", "reticulate>=1.46")


def run_command(*command, **environment):
    inherited = {name: value for name, value in os.environ.items() if name != "RETICULATE_PYTHON"}
    return subprocess.run(command, capture_output=True, text=True, env=inherited | environment)


def install_r_package(library, **environment):
    options = ["--no-vignette", "--json", "--library", library]
    return run_command(sys.executable, "-m", "annimpute", "install-r", *options, **environment)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    directory = tmp_path_factory.mktemp("r") / "it's my library"
    process = install_r_package(directory)
    assert process.returncode == 0, process.stderr
    assert json.loads(process.stdout)["library"] == str(directory)
    return str(directory)


def test_r_and_python_package_versions_match():
    assert f"\nVersion: {ai.__version__}\n" in (find_package_source() / "DESCRIPTION").read_text()


def test_missing_rscript_error_has_install_hint(tmp_path, capsys):
    assert main(["install-r", "--rscript", str(tmp_path / "Rscript")]) == 1
    assert "Install R 4.5 or later" in capsys.readouterr().err


def test_install_r_rejects_a_free_threaded_python(monkeypatch, capsys):
    monkeypatch.setitem(sysconfig.get_config_vars(), "Py_GIL_DISABLED", 1)
    assert main(["install-r"]) == 1
    assert "free-threaded" in capsys.readouterr().err


@needs_reticulate
def test_the_installed_package_uses_this_python(library):
    code = f"{IMPUTE_CODE}; cat('', reticulate::import('sys')$prefix, nchar(Sys.getenv('RETICULATE_PYTHON')))"
    assert run_command("Rscript", "-e", code, R_LIBS=library).stdout == f"2 {sys.prefix} 0"


@needs_reticulate
def test_reticulate_python_overrides_the_recorded_python(library, tmp_path):
    process = run_command(
        "Rscript", "-e", IMPUTE_CODE, R_LIBS=library, RETICULATE_PYTHON=str(tmp_path / "other-python")
    )
    assert "other-python" in process.stderr
    assert process.returncode == 1


@needs_reticulate
@pytest.mark.rpy2
def test_package_works_in_an_r_that_rpy2_embeds(library):
    evaluate_code = "cat('', annimpute::evaluateImputers(matrix(sin(1:400), 50), 'impute.knn')$error == '')"
    code = f"from rpy2.robjects import r; r({IMPUTE_CODE!r}); r({evaluate_code!r})"
    process = run_command(sys.executable, "-c", code, R_LIBS=library)
    assert process.stdout.endswith("2 TRUE TRUE TRUE"), process.stderr


@needs_reticulate
def test_an_outdated_reticulate_is_upgraded_from_the_users_repository(tmp_path):
    reticulate_directory = Path(run_command("Rscript", "-e", "cat(find.package('reticulate'))").stdout)
    stub, outdated = tmp_path / "reticulate", tmp_path / "outdated"
    repository = tmp_path / "repository" / "src" / "contrib"
    for directory in (stub, outdated, repository):
        directory.mkdir(parents=True)
    (stub / "DESCRIPTION").write_text("Package: reticulate\nVersion: 1.0\n")
    (stub / "NAMESPACE").touch()
    assert run_command("R", "CMD", "INSTALL", f"--library={outdated}", stub).returncode == 0
    (repository / "PACKAGES").touch()
    profile = tmp_path / "profile.R"
    profile.write_text(f"options(repos = '{(tmp_path / 'repository').as_uri()}')\n")
    environment = {"R_PROFILE_USER": str(profile), "R_LIBS": str(outdated)}
    assert (
        'Run install.packages("reticulate")' in install_r_package(tmp_path / "library", **environment).stderr
    )

    with tarfile.open(
        repository / "reticulate_99.tar.gz", "w:gz", compresslevel=1, dereference=True
    ) as archive:
        archive.add(reticulate_directory, "reticulate")
    (repository / "PACKAGES").write_text("Package: reticulate\nVersion: 99\n")
    assert install_r_package(tmp_path / "library", **environment).returncode == 0
    assert {path.name for path in (tmp_path / "library").iterdir()} == {"annimpute", "reticulate"}
