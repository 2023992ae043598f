#' Run a differential analysis, from the input table to a report
#'
#' Drops decoys and contaminants, log-transforms, filters by group, normalises, aggregates peptides, tests and imputes.
#' Each step runs only if the data needs it. It prints each decision. With `folder`, it also writes `report.html`,
#' `results.xlsx` and `data.h5ad`.
#'
#' @inheritParams imputeValues
#' @param x The path of a file, a GEO accession, or any object that [imputeValues()] takes.
#' @param folder The output directory. With `NULL`, no files are written.
#' @param groups The name of the column that holds the groups, or a formula. With an object, also a class for each
#'   sample.
#' @param sample_sheet The path of a table with a row for each sample. Samples that it does not list are excluded.
#' @param ... The options that the decisions name, such as `normalize = "quantile"`, `reference`, `batch`, `paired`,
#'   `covariates` or `fdr`, and those of [readExpression()].
#'
#' @return A `SummarizedExperiment` with the prepared and imputed values, invisibly if `folder` is set. Its metadata
#'   has the table `results`.
#'
#' @examplesIf requireNamespace("SummarizedExperiment", quietly = TRUE)
#' se <- analyze("example", imputer = "none")
#' head(S4Vectors::metadata(se)$results[c("gene", "log_fold_change", "p_adjusted")])
#' @export
analyze <- function(x, folder = NULL, groups = "group", sample_sheet = NULL, # nolint: object_name_linter.
                    ..., assay = 1L) {
  requirePackage("SummarizedExperiment")
  isPath <- is.character(x) && length(x) == 1
  source <- if (isPath) path.expand(x) else prepareInput(x, assay, withGeneData = TRUE)
  if (inherits(groups, "formula")) groups <- deparse1(groups)
  if (!isPath && length(groups) > 1) {
    sampleNames <- source$sampleNames
    if (length(groups) != length(sampleNames)) stop("`groups` must have a class for each sample.", call. = FALSE)
    source$sampleData$group <- unname(if (all(sampleNames %in% names(groups))) groups[sampleNames] else groups)
    groups <- "group"
  }
  options <- prepareOptions(list(groupby = groups, sample_sheet = sample_sheet, ...))
  outputDirectory <- if (!is.null(folder)) path.expand(folder)
  components <- runOperation("analyze", options, source, outputDirectory, getEnvironmentVariables())
  message(paste(components$metadata$analysis$decisions, collapse = "\n"))
  experiment <- buildExperiment(components)
  if (is.null(folder)) experiment else invisible(experiment)
}

#' Write an HTML report on an experiment
#'
#' The report covers the differential genes, sample quality, missing values and the accuracy of the imputed values.
#'
#' @inheritParams imputeValues
#' @param file The output path, with the suffix `.html`.
#' @param groups As in [rankGenes()]. Without it, the report has no differential test.
#' @param ... `title`, `fdr`, and the options of [rankGenes()], by name.
#'
#' @return `file`, invisibly.
#'
#' @examples
#' set.seed(1)
#' x <- matrix(rnorm(1200, mean = 8), 200)
#' writeReport(x, tempfile(fileext = ".html"), rep(c("control", "treated"), each = 3))
#' @export
writeReport <- function(x, file, groups = NULL, ..., assay = 1L) {
  if (inherits(groups, "formula")) groups <- deparse1(groups)
  input <- prepareInput(x, assay, withGeneData = TRUE)
  runOperation("writeReport", prepareOptions(list(...)), input, path.expand(file), encodeNamedVector(groups))
  invisible(file)
}
