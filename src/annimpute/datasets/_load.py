"""The entry point for front ends that take a file, a data set's name or a GEO accession."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from anndata import AnnData

from annimpute._core.options import get_options
from annimpute.datasets._example import example
from annimpute.datasets._geo import ACCESSION_PATTERN, geo
from annimpute.datasets._recipes.breast import breast
from annimpute.datasets._recipes.colorectal import colorectal
from annimpute.datasets._recipes.dlbcl import dlbcl
from annimpute.datasets._recipes.gasch import gasch
from annimpute.datasets._recipes.prostate import prostate
from annimpute.datasets._recipes.spellman import TIME_COURSES, spellman
from annimpute.datasets._recipes.wang import MATRIX_NAMES, wang
from annimpute.io import read
from annimpute.io._sample_sheets.join import join_sheet

DATASET_LOADERS: dict[str, Callable[..., AnnData]] = {
    "example": example,
    "spellman": spellman,
    **{f"spellman-{course}": partial(spellman, course) for course in TIME_COURSES},
    "gasch": gasch,
    "colorectal": colorectal,
    "breast": breast,
    "prostate": prostate,
    "dlbcl": dlbcl,
    **{f"wang-{matrix.lower()}": partial(wang, matrix) for matrix in MATRIX_NAMES},
}


def load(source: str | PathLike[str], **reader_options: Any) -> AnnData:
    """Read a file, a data set by its name, or a GEO record by its accession. An existing file takes precedence.

    Parameters
    ----------
    source
        A path, a name such as `example`, `spellman-alpha` or `wang-a`, or an accession such as GDS4382.
    reader_options
        Those of `ai.read`. A name takes `sample_sheet`, and an accession also `platform` and `max_gb`.

    Examples
    --------
    >>> ai.datasets.load("example").shape
    (24, 1000)
    """
    path = Path(source).expanduser()
    name = str(source).lower()
    loader = partial(geo, name) if ACCESSION_PATTERN.fullmatch(name) else DATASET_LOADERS.get(name)
    if path.is_file() or (loader is None and path.exists()):
        return read(path, **reader_options)
    if loader is None:
        names = ", ".join(DATASET_LOADERS)
        raise FileNotFoundError(f"There is no file {source}. Give a path, a GEO accession or one of {names}.")
    options = {option: value for option, value in reader_options.items() if value is not None}
    sheet = options.pop("sample_sheet", None)
    if unsupported := sorted(options.keys() - get_options(loader).keys()):
        raise ValueError(f"{unsupported[0]}= does not apply to {source}, which is not a file. Omit it.")
    adata = loader(**options)
    if sheet is not None:
        join_sheet(adata, Path(sheet))
    return adata
