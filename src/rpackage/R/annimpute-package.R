#' @details
#' [analyze()] runs a whole analysis. For the separate steps, [readExpression()] reads files and public
#' data, [normalizeValues()] and related functions prepare them, [rankGenes()] finds differential genes,
#' [imputeValues()] imputes missing values and [evaluateImputers()] compares imputers. [fitImputer()] and
#' [selectPanel()] fit models for new samples. `vignette("annimpute")` shows them together.
#'
#' The computing is done by the Python library annimpute, which [setupPython()] installs on the first call.
#' @keywords internal
"_PACKAGE"
