#' Fit an imputer on reference samples, for use on new samples
#'
#' The model holds parameters and no sample's values. `predict()` matches genes by name, and also imputes genes that are
#' absent from the new samples. A sample on another scale is an error, and one far from the reference gives a warning.
#'
#' @inheritParams imputeValues
#' @param ... Options, by name. `fitImputer()` takes `method` (`"auto"`, `"ppca"`, `"bpca"` or `"svd"`), that
#'   method's options, and `genes`, the names of the only genes to return. `predict()` takes `genes`, and
#'   `normalize = TRUE`, which first shifts each sample to the reference's level.
#' @param object,model A model. `saveRDS()` can also store it.
#' @param newdata New samples, in any class that `x` may have. A named vector is one sample.
#' @param file A file that Python and the command line read and write as well.
#'
#' @return `predict()` gives a new object of the class of `newdata`, with the model's genes, and with what
#'   [imputeValues()] adds.
#'
#' @examples
#' set.seed(1)
#' x <- outer(rnorm(50), rnorm(21)) + rnorm(1050, mean = 8, sd = 0.1)
#' rownames(x) <- paste0("gene", 1:50)
#' model <- fitImputer(x[, -1])
#' c(x["gene1", 1], predict(model, x[-1, 1])["gene1"])
#' @export
fitImputer <- function(x, ..., assay = 1L) {
  file <- tempfile()
  on.exit(unlink(file))
  summary <- runOperation("fitImputer", prepareOptions(list(...)), prepareInput(x, assay), file)
  readModelFile(file, summary, "annimputeImputer")
}

#' @rdname fitImputer
#' @export
predict.annimputeImputer <- function(object, newdata, ..., assay = 1L) {
  samples <- asSampleMatrix(newdata)
  options <- prepareOptions(list(...), drawSeed = FALSE)
  input <- prepareInput(samples, assay, withGeneData = TRUE)
  imputed <- rebuildContainer(samples, runWithModel("predict.annimputeImputer", options, input, object))
  if (identical(samples, newdata)) imputed else imputed[, 1]
}

#' @rdname fitImputer
#' @export
saveModel <- function(model, file) {
  if (!inherits(model, "annimputeModel")) stop("`model` must be an imputer, or a panel's `model`.", call. = FALSE)
  writeBin(model$bytes, file)
}

#' @rdname fitImputer
#' @export
loadImputer <- function(file) loadModel("loadImputer", file, "annimputeImputer")

#' Select a panel of marker genes that separates classes
#'
#' Wilcoxon's test makes a shortlist, in which a genetic algorithm searches for the best set. The whole search is
#' repeated inside each fold of a cross-validation, to estimate the panel's performance on new samples.
#'
#' @inheritParams fitImputer
#' @param groups The name of a column of the samples' data, or a class for each sample.
#' @param n_genes The size of the panel, or several to choose from.
#' @param ... Options, by name: `shortlist`, `folds`, `repeats`, `paired`, `reference`, `n_jobs` and `rng`.
#'   `predict()` takes `normalize`.
#' @param object A panel's `model`.
#'
#' @return A list: the `genes`; their `frequencies` in the folds; the `scores`, AUC and balanced accuracy, with 95
#'   percent intervals; the held-out `predictions`; and the `model`, for `predict()` and [saveModel()].
#'   `predict()` gives each sample's `predicted` class and its probability of each.
#'
#' @examples
#' set.seed(1)
#' x <- matrix(rnorm(2000, mean = 8), 50, dimnames = list(paste0("gene", 1:50), NULL))
#' groups <- rep(c("healthy", "sick"), each = 20)
#' x[c("gene7", "gene9"), groups == "sick"] <- rnorm(40, mean = 10)
#' panel <- selectPanel(x, groups, n_genes = 2, repeats = 1)
#' panel$genes
#' predict(panel$model, x[, c(1, 40)])
#' @export
selectPanel <- function(x, groups, n_genes = 5, ..., assay = 1L) { # nolint: object_name_linter.
  file <- tempfile()
  on.exit(unlink(file))
  options <- prepareOptions(list(n_genes = n_genes, ...))
  input <- prepareInput(x, assay, withGeneData = TRUE)
  panel <- runOperation("selectPanel", options, input, encodeNamedVector(groups), file)
  panel$model <- readModelFile(file, panel$model, "annimputePanel")
  panel
}

#' @rdname selectPanel
#' @export
predict.annimputePanel <- function(object, newdata, ..., assay = 1L) {
  options <- prepareOptions(list(...), drawSeed = FALSE)
  runWithModel("predict.annimputePanel", options, prepareInput(asSampleMatrix(newdata), assay), object)
}

#' @rdname selectPanel
#' @export
loadPanel <- function(file) loadModel("loadPanel", file, "annimputePanel")

#' @export
print.annimputeModel <- function(x, ...) {
  cat(x$summary, "\n", sep = "")
  invisible(x)
}

# A model holds the file's bytes and no Python reference, so that it can be serialized.
readModelFile <- function(file, summary, class) {
  structure(list(summary = summary, bytes = readBin(file, "raw", file.size(file))), class = c(class, "annimputeModel"))
}

loadModel <- function(operation, file, class) {
  summary <- runOperation(operation, list(), path.expand(file))
  readModelFile(file, summary, class)
}

runWithModel <- function(operation, options, input, model) {
  file <- tempfile()
  on.exit(unlink(file))
  saveModel(model, file)
  runOperation(operation, options, input, file)
}

asSampleMatrix <- function(x) if (is.numeric(x) && is.null(dim(x))) as.matrix(x) else x
