"""`ai.analyze`. Its work is imported late, so that the command line can show help without loading pandas."""

from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from annotated_types import Ge, Le

from annimpute._core.docstrings import public
from annimpute._core.options import Fraction, Jobs, PerSample, Seed, resolve_seed
from annimpute._core.warnings import record_warnings
from annimpute._differential.config import DesignConfig, TestConfig
from annimpute._pipeline.config import AnalysisConfig

if TYPE_CHECKING:
    from anndata import AnnData


@public
def analyze(
    data: "str | PathLike[str] | AnnData",
    folder: str | PathLike[str] | None,
    *,
    groupby: str = "group",
    sample_sheet: Path | None = None,
    drop_flagged: bool = True,
    zeros_are_gaps: bool | None = None,
    logged: bool | None = None,
    log2: bool | None = None,
    max_missing: Fraction = 0.5,
    normalize: Literal["auto", "shared", "quantile", "none"] = "auto",
    batch: str | None = None,
    reference_channels: PerSample | None = None,
    aggregate: str = "auto",
    method: Literal["auto", "moderated_t", "wilcoxon"] = "auto",
    reference: str | int | float | None = None,
    paired: str | None = None,
    covariates: str | list[str] | None = None,
    contrasts: str | list[str] | None = None,
    min_fold_change: Annotated[float, Ge(1), Le(1000)] = 1,
    fdr: Fraction = 0.05,
    imputer: str = "auto",
    title: str | None = None,
    rng: Seed = 0,
    n_jobs: Jobs = None,
    **reader_options: Any,
) -> "AnnData":
    """Take a study from its table to the genes that changed, and write `report.html`, `results.xlsx` and `data.h5ad`.

    It drops decoys and contaminants, takes logs, filters by group, normalises, rolls peptides up, tests and
    imputes, each only where the data needs it.

    Parameters
    ----------
    data
        A file, a GEO accession, the name of a data set, or an AnnData, which does not change.
    folder
        The output directory, which is created if necessary. With None, no file is written.
    groupby
        The column of the sample sheet, or of the file's own annotation, that holds the groups. Or a formula, as
        in `ai.tl.rank_genes`.
    sample_sheet
        A CSV, TSV or Excel table with a row for each sample. Samples that it does not name are left out.
    drop_flagged
        Drop decoys and contaminants.
    zeros_are_gaps
        Whether 0 means "not measured". By default it does among intensities, and far under all other logs.
    logged
        Whether the values are logarithms already. By default this is inferred.
    log2
        Whether to take logarithms. By default they are taken unless the values are logs or fractions. Unlogged
        intensities are tested on logs either way.
    max_missing
        Keep a gene that has at most this fraction of missing values in some group.
    normalize
        A method of `ai.pp.normalize`, or `none`. By default `shared`, except for fractions, Olink's values, under
        100 genes, and samples that agree already.
    batch
        The column that names each sample's plex or study, or `none`. By default the plexes that the file shows.
    reference_channels
        The samples that align the plexes, or a column that is true for them. They are then left out.
    aggregate
        The column of annotation by which to aggregate the rows, such as `gene_symbol`, or `none`. By default peptides
        are aggregated into proteins.
    method
        The test.
    reference
        The group that the others are compared with, or `rest`. By default one with a name such as control.
    paired
        The column that names each sample's subject.
    covariates
        Columns to adjust for.
    contrasts
        With a formula: the sums of coefficients to test.
    min_fold_change
        Test for a change by more than this factor, such as 1.5.
    fdr
        The false discovery rate under which a gene counts as changed.
    imputer
        A name from `ai.impute.METHODS`, or `none`. Imputed values are never tested.
    title
        The heading of the report.
    reader_options
        Those of `ai.read`.

    Returns
    -------
    adata
        What `data.h5ad` holds. `uns["analysis"]["decisions"]` has a sentence on each step, with its option.

    Examples
    --------
    >>> adata = ai.analyze("proteinGroups.txt", "results", sample_sheet="samples.csv")  # doctest: +SKIP
    """
    from annimpute._analysis import output
    from annimpute._analysis.input import load_study, require_annotation
    from annimpute._core.steps import StepRecord
    from annimpute._pipeline.plan import resolve_plan, run_plan
    from annimpute._pipeline.sentences import make_input_records

    directory, seed = None if folder is None else Path(folder).expanduser(), resolve_seed(rng)
    source = Path(data).name if isinstance(data, str | PathLike) else "the data"
    test = TestConfig(
        method=method,
        options={"min_fold_change": min_fold_change} if min_fold_change > 1 else {},
        logged=logged if log2 is False else None,
        rng=seed,
        n_jobs=n_jobs,
    )
    design = DesignConfig(groupby, reference, paired, covariates, contrasts=contrasts, prefer_control=True)
    if directory:
        output.validate_output_directory(directory, [data, sample_sheet, reader_options.get("platform_file")])
    with record_warnings() as warnings:
        adata, listed_samples = load_study(data, sample_sheet, reader_options)
        require_annotation(adata, groupby)
        config = AnalysisConfig(
            listed_samples=listed_samples,
            drop_unused=True,
            drop_flagged=None if drop_flagged else False,
            zeros_are_gaps=zeros_are_gaps,
            logged=logged,
            max_missing=max_missing,
            filter_by_design=True,
            log2=log2,
            log2_floor="auto",
            normalize=normalize,
            batch=batch,
            reference_channels=reference_channels,
            aggregate=aggregate,
            design=design,
            test=test,
            imputer=imputer,
        )
        input_records = make_input_records(adata, source)
        adata, records = run_plan(adata, resolve_plan(adata, config))
    if directory and not output.fits_in_workbook(adata):
        records.append(StepRecord("omit_matrix"))
    output.store_analysis(adata, input_records + records, warnings, fdr)
    if directory:
        title = title or (f"Analysis of {source}" if isinstance(data, str | PathLike) else "Analysis")
        output.write_outputs(adata, directory, title=title, fdr=fdr, rng=seed, n_jobs=n_jobs)
    return adata
