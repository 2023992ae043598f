# Starts Python on first use, and calls it. annimpute/r/_host.py implements the Python side.

session <- new.env()

getPythonHost <- function() {
  if (is.null(session$host)) {
    python <- resolvePython()
    host <- tryCatch(importHost(python), error = function(condition) {
      reason <- trimws(conditionMessage(condition))
      stop("Could not start annimpute's Python library: ", reason, "\n", getStartupHint(), call. = FALSE)
    })
    rPackageVersion <- format(utils::packageVersion("annimpute"))
    if (host$VERSION != rPackageVersion) {
      stop(
        "This R package is version ", rPackageVersion, " and its Python library is ", host$VERSION,
        ". Install both from one source, and restart R.",
        call. = FALSE
      )
    }
    host$register_r_imputer(encodeValue(runRImputer))
    session$host <- host
  }
  session$host
}

# Returns the Python that `annimpute install-r` recorded, or else that of the package's virtual environment.
# Returns NULL if RETICULATE_PYTHON or the running session already determines the Python.
resolvePython <- function() {
  if (nzchar(Sys.getenv("RETICULATE_PYTHON")) || reticulate::py_available()) {
    return(NULL)
  }
  pathFile <- system.file("python-path", package = "annimpute")
  if (!nzchar(pathFile)) {
    return(if (isVenvCurrent()) getVenvPython() else setupPython())
  }
  python <- readLines(pathFile)
  if (!file.exists(python)) {
    stop(python, " no longer exists. Run `annimpute install-r` in a terminal.", call. = FALSE)
  }
  python
}

importHost <- function(python) {
  if (!is.null(python)) {
    # use_python() would fail if rpy2 already runs this R in another Python.
    Sys.setenv(RETICULATE_PYTHON = python)
    on.exit(Sys.unsetenv("RETICULATE_PYTHON"))
  }
  reticulate::import("annimpute.r._host")
}

getStartupHint <- function() {
  if (nzchar(Sys.getenv("RETICULATE_PYTHON"))) {
    "RETICULATE_PYTHON is set. Unset it, or point it at a Python that has annimpute, and restart R."
  } else if (reticulate::py_available()) {
    paste0(
      "This session runs ", reticulate::py_config()$python, ". Install annimpute's clone there with pip, or restart R ",
      "and call annimpute before anything else that uses Python."
    )
  } else {
    "Python must have a shared library, and must not be free-threaded. Install this package again with such a Python."
  }
}

# Calls the function `name` of _host.py, and raises its errors and warnings as R conditions.
callPython <- function(name, ...) {
  request <- encodeValue(list(...))
  host <- getPythonHost()
  response <- lapply(host$handle_request(host[[name]], request), decodeValue)
  for (warningText in response$warnings) warning(warningText, call. = FALSE)
  if (!is.null(response$interrupt)) {
    signalCondition(structure(list(), class = c("interrupt", "condition")))
    invokeRestart("abort")
  }
  if (!is.null(response$error)) stop(response$error, call. = FALSE)
  response$value
}

# Runs the operation that annimpute/_interfaces.py lists under the R name `name`. `...` goes to its handler.
runOperation <- function(name, options, ...) callPython("run_operation", name, options, ...)
