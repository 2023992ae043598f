"""A simulated MaxQuant study for the tests of the report and the plots."""

import numpy as np
import pandas as pd

SAMPLES = ["wt1", "wt2", "wt3", "ko1", "ko2", "ko3"]


def write_peptide_study(directory):
    """Write three peptides for each of 150 proteins, and a sample sheet. In ko, P0 to P4 rise and P5 is absent."""
    rng = np.random.default_rng(0)
    proteins = np.repeat(np.arange(150), 3)
    logs = rng.normal(24, 1.5, (450, 1)) + rng.normal(0, 0.15, (450, 7)) + [0, 1, -1, 0.5, 0, -0.5, 0]
    logs[proteins < 5, 3:6] += 2
    logs[proteins == 5] += 3
    logs[proteins == 5, 3:6] = 0
    logs[logs + rng.normal(0, 0.5, logs.shape) < 21] = -np.inf
    intensities = pd.DataFrame(2**logs, columns=[*SAMPLES, "blank"]).add_prefix("Intensity ")
    annotation = {
        "Sequence": [f"PEP{index}K" for index in range(450)],
        "Proteins": [f"REV__{number}" if number == 149 else f"P{number}" for number in proteins],
        "Gene names": [f"Sym{number}" for number in proteins],
    }
    table_path, sheet_path = directory / "peptides.txt", directory / "sheet.csv"
    pd.DataFrame(annotation).join(intensities).to_csv(table_path, sep="\t", index=False)
    sheet = pd.DataFrame({"sample": SAMPLES, "genotype": [name[:2] for name in SAMPLES]})
    sheet.to_csv(sheet_path, index=False)
    return table_path, sheet_path
