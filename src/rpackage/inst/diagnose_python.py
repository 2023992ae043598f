"""Print each reason why the R package cannot use this Python. The argument is the minimum version."""

import importlib.util
import os
import sys
import sysconfig
from pathlib import Path


def has_shared_library() -> bool:
    """Whether libpython is in one of the directories that reticulate searches."""
    directories = [*sysconfig.get_config_vars("LIBPL", "LIBDIR"), Path(sys.base_prefix, "lib")]
    suffix = "dylib" if sys.platform == "darwin" else "so"
    pattern = f"libpython{sysconfig.get_python_version()}*.{suffix}*"
    return os.name == "nt" or any(
        any(Path(directory).glob(pattern)) for directory in filter(None, directories)
    )


if sys.version_info[:2] < tuple(map(int, sys.argv[1].split("."))):
    print(f"problem: is version {sysconfig.get_python_version()}")
if sysconfig.get_config_var("Py_GIL_DISABLED"):
    print("problem: is free-threaded")
if not has_shared_library():
    print("problem: has no shared library")
if importlib.util.find_spec("ensurepip") is None:
    print("problem: cannot create virtual environments, because it lacks the module ensurepip")
