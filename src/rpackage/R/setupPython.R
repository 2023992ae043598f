#' Install the Python library in a dedicated virtual environment
#'
#' The first call of any other function does this, so you need it only to choose the Python or the source. The
#' environment is in `tools::R_user_dir("annimpute")`. It is not used if `RETICULATE_PYTHON` is set, if the
#' session runs a Python already, or if the package came from `annimpute install-r`.
#'
#' @param source A clone of annimpute, or its git URL as pip takes it, which starts with `git+`. By default, where
#'   this package was installed from.
#' @param python A Python of version 3.14 or later that has a shared library and is not free-threaded. By default,
#'   the oldest such version on the path or among those of `reticulate::virtualenv_starter()`.
#'
#' @return The environment's Python, invisibly.
#' @export
setupPython <- function(source = NULL, python = NULL) {
  if (is.null(source)) source <- findPythonSource(utils::packageDescription("annimpute"))
  # An environment without a stamp is left by a failed installation, whose Python may have been the cause.
  if (!is.null(python) || !all(file.exists(getVenvPython(), getStampPath()))) {
    runProgram(selectPython(python %||% findPythons()), "-m", "venv", "--clear", getVenvDirectory())
  }
  message("Installing annimpute's Python library in ", getVenvDirectory(), ". This takes a minute or two, once.")
  unlink(getStampPath())
  source <- if (dir.exists(source)) normalizePath(source) else source
  # pip would keep a library of the same version.
  runProgram(getVenvPython(), "-m", "pip", "uninstall", "--quiet", "--yes", "annimpute")
  # Only wheels are installed: on a Python that is too new, compiling the dependencies would fail slowly and obscurely.
  tryCatch(
    runProgram(getVenvPython(), "-m", "pip", "install", "--quiet", "--only-binary=:all:", "--", source),
    error = function(condition) {
      hint <- paste("If pip found no matching distribution, this Python is too new.", getInstallHint())
      stop(conditionMessage(condition), "\n", hint, call. = FALSE)
    }
  )
  writeLines(getBuildStamp(), getStampPath())
  invisible(getVenvPython())
}

# R runs this as it installs the package, in the package's source directory.
cloneDirectory <- if (file.exists("../annimpute/__init__.py")) normalizePath("../..")

# remotes, devtools and pak build the package away from its repository, and record where that was.
findPythonSource <- function(description, clone = cloneDirectory) {
  url <- description$RemoteUrl
  if (identical(description$RemoteType, "github")) {
    host <- sub("^api[.]|/api/v3$", "", description$RemoteHost)
    url <- paste0("https://", host, "/", description$RemoteUsername, "/", description$RemoteRepo)
  }
  if (identical(description$RemoteType, "local")) {
    directories <- c(url, sub("^local::", "", description$RemotePkgRef))
    clone <- c(clone, directories, file.path(directories, "../.."))
  } else if (!is.null(url)) {
    url <- sub("^([^/:]+@[^/:]+):", "ssh://\\1/", url)
    return(paste0("git+", if (!grepl("://", url)) "file://", url, "@", description$RemoteSha))
  }
  clone <- clone[file.exists(file.path(clone, "src/annimpute/__init__.py"))]
  if (!length(clone)) {
    stop("The clone that this package came from was not found. Run setupPython(source = <a clone>).", call. = FALSE)
  }
  clone[1]
}

runProgram <- function(program, ...) {
  # R puts the system's libraries first, where a Python from pyenv would take another's libpython and lose its SSL.
  libraryDirectory <- file.path(dirname(dirname(normalizePath(Sys.which(program), mustWork = FALSE))), "lib")
  libraryPath <- Sys.getenv("LD_LIBRARY_PATH")
  variables <- character()
  if (nzchar(libraryPath)) variables <- paste0("LD_LIBRARY_PATH=", shQuote(paste0(libraryDirectory, ":", libraryPath)))
  output <- suppressWarnings(system2(program, shQuote(c(...)), stdout = TRUE, stderr = TRUE, env = variables))
  if (!is.null(attr(output, "status"))) {
    lastLines <- paste(utils::tail(output, 8), collapse = "\n")
    stop("Could not set up Python. ", program, " failed with:\n", lastLines, call. = FALSE)
  }
  invisible(output)
}

getVenvDirectory <- function() {
  file.path(tools::R_user_dir("annimpute"), paste0("python-", utils::packageVersion("annimpute")))
}

getVenvPython <- function() {
  file.path(getVenvDirectory(), if (.Platform$OS.type == "windows") "Scripts/python.exe" else "bin/python")
}

# The stamp changes with each installation of this package, which triggers a reinstallation of the Python library.
getBuildStamp <- function() utils::packageDescription("annimpute")$Built

getStampPath <- function() file.path(getVenvDirectory(), "installed-for")

isVenvCurrent <- function() {
  all(file.exists(getVenvPython(), getStampPath())) && identical(readLines(getStampPath()), getBuildStamp())
}
