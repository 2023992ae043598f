import re
import subprocess
import sys

import pytest

from annimpute._bridge.installation import find_package_source
from annimpute._core.options import get_options
from annimpute._interfaces import COMMANDS, OPERATIONS, R_OPERATIONS
from annimpute.cli import main
from annimpute.r import _handlers

R_EXPORTS_WITHOUT_OPERATION = {
    "imputationMethods",
    "imputationOptions",
    "print.annimputeModel",
    "saveModel",
    "setupPython",
}


def test_r_names_match_the_namespace():
    namespace = (find_package_source() / "NAMESPACE").read_text()
    exports = {
        name.replace(",", ".") for name in re.findall(r"^(?:export|S3method)\((.+)\)$", namespace, re.M)
    }
    assert R_OPERATIONS.keys() == exports - R_EXPORTS_WITHOUT_OPERATION


def test_commands_and_r_names_are_unique():
    assert list(COMMANDS) == [operation.command for operation in OPERATIONS if operation.command]
    assert list(R_OPERATIONS) == [operation.r_name for operation in OPERATIONS if operation.r_name]


@pytest.mark.parametrize(
    "path", [operation.function_path for operation in OPERATIONS if operation.function_path]
)
def test_function_path_resolves_to_a_public_function(path):
    (operation,) = [operation for operation in OPERATIONS if operation.function_path == path]
    assert not any(name.startswith("_") for name in path.split("."))
    assert operation.import_function().__name__ == path.rpartition(".")[2]


@pytest.mark.parametrize("r_name", R_OPERATIONS)
def test_r_operation_has_a_function_and_a_handler(r_name):
    assert R_OPERATIONS[r_name].function_path
    assert callable(getattr(_handlers, R_OPERATIONS[r_name].r_handler))


@pytest.mark.parametrize("command", ["impute", "rank"])
def test_excluded_options_have_no_flags(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    help_text = capsys.readouterr().out
    assert {"copy", "key_added", "layer"} <= get_options(COMMANDS[command].import_function()).keys()
    assert "--layer" in help_text
    assert "--copy" not in help_text
    assert "--key-added" not in help_text


def test_importing_the_table_does_not_import_numpy():
    code = "import sys, annimpute._interfaces; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
