#' Prepare a matrix with missing values
#'
#' `dropFlagged()` drops the decoys and contaminants that [readExpression()] has flagged. `filterMissing()` drops
#' genes with too many missing values. `log2Values()` takes logarithms. `normalizeValues()` aligns the samples on their
#' shared genes. `aggregateValues()` combines peptides into proteins, or probes into genes, so that a missing one
#' does not bias the result. `combineStudies()` stacks the samples of several studies, matching genes by name.
#'
#' @inheritParams imputeValues
#' @param max_missing The maximum fraction of missing values in a gene.
#' @param groups The name of a column of the samples' data, or a class for each sample. A gene is kept if it meets
#'   `max_missing` in any one class.
#' @param by The name of a column of the genes' data, such as `"protein_id"`, or a label for each gene.
#' @param studies A named list of objects of one class.
#' @param ... Options, by name. `log2Values()` takes `offset`, `floor` and `if_needed`. `normalizeValues()` takes
#'   `method` (`"shared"` or `"quantile"`), `batch` and `reference`. `aggregateValues()` takes `robust`, and
#'   `per = "sample"` to combine technical replicates. `combineStudies()` takes `shared_only`.
#'
#' @return An object of the class of `x`. That of `aggregateValues()` and `combineStudies()` is a new one, with only
#'   this assay. The samples' data of a combined object name the study in `batch`.
#'
#' @examples
#' peptides <- rbind(a = c(20, NA, 22), b = c(24, 25, 26), c = c(18, 19, 20))
#' aggregateValues(peptides, c("P1", "P1", "P2"))
#' normalizeValues(peptides)
#' @name preparation
NULL

#' @rdname preparation
#' @export
dropFlagged <- function(x) filterContainer("dropFlagged", list(), x, prepareInput(x, 1L, withGeneData = TRUE))

#' @rdname preparation
#' @export
filterMissing <- function(x, max_missing = 0.5, groups = NULL, assay = 1L) { # nolint: object_name_linter.
  options <- list(max_missing = max_missing, groupby = encodeNamedVector(groups))
  filterContainer("filterMissing", options, x, prepareInput(x, assay))
}

#' @rdname preparation
#' @export
log2Values <- function(x, ..., assay = 1L) transformAssay("log2Values", list(...), x, assay)

#' @rdname preparation
#' @export
normalizeValues <- function(x, ..., assay = 1L) transformAssay("normalizeValues", list(...), x, assay)

#' @rdname preparation
#' @export
aggregateValues <- function(x, by, ..., assay = 1L) {
  input <- prepareInput(x, assay, withGeneData = TRUE)
  options <- prepareOptions(list(...), drawSeed = FALSE)
  rebuildContainer(x, runOperation("aggregateValues", options, input, encodeNamedVector(by)))
}

#' @rdname preparation
#' @export
combineStudies <- function(studies, ..., assay = 1L) {
  if (!identical(class(studies), "list") || !length(studies)) stop("`studies` must be a list.", call. = FALSE)
  inputs <- lapply(studies, prepareInput, assay, withGeneData = TRUE)
  rebuildContainer(studies[[1]], runOperation("combineStudies", prepareOptions(list(...), drawSeed = FALSE), inputs))
}

transformAssay <- function(operation, options, x, assay) {
  updates <- runOperation(operation, prepareOptions(options, drawSeed = FALSE), prepareInput(x, assay))
  updateAssays(x, updates$assays, updates$records)
}

filterContainer <- function(operation, options, x, input) {
  selection <- runOperation(operation, options, input)
  x <- subsetContainer(x, selection$genes, selection$samples)
  if (isS4(x)) updateAssays(x, list(), selection$records) else x
}
