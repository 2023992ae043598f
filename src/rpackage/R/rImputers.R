# Runs the imputers of impute and pcaMethods. Python chooses their options, under both reticulate and rpy2.

requirePackage <- function(name) {
  if (!suppressPackageStartupMessages(requireNamespace(name, quietly = TRUE))) {
    hint <- sprintf('BiocManager::install("%s") in R, or apt install r-bioc-%s', name, tolower(name))
    stop(errorCondition(sprintf("The R package %s is not installed. Run %s.", name, hint), class = "missingPackage"))
  }
}

runRImputer <- function(method, x, options, seed) {
  state <- globalenv()$.Random.seed
  on.exit(restoreRandomState(state))
  set.seed(seed)
  requirePackage(if (method == "impute.knn") "impute" else "pcaMethods")
  imputer <- switch(method,
    impute.knn = function(...) impute::impute.knn(x, ...),
    llsImpute = function(...) pcaMethods::llsImpute(x, ...),
    function(...) pcaMethods::pca(x, method, ...)
  )
  utils::capture.output(result <- suppressMessages(do.call(imputer, options)))
  if (method == "impute.knn") result$data else pcaMethods::completeObs(result)
}

restoreRandomState <- function(state) {
  if (is.null(state)) {
    rm(".Random.seed", envir = globalenv())
  } else {
    assign(".Random.seed", state, envir = globalenv()) # nolint: object_name_linter.
    # An empty draw makes R reload .Random.seed. Otherwise reticulate would write back R's stale internal state.
    sample.int(1, 0)
  }
}
