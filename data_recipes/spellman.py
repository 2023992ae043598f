"""Spellman's yeast cell cycle. GEO's GSE22 to GSE24 have other rows and arrays than the paper's table."""

import re

import numpy as np
from anndata import AnnData

from annimpute.datasets._labels import add_labels
from annimpute.datasets._store import RemoteFile, build_github_url
from annimpute.io import read
from annimpute.io._request import ReadRequest
from annimpute.io._unpack import open_decompressed

CITATION = (
    "Spellman et al. (1998). Comprehensive identification of cell cycle-regulated genes of the yeast "
    "Saccharomyces cerevisiae by microarray hybridization. Molecular Biology of the Cell 9, 3273-3297."
)
TABLE = RemoteFile(
    "combined.txt",
    "0ec546bcb1dcbba99b0bdb3fe08bf20bfbfd325af3050aba3756f9e2ee225c9f",
    [
        build_github_url(
            "BooleanFunctionNetwork/BFN", "b74c711e8c46cef8ca4bbd6752308d0978ef6646", "combined.txt"
        ),
        "https://web.archive.org/web/20210615234137id_/"
        "http://genome-www.stanford.edu/cellcycle/data/rawdata/combined.txt",
    ],
)
CELL_CYCLE_GENES = RemoteFile(
    "orf800.txt",
    "57348816341bb6abd8c723a5b0e951deb958d2c36f66703589dca52a0f952219",
    [build_github_url("bioc/yeastCC", "ce926aed47334bea8a4fdee3d54d5bda10f66421", "vignettes/orf800.txt")],
)
TIME_COURSES = ("alpha", "cdc15", "cdc28", "elu")
INDUCTIONS = ("cln3", "clb2")


def spellman(course: str | None = None) -> AnnData:
    """Log ratios of 6,178 yeast genes through the cell cycle, on 77 arrays with 28,127 missing values.

    Each gene was centred within each time course by the authors. The file's five empty spacer columns are
    dropped. All genes are kept, also those that one course never measured.

    Parameters
    ----------
    course
        One time course: alpha (18 arrays), cdc15 (24), cdc28 (17) or elu (14). By default all of them, and
        four arrays of Cln3 and Clb2 induction.

    Returns
    -------
    adata
        - `obs["group"]`: the course or induction.
        - `obs["time"]`: minutes into the course; NaN for the inductions.
        - `var["cell_cycle"]`: the 800 genes that the paper calls cell-cycle regulated.
    """
    if course not in (None, *TIME_COURSES):
        raise ValueError(f"course={course!r} is invalid. Choose one of {', '.join(TIME_COURSES)}.")
    adata = read(TABLE.fetch_path())
    is_spacer = np.isnan(np.asarray(adata.X)).all(axis=1)
    adata = adata[~is_spacer & adata.obs_names.str.startswith(course or "")].copy()
    order = [course] if course else [*INDUCTIONS, *TIME_COURSES]
    pattern = re.compile(rf"({'|'.join(order)})[-_]?(\d+)")
    groups, numbers = zip(*(pattern.findall(name)[0] for name in adata.obs_names), strict=True)
    adata.obs["time"] = np.where(np.isin(groups, TIME_COURSES), np.array(numbers, float), np.nan)
    with open_decompressed(ReadRequest(CELL_CYCLE_GENES.fetch_path())) as gene_list:
        adata.var["cell_cycle"] = adata.var_names.isin(gene_list.read_text().split())
    return add_labels(adata, "spellman", CITATION, groups, order)
