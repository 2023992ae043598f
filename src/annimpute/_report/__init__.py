"""The HTML report on an experiment."""

from os import PathLike
from pathlib import Path
from typing import Any

from anndata import AnnData

from annimpute._core.docstrings import public
from annimpute._core.options import Fraction, Jobs, PerSample, Seed
from annimpute._report.context import build_context
from annimpute._report.page import render_page
from annimpute.io._atomic import validate_destination, write_atomically


@public
def report(
    adata: AnnData,
    path: str | PathLike[str],
    *,
    groupby: PerSample | None = None,
    methods: Any = None,
    title: str | None = None,
    key: str = "rank_genes",
    fdr: Fraction = 0.05,
    layer: str | None = None,
    rng: Seed = 0,
    n_jobs: Jobs = None,
) -> None:
    """Write one self-contained HTML page on the findings, the sample quality, and missing and imputed values.

    To measure accuracy, measured cells are hidden and imputed with the recorded method and its alternatives.

    Parameters
    ----------
    adata
        An AnnData. The page has findings if its genes are ranked. Without imputed values, it compares methods.
    path
        The file to write, with the suffix `.html`.
    groupby
        An `obs` column, or a label for each sample. By default the ranking's, or `obs["group"]`.
    methods
        The alternatives, in any form that `ai.tl.evaluate` takes. By default three that suit the data.
    title
        The heading of the page.
    fdr
        The false discovery rate under which a gene is significant.

    Examples
    --------
    >>> adata = ai.datasets.example()
    >>> ai.impute.knn(adata)
    >>> ai.report(adata, "report.html")  # doctest: +SKIP
    """
    path = Path(path).expanduser()
    validate_report_path(path)
    if not isinstance(adata, AnnData):
        raise TypeError(f"A report needs an AnnData, and adata is a {type(adata).__name__}. Wrap it in one.")
    page = render_page(build_context(adata, groupby, methods, key, fdr, layer, rng, n_jobs), title)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(page, encoding="utf-8")


def validate_report_path(path: Path) -> None:
    # The suffix check also keeps a mistyped path from overwriting a data file.
    if path.suffix.lower() not in (".html", ".htm"):
        raise ValueError(f"Invalid report path {path}. Name a file that ends in .html.")
    validate_destination(path)
