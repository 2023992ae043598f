#' Compare imputers on your own data
#'
#' Masks measured values, imputes them with each method, and computes the errors. Every method is scored on the same
#' masked values.
#'
#' @inheritParams imputeValues
#' @param methods A character vector, or a list whose names become the labels. An item is a name from
#'   [imputationMethods()]; `"impute.knn"`, `"pcaMethods.bpca"`, `"pcaMethods.ppca"`,
#'   `"pcaMethods.svdImpute"`, `"pcaMethods.nipals"` or `"pcaMethods.llsImpute"`; a list of a name and options,
#'   such as `list("knn", k = 5)`; or a function that takes and returns a matrix with genes in rows. By default
#'   a few of this package's methods and, where they are installed, `impute.knn` and pcaMethods' `bpca` and
#'   `llsImpute`. pcaMethods takes minutes for each run on a large matrix.
#' @param rates The fractions of the measured values to mask.
#' @param repeats How many times to draw the masked values.
#' @param ... Further options, by name: `pattern` (mask `"random"` values, the data's `"own"` missingness pattern,
#'   or values of low `"intensity"`), `noise`, `protocol`, `n_jobs`, and `rng` (a seed; without it
#'   [set.seed()] determines the result).
#'
#' @return A data frame with a row for each `method`, `rate`, `noise` and `repetition`. It holds `n_hidden`,
#'   `nrmse` (the root mean squared error over the standard deviation of the true values), `rmse`, `mae`,
#'   `bias`, `correlation`, `coverage` (of the 90% intervals) and `seconds`. For a failed run, `error` has
#'   the message.
#'
#' @examples
#' set.seed(1)
#' x <- outer(rnorm(200), rnorm(10)) + rnorm(2000, mean = 8, sd = 0.1)
#' imputeMinimum <- function(x) replace(x, is.na(x), min(x, na.rm = TRUE))
#' runs <- evaluateImputers(x, list("mean", knn5 = list("knn", k = 5), minimum = imputeMinimum))
#' aggregate(nrmse ~ method, runs, mean)
#' @export
evaluateImputers <- function(x, methods = NULL, rates = 0.05, repeats = 3, ..., assay = 1L) {
  input <- prepareInput(x, assay)
  options <- prepareOptions(list(rates = rates, repeats = repeats, ...))
  if (is.null(methods)) {
    rPackages <- c(impute.knn = "impute", pcaMethods.bpca = "pcaMethods", pcaMethods.llsImpute = "pcaMethods")
    isInstalled <- vapply(rPackages, function(package) nzchar(system.file(package = package)), NA)
    methods <- c(callPython("list_default_methods"), names(rPackages)[isInstalled])
  }
  methods <- if (is.function(methods)) list(methods) else as.list(methods)
  labels <- c(names(methods), character(length(methods) - length(names(methods))))
  runOperation("evaluateImputers", options, input, Map(prepareMethod, unname(methods), labels))
}

prepareMethod <- function(method, label) {
  method <- if (is.list(method)) method else list(method)
  imputer <- if (length(method)) method[[1]]
  options <- prepareOptions(method[-1], drawSeed = FALSE)
  if (is.function(imputer)) {
    imputeMatrix <- function(x) as.matrix(do.call(imputer, c(list(x), options)))
    return(list(label = if (nzchar(label)) label else "function", method = imputeMatrix))
  }
  if (!is.character(imputer) || length(imputer) != 1) {
    stop('Each item of `methods` must be a name, a list such as list("knn", k = 5), or a function.', call. = FALSE)
  }
  list(label = label, method = imputer, options = options)
}
