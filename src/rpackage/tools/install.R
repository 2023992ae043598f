# Run by `annimpute install-r` as: Rscript install.R SOURCE PYTHON LIBRARY VIGNETTE RESULT
# It writes three lines to the file RESULT (R's version, whether the vignette was built, the library), or the error.

chooseLibrary <- function(requested) {
  firstLibrary <- .libPaths()[1]
  userLibrary <- strsplit(Sys.getenv("R_LIBS_USER"), .Platform$path.sep)[[1]][1]
  defaultLibrary <- if (file.access(firstLibrary, 2) == 0) firstLibrary else userLibrary
  library <- if (requested == "default") defaultLibrary else requested
  dir.create(library, recursive = TRUE, showWarnings = FALSE)
  if (!dir.exists(library) || file.access(library, 2) != 0) {
    stop("The R library ", library, " is not writable. Choose another with --library.")
  }
  normalizePath(library)
}

# Returns the minimum version of R or of a package, as DESCRIPTION declares it.
getMinimumVersion <- function(source, name) {
  dependencies <- toString(read.dcf(file.path(source, "DESCRIPTION"), c("Depends", "Imports")))
  sub(paste0(".*\\b", name, " \\(>= ([0-9.]+)\\).*"), "\\1", dependencies)
}

requireR <- function(version) {
  if (getRversion() < version) {
    stop(
      "The package needs R ", version, " or later, and this is R ", getRversion(), ". ",
      "Install a current R from CRAN or conda-forge, and put it on PATH or name it with --rscript."
    )
  }
}

requireReticulate <- function(version, library) {
  hasReticulate <- function() nzchar(system.file(package = "reticulate")) && packageVersion("reticulate") >= version
  if (!hasReticulate()) {
    if ("@CRAN@" %in% getOption("repos")) chooseCRANmirror(ind = 1, local.only = TRUE)
    try(install.packages("reticulate", library))
  }
  if (!hasReticulate()) {
    stop(
      "The R package reticulate (", version, " or later) is needed, and could not be installed. ",
      'Run install.packages("reticulate") in R, and try again.'
    )
  }
}

copyWithPythonPath <- function(source, python) {
  file.copy(source, tempdir(), recursive = TRUE, copy.mode = FALSE)
  copy <- file.path(tempdir(), basename(source))
  writeLines(python, file.path(copy, "inst", "python-path"), useBytes = TRUE)
  copy
}

# Uses a temporary library, so that a working installation is kept if R cannot start the Python.
verifyInstallation <- function(source) {
  testLibrary <- tempfile()
  dir.create(testLibrary)
  installIntoLibrary(source, testLibrary)
  Sys.unsetenv("RETICULATE_PYTHON")
  loadNamespace("annimpute", lib.loc = testLibrary)$imputeValues(matrix(c(1, 2, NA, 4), 2), "mean")
}

installIntoLibrary <- function(source, library) {
  output <- runRCommand("INSTALL", "--no-test-load", paste0("--library=", library), source)
  if (!is.null(attr(output, "status"))) stop("R CMD INSTALL failed: ", paste(tail(output, 5), collapse = " "))
}

# Returns the path of the built package, or an empty vector if the vignette could not be built.
buildWithVignette <- function(source) {
  setwd(tempdir())
  runRCommand("build", "--no-manual", source)
  list.files(pattern = "^annimpute_.*gz$")
}

runRCommand <- function(...) {
  suppressWarnings(system2(file.path(R.home("bin"), "R"), shQuote(c("CMD", ...)), stdout = TRUE, stderr = TRUE))
}

installPackage <- function(source, python, library, vignette) {
  requireR(getMinimumVersion(source, "R"))
  library <- chooseLibrary(library)
  .libPaths(c(library, .libPaths()))
  Sys.setenv(R_LIBS = paste(.libPaths(), collapse = .Platform$path.sep))
  requireReticulate(getMinimumVersion(source, "reticulate"), library)
  source <- copyWithPythonPath(source, python)
  verifyInstallation(source)
  tarball <- if (as.logical(vignette)) buildWithVignette(source)
  installIntoLibrary(c(tarball, source)[1], library)
  c(format(getRversion()), length(tarball) > 0, library)
}

arguments <- commandArgs(trailingOnly = TRUE)
tryCatch(
  writeLines(do.call(installPackage, as.list(arguments[1:4])), arguments[5]),
  error = function(condition) {
    writeLines(conditionMessage(condition), arguments[5])
    quit(status = 1)
  }
)
