"""The manual's examples run: each page in order, in one namespace and an empty directory."""

import doctest
import re
import shlex
import shutil
import socket
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import annimpute as ai
from annimpute.cli import main

ROOT = Path(__file__).parents[1]


def extract_code_blocks(page, language):
    """Pad each block with blank lines, so that tracebacks give the line numbers of `page`."""
    text = page.read_text(encoding="utf-8")
    matches = re.finditer(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    return ["\n" * text.count("\n", 0, block.start(1)) + block[1] for block in matches]


def build_page_param(page):
    needs_r = any(re.search(r"\bai\.r\.|\brpy2\b", block) for block in extract_code_blocks(page, "python"))
    return pytest.param(page, id=page.name, marks=[pytest.mark.rpy2] if needs_r else [])


@pytest.fixture(autouse=True)
def _isolate_directory_and_network(tmp_path, monkeypatch):
    getaddrinfo = socket.getaddrinfo

    def resolve_loopback_only(host, *arguments, **options):
        if host not in ("127.0.0.1", "localhost"):
            raise OSError(f"An example tried to resolve {host}. Fence it as ```py, which is not run.")
        return getaddrinfo(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", resolve_loopback_only)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setenv("ANNIMPUTE_OFFLINE", "1")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


STUDIES_PAGE = ROOT / "docs/studies.md"
PYTHON_PAGES = [
    page
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))
    if extract_code_blocks(page, "python")
]


@pytest.mark.parametrize("page", [build_page_param(page) for page in PYTHON_PAGES if page != STUDIES_PAGE])
def test_python_examples_run(page):
    namespace = {"__name__": "__main__"}
    for block in extract_code_blocks(page, "python"):
        exec(compile(block, page, "exec"), namespace)


@pytest.mark.parametrize("name", ["index.md", "analyze.md", "command-line.md", "new-samples.md", "panels.md"])
def test_command_line_examples_succeed(name):
    lines = "".join(extract_code_blocks(ROOT / "docs" / name, "sh")).splitlines()
    commands = [shlex.split(line)[1:] for line in lines if line.startswith("annimpute ")]
    assert commands
    for command in commands:
        try:
            exit_code = main(command)
        except SystemExit as exit_error:  # After --help and --version.
            exit_code = exit_error.code
        assert exit_code == 0, command


def test_case_study_output_matches_page(real_data, monkeypatch, capsys):
    shutil.copy(real_data / "data/ups1/proteinGroups.txt.gz", ".")
    monkeypatch.setenv("ANNIMPUTE_DATA", str(real_data))
    fenced_blocks = re.findall(
        r'(?ms)^```(\w+)(?: title="(.*?)")?\n(.*?)^```', STUDIES_PAGE.read_text(encoding="utf-8")
    )
    assert [language for language, *_ in fenced_blocks].count("text") == 4
    namespace = {}
    for language, title, block in fenced_blocks:
        if title:
            Path(title).write_text(block)
        elif language == "sh":
            assert main(shlex.split(block)[1:]) == 0
        elif language == "python":
            exec(block, namespace)
        else:
            stdout = capsys.readouterr().out
            assert doctest.OutputChecker().check_output(block, stdout, doctest.ELLIPSIS), stdout


def test_citation_file_has_current_version():
    assert f"\nversion: {ai.__version__}\n" in (ROOT / "CITATION.cff").read_text()
