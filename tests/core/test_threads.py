"""BLAS limits and warning filters under several threads."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from python_subprocess import run_python
from threadpoolctl import threadpool_info

import annimpute as ai
from annimpute._core.threads import Pool


def test_calls_from_other_threads_give_same_result_and_restore_blas():
    def get_blas_thread_counts():
        with Pool(1):
            return {library["num_threads"] for library in threadpool_info() if "scipy" in library["prefix"]}

    values = ai.datasets.example(n_samples=60, n_genes=3000).X
    expected, before = ai.impute.bpca(values), threadpool_info()
    with ThreadPoolExecutor(2) as executor:
        assert executor.submit(get_blas_thread_counts).result() == get_blas_thread_counts()
        results = executor.map(ai.impute.bpca, [values] * 4)
        assert {imputed.tobytes() for imputed in results} == {expected.tobytes()}
    assert threadpool_info() == before


@pytest.mark.parametrize("context_aware", ["0", "1"])
def test_threads_leave_warning_filters_unchanged(context_aware):
    code = """
import warnings
from concurrent.futures import ThreadPoolExecutor
ai.pp.center(ai.datasets.example())
before = list(warnings.filters)
with ThreadPoolExecutor(4) as executor:
    list(executor.map(ai.pp.center, [ai.datasets.example(n_genes=3000) for _ in range(40)]))
print(warnings.filters == before)"""
    assert run_python(code, PYTHON_CONTEXT_AWARE_WARNINGS=context_aware).stdout == "True\n"


@pytest.mark.parametrize("context_aware", ["0", "1"])
def test_warning_filters_and_recording_apply_in_worker_threads(context_aware):
    code = """
from annimpute._core.messages import format_option, use_interface
from annimpute._core.threads import Pool
from annimpute._core.warnings import FormatWarning, OutlierWarning, capture_warnings, ignore_warnings, warn
with use_interface("shell"), capture_warnings() as messages, Pool(2) as pool:
    with ignore_warnings(OutlierWarning):
        warn(OutlierWarning, "ignored in the caller")
        pool.map(lambda category: warn(category, format_option("recorded")), [OutlierWarning, FormatWarning])
        pool.map(lambda message: warn(OutlierWarning, message), ["ignored in", "a worker"])
    warn(OutlierWarning, format_option("ignored_no_longer"))
print(*messages)"""
    result = run_python(code, PYTHON_CONTEXT_AWARE_WARNINGS=context_aware)
    assert (result.stdout, result.stderr) == ("--recorded --ignored-no-longer\n", "")
