test_that("loading does not start Python, and RETICULATE_PYTHON chooses it", {
  skipWithoutPackages("callr")
  result <- callr::r(env = c(RETICULATE_PYTHON = file.path(tempdir(), "no-python")), function() {
    library(annimpute)
    list(loaded = loadedNamespaces(), error = tryCatch(imputationMethods(), error = conditionMessage))
  })
  expect_false("reticulate" %in% result$loaded)
  expect_match(result$error, "Could not start.*no-python.*RETICULATE_PYTHON is set")
})

test_that("Ctrl-C interrupts Python and the R that it calls, every time, and the session stays usable", {
  skipWithoutPackages("callr")
  skip_on_os("windows")
  outcomes <- callr::r(timeout = 120, function() {
    annimpute::imputationMethods()
    # The method never returns, so that the test does not depend on timing.
    reticulate::py_run_string("
import os, subprocess, time, annimpute
def loop_forever(data, *, layer, rng):
    with subprocess.Popen(f'kill -INT {os.getpid()}', shell=True):
        while True:
            time.sleep(0.01)
annimpute.impute.METHODS['loop_forever'] = loop_forever
")
    loopForever <- function(x) {
      tools::pskill(Sys.getpid(), tools::SIGINT)
      repeat Sys.sleep(0.01)
    }
    catchInterrupt <- function(code) tryCatch(code, interrupt = function(condition) "interrupt")
    x <- matrix(c(1, 2, NA, 4, 5, 6), 2)
    list(
      unique(replicate(100, catchInterrupt(annimpute::imputeValues(x, "loop_forever")))),
      catchInterrupt(annimpute::evaluateImputers(x, loopForever)),
      catchInterrupt(loopForever(x)),
      annimpute::imputeValues(x, "mean")[1, 2]
    )
  })
  expect_identical(outcomes, list("interrupt", "interrupt", "interrupt", 3))
})

test_that("runProgram puts the program's lib directory first in LD_LIBRARY_PATH", {
  skip_if(Sys.getenv("LD_LIBRARY_PATH") == "")
  home <- file.path(normalizePath(tempdir()), "a python")
  dir.create(file.path(home, "bin"), recursive = TRUE)
  program <- file.path(home, "bin/python")
  writeLines(c("#!/bin/sh", 'echo "$LD_LIBRARY_PATH"; exit 1'), program)
  Sys.chmod(program)
  expected <- paste0("failed with:\n", home, "/lib:", Sys.getenv("LD_LIBRARY_PATH"))
  expect_error(runProgram(program), expected, fixed = TRUE)
})

# Creates a script that runs the session's Python after `code`, which makes it look like another build.
createPythonStub <- function(code, envir = parent.frame()) {
  imputationMethods()
  program <- file.path(withr::local_tempdir(.local_envir = envir), "python")
  runner <- paste("import runpy, sys, sysconfig", code, "del sys.argv[:2]", sep = "; ")
  runner <- paste0(runner, "; runpy.run_path(sys.argv[0])")
  writeLines(c("#!/bin/sh", paste("exec", shQuote(reticulate::py_exe()), "-c", shQuote(runner), '"$@"')), program)
  Sys.chmod(program)
  program
}

test_that("selectPython skips unusable Pythons, and reports why", {
  skip_on_os("windows")
  unusable <- c(
    createPythonStub("sys.version_info = (3, 13, 0)"),
    createPythonStub("sysconfig.get_config_vars()['Py_GIL_DISABLED'] = 1"),
    createPythonStub("sysconfig.get_config_vars().update(LIBPL=None, LIBDIR=None); sys.base_prefix = '/absent'"),
    createPythonStub("sys.modules['ensurepip'] = None"),
    file.path(tempdir(), "absent")
  )
  usable <- createPythonStub("print('a warning', file=sys.stderr)")
  expect_identical(selectPython(c(unusable, usable)), usable)
  expect_error(selectPython(unusable), "is version.*free-threaded.*no shared.*ensurepip.*cannot be run.*install_python")
})

test_that("findPythons puts the oldest supported version first", {
  skip_on_os("windows")
  root <- normalizePath(withr::local_tempdir())
  versions <- c("3.13.9", "3.14.99", "3.15.1", "3.14.100 free-threading build")
  programs <- file.path(root, seq_along(versions), "bin/python3")
  for (index in seq_along(versions)) {
    dir.create(dirname(programs[index]), recursive = TRUE)
    version <- c(sub(" .*", "", versions[index]), versions[index])
    script <- sprintf('[ "$1" = -EV ] && echo Python %s || echo Python %s', version[1], version[2])
    writeLines(c("#!/bin/sh", script), programs[index])
  }
  Sys.chmod(programs)
  withr::local_options(reticulate.virtualenv.starter = root)
  expect_identical(intersect(findPythons(), programs), programs[2:3])
})

test_that("setupPython keeps the environment when the given Python is unusable", {
  withr::local_envvar(R_USER_DATA_DIR = withr::local_tempdir())
  dir.create(getVenvDirectory(), recursive = TRUE)
  writeLines("built", getStampPath())
  expect_error(setupPython(tempdir(), python = file.path(tempdir(), "absent")), "absent cannot be run")
  expect_true(file.exists(getStampPath()))
})

test_that("values round-trip through Python unchanged", {
  imputationMethods()
  wire <- reticulate::import("annimpute._bridge.wire", convert = FALSE)
  roundTripValue <- function(x) decodeValue(reticulate::py_to_r(wire$encode_value(wire$decode_value(encodeValue(x)))))
  values <- list(
    none = NULL, strings = c("a", NA, "NA", "", "\u03b1"), logicals = c(TRUE, NA), integers = c(1L, NA),
    doubles = c(1.5, NA, -Inf), empty = character(), level = ordered(c("NA", NA), c("b", "NA")),
    mask = matrix(c(TRUE, FALSE), 2, 3), labels = matrix(c("a", NA, "c"), 2, 3), noColumns = matrix(0, 3, 0),
    frame = data.frame(a = NA_character_, b = NA, c = NA_integer_, row.names = "only")
  )
  expect_identical(roundTripValue(values), values)
  expect_identical(roundTripValue(`Encoding<-`("caf\xe9", "UTF-8")), "caf<e9>")
})
