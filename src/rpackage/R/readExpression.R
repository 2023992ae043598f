#' Read a file, a public data set or a GEO record
#'
#' @param source The path of a file, the name of a data set, or a GEO accession such as `"GDS360"`. The data
#'   set `"example"` is simulated and needs no download. Files are searched for in the directory that the
#'   environment variable `ANNIMPUTE_DATA` names, then in the cache, and only then downloaded.
#' @param ... Options of the reader, by name, such as `sample_sheet`, `orientation`, `na_values` or `sheet`.
#'
#' @return A `SummarizedExperiment` with genes in rows. Its first assay, `exprs`, holds the values, with
#'   `NA` for missing values.
#'
#' @examplesIf requireNamespace("SummarizedExperiment", quietly = TRUE)
#' se <- readExpression("example")
#' table(se$group)
#' @export
readExpression <- function(source, ...) {
  if (!is.character(source) || length(source) != 1 || is.na(source)) {
    stop("`source` must be one path, data set name or GEO accession.", call. = FALSE)
  }
  requirePackage("SummarizedExperiment")
  options <- prepareOptions(list(...), drawSeed = FALSE)
  components <- runOperation("readExpression", options, path.expand(source), getEnvironmentVariables())
  buildExperiment(components)
}

buildExperiment <- function(components) {
  updateAssays(buildContainer(components, "SummarizedExperiment"), components$assays, list())
}

getEnvironmentVariables <- function() {
  variables <- as.list(Sys.getenv())
  variables[startsWith(names(variables), "ANNIMPUTE_")]
}
