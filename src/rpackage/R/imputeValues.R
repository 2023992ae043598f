#' Impute the missing values of an expression matrix
#'
#' Measured values stay exactly as they are. A gene or sample with no measured value stays `NA`, with a
#' warning.
#'
#' @param x A matrix, data frame, `ExpressionSet`, `SummarizedExperiment`, or limma's `EList` or `MAList`, with
#'   genes in rows and `NA` for missing values. In limma's classes a value of weight 0 is also missing.
#'   In a data frame every numeric column is a sample, and the others are annotation.
#' @param method One of the names that [imputationMethods()] lists.
#' @param ... The method's options, by name; [imputationOptions()] lists them. Every method takes `genes`
#'   (impute only these rows), `key_added` (store the result in a new assay), `n_jobs` (the number of threads)
#'   and `rng` (a seed; without it, one is drawn from R's generator, so [set.seed()] determines the result).
#' @param assay The name or index of the assay to use.
#'
#' @return An object of the class of `x`, with its names and annotations. An `ExpressionSet` or
#'   `SummarizedExperiment` also gets the logical assay `was_missing` and, from methods that estimate them,
#'   the standard deviations `imputed_sd` and the random completions `imputed_draw_1` and so on. For any assay
#'   but the first, these names start with the assay's. The method, options and seed are recorded in
#'   `metadata(x)$impute` or `notes(x)$impute`. limma's classes keep these in `x$other` and `x$annimpute`. All four
#'   get `weights` that are 0 for the imputed values, so that limma does not test them.
#'
#' @examples
#' set.seed(1)
#' x <- outer(rnorm(200), rnorm(10)) + rnorm(2000, mean = 8, sd = 0.1)
#' x[1, 1]
#' x[1, 1] <- NA
#' imputeValues(x)[1, 1]
#' imputeValues(x, "knn", k = 10)[1, 1]
#' @export
imputeValues <- function(x, method = "auto", ..., assay = 1L) {
  input <- prepareInput(x, assay, extraAssay = list(...)[["key_added"]])
  options <- prepareOptions(list(...))
  if (!input$supportsAssays && (!is.null(options[["key_added"]]) || isTRUE(options[["draws"]] > 0))) {
    stop("key_added and draws add assays, which need a SummarizedExperiment or ExpressionSet.", call. = FALSE)
  }
  if (identical(options[["key_added"]], input$mainAssay)) {
    stop("key_added must name a new assay. Omit it to impute in place.", call. = FALSE)
  }
  genes <- options[["genes"]]
  if (is.numeric(genes) || is.logical(genes)) {
    geneCount <- length(input$geneNames)
    rowIndices <- seq_len(geneCount)[genes]
    if (anyNA(rowIndices)) stop("`genes` must select from the ", geneCount, " rows, without NA.", call. = FALSE)
    options[["genes"]] <- input$geneNames[rowIndices]
  }
  updates <- runOperation("imputeValues", options, input, method)
  updateAssays(x, updates$assays, updates$records)
}

#' The imputation methods and their options
#'
#' Both lists come from the installed library, so they are always complete.
#'
#' @param method The name of a method.
#'
#' @return A data frame. `imputationMethods()` has the columns `method` and `description`;
#'   `imputationOptions()` has `option`, `default` and `description`.
#'
#' @examples
#' imputationMethods()
#' imputationOptions("knn")[c("option", "default")]
#' @export
imputationMethods <- function() callPython("list_methods")

#' @rdname imputationMethods
#' @export
imputationOptions <- function(method = "auto") callPython("list_options", method)
