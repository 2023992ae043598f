"""The setup that tests and docstring examples share, and the markers for tests that need R."""

import functools
import importlib.util
import os
import subprocess

import numpy as np
import pytest

import annimpute as ai
from annimpute._bridge import session
from annimpute._bridge.installation import find_rscript

os.environ["ANNIMPUTE_OFFLINE"] = "1"  # Tests of downloads unset it, to use their loopback server.

RPY2_REQUIREMENTS = ("base>=4.5", "impute", "pcaMethods", "SummarizedExperiment")


@pytest.fixture(autouse=True)
def _populate_doctest_namespace(doctest_namespace):
    doctest_namespace.update(ai=ai, np=np)


def pytest_configure(config):
    config.addinivalue_line(
        "markers", "r(*packages): needs Rscript and these R packages, as NAME or NAME>=VERSION"
    )
    config.addinivalue_line("markers", "rpy2: needs rpy2 and the R packages that ai.r calls")


def pytest_collection_modifyitems(items):
    for item in items:
        if isinstance(item, pytest.DoctestItem) and item.name.startswith("annimpute.r."):
            item.add_marker("rpy2")


def pytest_runtest_setup(item):
    for marker in item.iter_markers("r"):
        require_r_packages(*marker.args)
    if item.get_closest_marker("rpy2"):
        if importlib.util.find_spec("rpy2") is None:
            skip_unless_required("rpy2")
        require_r_packages(*RPY2_REQUIREMENTS)
        session.start_r()  # Before a test imports rpy2, which would change the environment of later tests.


def require_r_packages(*requirements):
    if find_rscript() is None:
        skip_unless_required("R")
    if missing := [requirement for requirement in requirements if not has_r_package(requirement)]:
        skip_unless_required(f"the R packages {', '.join(missing)}")


@functools.cache
def has_r_package(requirement):
    name, _, version = requirement.partition(">=")
    code = f"stopifnot(packageVersion('{name}') >= '{version or '0.0'}')"
    return subprocess.run([find_rscript(), "-e", code], capture_output=True).returncode == 0


def skip_unless_required(dependency):
    if os.environ.get("ANNIMPUTE_REQUIRE_R") == "1":
        pytest.fail(f"ANNIMPUTE_REQUIRE_R=1, and this test cannot run without {dependency}", pytrace=False)
    pytest.skip(f"install {dependency} to run this test")
