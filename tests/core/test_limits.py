"""Rejecting jobs that exceed a memory limit."""

import sys

import pytest
from python_subprocess import run_python


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_job_over_address_space_limit_is_rejected():
    result = run_python("""
import psutil, resource
adata, auto = ai.datasets.example(), ai.impute.auto
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 10**8, -1))
auto(adata)""")
    assert "MemoryError: auto on 24 samples" in result.stderr
    assert "ulimit -v" in result.stderr
