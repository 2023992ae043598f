import signal
import subprocess
import sys
import textwrap

import pytest

from annimpute._bridge import session

pytestmark = pytest.mark.rpy2


def run_python(code):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.run(command, capture_output=True, text=True)


def test_missing_r_package_error_has_install_commands():
    with pytest.raises(
        ImportError, match=r'BiocManager::install\("absentPackage"\).*apt install r-bioc-absentpackage'
    ):
        session.call_r("requirePackage", "absentPackage")


def test_missing_r_error_has_install_hint(monkeypatch, tmp_path):
    monkeypatch.setenv("R_HOME", str(tmp_path))
    with pytest.raises(ImportError, match=r"needs R.*Install R 4.5 or later"):
        session.start_r()


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("rpy2", "not installed. Run: pip install rpy2$"),
        ("rpy2.robjects", "could not start.*import of rpy2.robjects halted.*\n.*R 4.5 or later.*\n.*conda"),
    ],
)
def test_start_reports_why_rpy2_cannot_be_imported(monkeypatch, module, expected):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=expected):
        session.start_r()


def test_listing_methods_imports_neither_rpy2_nor_pandas():
    code = "import sys, annimpute as ai; print(len(ai.r.METHODS), {'rpy2', 'pandas'} & set(sys.modules))"
    assert run_python(code).stdout == "6 set()\n"


def test_ctrl_c_interrupts_r():
    code = f"""
        from annimpute._bridge import session
        from rpy2.robjects import r
        session._load_r_functions()["loopForever"] = r(
            "function() {{ tools::pskill(Sys.getpid(), {signal.SIGINT}); for (i in 1:2e8) NULL; cat('ended') }}"
        )
        try:
            session.call_r("loopForever")
        except KeyboardInterrupt:
            print("interrupted", r("1 + 1")[0])
    """
    assert run_python(code).stdout == "interrupted 2.0\n"


def test_starting_r_preserves_ld_library_path_of_child_processes():
    code = """
        import os, subprocess, annimpute as ai
        before = subprocess.getoutput("echo $LD_LIBRARY_PATH")
        ai.r.impute_knn(ai.datasets.example())
        assert subprocess.getoutput("echo $LD_LIBRARY_PATH") == before
    """
    assert run_python(code).returncode == 0
