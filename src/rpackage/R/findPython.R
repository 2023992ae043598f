# Finds a Python that reticulate can start and on which the library installs.
#
# reticulate::py_require() is not used: its environment yields to any ./.venv or active virtual environment, which
# would lack the library.

minPythonVersion <- "3.14"

# Returns the oldest version first, because the dependencies publish wheels months after a Python release.
findPythons <- function() {
  # Otherwise virtualenv_starter() downloads uv and a Python of reticulate's default version.
  previousSetting <- Sys.getenv("RETICULATE_USE_MANAGED_VENV")
  Sys.setenv(RETICULATE_USE_MANAGED_VENV = "no")
  on.exit(Sys.setenv(RETICULATE_USE_MANAGED_VENV = previousSetting))
  starters <- reticulate::virtualenv_starter(paste0(">=", minPythonVersion), all = TRUE)
  # On the path, reticulate looks only for python and python3.
  onPath <- Sys.which(paste0("python", minPythonVersion))
  unname(c(onPath[nzchar(onPath)], starters$path[order(starters$version[, 1:2])]))
}

# Returns the first usable Python among `candidates`.
selectPython <- function(candidates) {
  problems <- character()
  for (python in candidates) {
    problem <- diagnosePython(python)
    if (!length(problem)) {
      return(python)
    }
    problems <- c(problems, paste0(python, " ", problem[1], ".\n"))
  }
  stop("No usable Python ", minPythonVersion, " or later was found.\n", problems, getInstallHint(), call. = FALSE)
}

# Returns the reasons why `python` is unusable, if any.
diagnosePython <- function(python) {
  script <- system.file("diagnose_python.py", package = "annimpute")
  output <- tryCatch(runProgram(python, "-I", script, minPythonVersion), error = function(...) "problem: cannot be run")
  sub("problem: ", "", output[startsWith(output, "problem: ")])
}

getInstallHint <- function() {
  sprintf(
    'Install Python %1$s, as with reticulate::install_python("%1$s:latest"), and run setupPython().',
    minPythonVersion
  )
}
