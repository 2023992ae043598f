"""Time annimpute and its peers, and print the ratios.

    python benchmarks/run.py            # every suite
    python benchmarks/run.py knn svr    # the named suites

A suite is a file `speed_NAME.py` whose `run_suite()` yields the rows of its table. The peers need R with the
packages that `.ci/run` installs; real data comes through `ANNIMPUTE_DATA` or a download.
"""

import argparse
import importlib
from pathlib import Path

import pandas as pd

if __name__ == "__main__":
    all_suites = sorted(path.stem.removeprefix("speed_") for path in Path(__file__).parent.glob("speed_*.py"))
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=", ".join(all_suites))
    for suite in parser.parse_args().suites or all_suites:
        table = pd.DataFrame(importlib.import_module(f"speed_{suite}").run_suite())
        text = table.to_string(index=False, float_format="{:.4g}".format, na_rep="")
        print(f"\n{suite}\n{text}", flush=True)
