"""Running test code in a new interpreter."""

import os
import subprocess
import sys


def run_python(code, **environment):
    command = [sys.executable, "-c", f"import annimpute as ai, numpy as np\n{code}"]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, timeout=200)
