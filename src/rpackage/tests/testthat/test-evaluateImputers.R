test_that("names, options and R functions are scored on the same masked values", {
  x <- simulateMatrix()
  methods <- list("mean", custom = imputeRowMeans, list("knn", k = 3), largeK = list("knn", k = 30))
  runs <- evaluateImputers(x, methods, rates = c(0.05, 0.1), repeats = 2, rng = 1)
  nrmse <- split(runs$nrmse, runs$method)
  expect_identical(runs$repetition, rep(1:2, 8))
  expect_identical(unique(runs$error), "")
  expect_equal(nrmse$custom, nrmse$mean)
  expect_true(all(nrmse[["knn(k=3)"]] != nrmse$largeK))
})

test_that("an R function's error is stored in its row, and its warning is raised", {
  raiseError <- function(x, reason) {
    warning("about to fail")
    stop(reason)
  }
  methods <- list(list(raiseError, reason = "expected failure"))
  expect_warning(runs <- evaluateImputers(simulateMatrix(), methods, repeats = 1), "about to")
  expect_match(runs$error, "expected failure")
  expect_identical(runs$nrmse, NA_real_)
})

test_that("R's imputers are included by default if they are installed", {
  runs <- withr::with_seed(1, evaluateImputers(simulateMatrix(), repeats = 1))
  expect_true("auto" %in% runs$method)
  expect_identical("impute.knn" %in% runs$method, requireNamespace("impute", quietly = TRUE))
  expect_identical("pcaMethods.bpca" %in% runs$method, requireNamespace("pcaMethods", quietly = TRUE))
  expect_identical(unique(runs$error), "")
})

test_that("R's imputers match direct calls, and preserve the random state", {
  skipWithoutPackages("impute", "pcaMethods")
  imputeBpca <- function(x) pcaMethods::completeObs(pcaMethods::pca(x, "bpca", nPcs = ncol(x) - 1))
  runs <- evaluateImputers(simulateMatrix(), list("pcaMethods.bpca", imputeBpca), repeats = 1)
  expect_equal(runs$nrmse[1], runs$nrmse[2])
  x <- simulateMatrix()
  set.seed(2)
  state <- .Random.seed
  expect_silent(evaluateImputers(x, "impute.knn", rng = 1))
  expect_identical(.Random.seed, state)
})

test_that("evaluateImputers rejects invalid methods", {
  expect_error(evaluateImputers(simulateMatrix(), c("mean", "mean")), "Several methods are called 'mean'")
  expect_error(evaluateImputers(simulateMatrix(), list(3)), "must be a name")
  expect_error(evaluateImputers(simulateMatrix(), "nope"), "no method 'nope'")
})
