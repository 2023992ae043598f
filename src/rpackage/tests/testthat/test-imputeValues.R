test_that("a non-square matrix keeps its orientation", {
  x <- simulateMatrix()
  imputed <- imputeValues(x, "mean")
  expect_equal(imputed, imputeRowMeans(x))
  expect_identical(imputed[!is.na(x)], x[!is.na(x)])
  expect_equal(imputeValues(unname(x), "mean"), unname(imputed))
})

test_that("every method matches Python at the same seed", {
  x <- simulateMatrix()
  inputPath <- withr::local_tempfile()
  writeBin(as.vector(replace(x, is.na(x), NaN)), inputPath)
  methods <- imputationMethods()$method
  python <- reticulate::py_run_string(local = TRUE, "
def impute_file(method, path):
    import annimpute as ai, numpy as np, warnings
    with warnings.catch_warnings(action='ignore'):
        return ai.impute.METHODS[method](np.fromfile(path).reshape(8, 60), rng=7).ravel().tolist()
")
  expect_true(all(c("auto", "knn", "svr", "bpca", "downshift") %in% methods))
  for (method in methods) {
    imputed <- suppressWarnings(imputeValues(x, method, rng = 7))
    expect_identical(as.vector(imputed), python$impute_file(method, inputPath), label = method)
  }
})

test_that("set.seed determines the result, and the generator is not reseeded", {
  x <- simulateMatrix()
  imputeWithSeed <- function(seed) {
    withr::with_seed(seed, list(imputed = imputeValues(x, "downshift"), nextDraw = runif(1)))
  }
  expect_identical(imputeWithSeed(1), imputeWithSeed(1))
  expect_false(identical(imputeWithSeed(1)$imputed, imputeWithSeed(2)$imputed))
  expect_false(imputeWithSeed(1)$nextDraw == imputeWithSeed(2)$nextDraw)
})

test_that("options can be doubles, factors or NULL", {
  x <- cbind(c(1, 1.1, 1.3, 2, 9), c(NA, 10, 20, 60, 90))
  expect_equal(imputeValues(x, "knn", k = 1, weights = "uniform")[1, 2], 10)
  expect_equal(imputeValues(x, "knn", k = 3, weights = "uniform")[1, 2], 30)
  y <- rbind(c(1, 3, NA, 10, 20, NA), 1:6)
  expect_equal(imputeValues(y, "mean", groupby = gl(2, 3))[1, c(3, 6)], c(2, 15))
  expect_equal(imputeValues(y, "mean", groupby = NULL)[1, 3], 8.5)
})

test_that("genes are selected by name, index or mask", {
  x <- matrix(c(NA, 2, NA, 1, 2, 3), 3, dimnames = list(c("3", "b", "c"), NULL))
  for (genes in list("c", 3, c(FALSE, FALSE, TRUE), -(1:2))) {
    expect_equal(imputeValues(x, "mean", genes = genes)[, 1], c("3" = NA, b = 2, c = 3))
  }
})

test_that("integer NA and NaN are missing values", {
  expect_identical(imputeValues(matrix(c(1L, 5L, NA, 6L, 3L, 7L), 2), "mean")[1, ], c(1, 2, 3))
  expect_identical(imputeValues(matrix(c(1, 5, NaN, 6, 3, 7), 2), "mean")[1, ], c(1, 2, 3))
})

test_that("duplicate, missing and non-ASCII names are preserved without a warning", {
  x <- simulateMatrix(4, 3, 1)
  dimnames(x) <- list(c("A", "A", NA, "\u03b1-actin"), c("s", "s", ""))
  expect_equal(expect_silent(imputeValues(x, "mean")), imputeRowMeans(x))
})

test_that("a data frame keeps its class and its annotation", {
  frame <- data.frame(id = factor(c("a", "b")), one = c(1L, 5L), two = c(NA, 6), note = c(NA, "x"), three = c(3, 7))
  class(frame) <- c("customFrame", "data.frame")
  expected <- frame
  expected$one <- c(1, 5)
  expected$two <- c(2, 6)
  expect_message(imputed <- imputeValues(frame, "mean"), "annotation, not samples: id, note")
  expect_identical(imputed, expected)
})

test_that("an empty gene stays NA, with a warning in R syntax", {
  x <- simulateMatrix()
  x[1, ] <- NA
  expect_warning(imputed <- imputeValues(x, "mean"), "1 gene: left missing. Drop them with x[rowSums", fixed = TRUE)
  expect_true(identical(unname(imputed[1, ]), rep(NA_real_, 8)))
})

test_that("invalid input raises a simple error that states the remedy", {
  x <- simulateMatrix()
  expect_error(imputeValues(x, "nope"), "^There is no method 'nope'. Choose from auto", class = "simpleError")
  expect_error(imputeValues(x, "knn", k = 2.5), "k=2.5 is not valid")
  expect_error(imputeValues(x, "knn", K = 3), "no option 'K'. It takes 'k'")
  expect_error(imputeValues(x, "knn", 3), "by its name")
  expect_error(imputeValues(replace(x, 2, -Inf)), "gene 'g2'.*x\\[is.infinite\\(x\\)\\] <- NA")
  expect_error(imputeValues(matrix("1")), "character values")
  expect_error(imputeValues(1:3), "Expected a matrix")
  expect_error(imputeValues(data.frame(a = "1")), "no numeric column")
  expect_error(imputeValues(x[0, ]), "no measured value")
  expect_error(imputeValues(x, draws = 2), "need a SummarizedExperiment")
  expect_error(imputeValues(x, genes = 61), "from the 60 rows")
  expect_error(imputeValues(x, assay = 2), "index of one of: X")
})

test_that("the options of a method are listed in R syntax", {
  options <- imputationOptions("knn")
  expect_identical(options$default[match(c("weights", "genes"), options$option)], c("'distance'", "NULL"))
  expect_false(any(c("copy", "layer") %in% options$option))
})

test_that("integer64 columns are converted to doubles", {
  bits <- as.raw(c(0, 242, 5, 42, 1, 0, 0, 0, rep(0, 7), 128, 253, rep(255, 7)))
  frame <- data.frame(a = c(4e9, 7, 1), b = 0)
  frame$b <- structure(readBin(bits, "double", 3, endian = "little"), class = "integer64")
  expect_identical(imputeValues(frame, "mean")$b, c(5e9, 7, -3))
})
