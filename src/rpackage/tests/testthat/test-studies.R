test_that("each step of preparation keeps the class, and works on any assay", {
  x <- simulateMatrix()
  expect_equal(log2Values(2^x), x)
  frame <- data.frame(symbol = rownames(x), x)
  expect_identical(suppressMessages(filterMissing(frame, 0)), frame[!rowSums(is.na(x)), ])
  se <- makeExperiment(x)
  expect_equal(SummarizedExperiment::assay(log2Values(se, assay = "raw"), "raw"), x)
  isCompleteInAGroup <- !rowSums(is.na(x[, 1:4])) | !rowSums(is.na(x[, 5:8]))
  expect_identical(rownames(filterMissing(se, 0, "group")), rownames(x)[isCompleteInAGroup])
  SummarizedExperiment::rowData(se)$decoy <- seq_len(60) <= 10
  expect_identical(rownames(dropFlagged(se)), rownames(x)[-(1:10)])
  aggregated <- aggregateValues(se, rep(1:30, 2), assay = "raw")
  expect_equal(log2(SummarizedExperiment::assay(aggregated, "raw")), aggregateValues(x, rep(1:30, 2)))
  combined <- combineStudies(list(a = se[1:40, 1:4], b = se[21:60, 5:8]))
  expect_identical(as.character(combined$batch), rep(c("a", "b"), each = 4))
})

test_that("each preparation step appends one record", {
  getStepNames <- function(x) sub('^[{]"name": "([^"]+)".*', "\\1", getMetadata(x)$preparation$records)
  x <- 2^simulateMatrix()
  for (container in list(makeExperiment(x), makeExpressionSet(x), makeEList(x))) {
    logged <- log2Values(container)
    expect_identical(getStepNames(logged), "log2")
    normalized <- normalizeValues(logged)
    expect_identical(getStepNames(normalized), c("log2", "normalize"))
    expect_identical(getMetadata(normalized)$preparation$records[1], getMetadata(logged)$preparation$records)
    aggregated <- aggregateValues(filterMissing(normalized, 0), rep(1:2, length.out = sum(!rowSums(is.na(x)))))
    expect_identical(getStepNames(aggregated), c("log2", "normalize", "filter_missing", "aggregate"))
  }
})

test_that("an unknown or excluded option is reported under the R function's name", {
  x <- simulateMatrix()
  expect_error(log2Values(x, layer = "raw"), "^log2Values takes no option 'layer'")
  expect_error(rankGenes(x, gl(2, 4), key_added = "ranking"), "^rankGenes takes no option 'key_added'")
  expect_error(fitImputer(x, layer = "raw"), "^fitImputer takes no option 'layer'")
  expect_error(predict(fitImputer(x, method = "svd"), x, k = 3), "^predict takes no option 'k'")
  expect_error(writeReport(x, tempfile(fileext = ".html"), key = "ranking"), "^writeReport takes no option 'key'")
  skipWithoutPackages("SummarizedExperiment")
  expect_error(readExpression("example", k = 3), "^readExpression takes no option 'k'")
})

test_that("a model survives serialization, and imputes absent genes", {
  x <- simulateMatrix(sampleCount = 30, missingCount = 0)
  model <- unserialize(serialize(fitImputer(x[, 1:26]), NULL))
  imputed <- predict(model, x[60:11, 27:30])
  expect_identical(rownames(imputed), rownames(x))
  expect_lt(max(abs(imputed - x[, 27:30])), 0.5)
  saveModel(model, file <- withr::local_tempfile())
  expect_identical(predict(loadImputer(file), x[-(1:10), 27]), imputed[, 1])
  expect_error(loadPanel(file), "holds a saved imputer")
  expect_error(predict(model, 2^x), "another scale")
  se <- predict(model, makeExperiment(x)[-(1:10), 27:30])
  expect_identical(unname(SummarizedExperiment::assay(se, "weights")[, 1]), rep(c(0, 1), c(10, 50)))
})

test_that("a panel finds its markers and classifies new samples", {
  set.seed(1)
  groups <- rep(c("healthy", "sick"), 20)
  x <- matrix(rnorm(2000, 8) + 3 * outer(1:50 %in% c(7, 9), groups == "sick"), 50, dimnames = list(1:50, NULL))
  panel <- selectPanel(x[, 1:36], groups[1:36], 2, repeats = 1)
  expect_setequal(panel$genes, c("7", "9"))
  expect_gt(panel$scores["auc", "estimate"], 0.95)
  expect_identical(as.character(predict(panel$model, x[, 37:40])$predicted), groups[37:40])
})

test_that("analyze and writeReport accept a container", {
  se <- makeExperiment(simulateMatrix(200))
  directory <- withr::local_tempdir()
  expect_message(
    result <- analyze(se, directory, normalize = "none", imputer = "mean", assay = "raw"),
    "transformed to log2"
  )
  expect_setequal(dir(directory), c("report.html", "results.xlsx", "data.h5ad"))
  expect_equal(S4Vectors::metadata(result)$results$p_value, rankGenes(se, "group")$P.Value)
  reportPath <- file.path(directory, "page.html")
  writeReport(imputeValues(normalizeValues(se), "mean"), reportPath, se$group, methods = "zero")
  expect_match(paste(readLines(reportPath, warn = FALSE), collapse = " "), "ko against wt.*S1.*were normalised")
})

test_that("analyze without a folder returns the result and writes no files", {
  se <- makeExperiment(simulateMatrix(200))
  withr::local_dir(withr::local_tempdir())
  result <- suppressMessages(expect_visible(analyze(se, normalize = "none", imputer = "mean")))
  expect_length(dir(all.files = TRUE, no.. = TRUE), 0)
  expect_equal(S4Vectors::metadata(result)$results$p_value, rankGenes(se, "group")$P.Value)
  expect_false(anyNA(SummarizedExperiment::assay(result)))
})

test_that("findPythonSource returns the origin of the R package", {
  github <- list(RemoteType = "github", RemoteHost = "api.github.com", RemoteUsername = "a", RemoteRepo = "b")
  expect_identical(findPythonSource(c(github, RemoteSha = "1")), "git+https://github.com/a/b@1")
  git <- list(RemoteType = "xgit", RemoteUrl = "git@example.org:a/b.git", RemoteSha = "1")
  expect_identical(findPythonSource(git), "git+ssh://git@example.org/a/b.git@1")
  clone <- withr::local_tempdir()
  expect_error(findPythonSource(list(), clone), "setupPython")
  dir.create(file.path(clone, "src/annimpute"), recursive = TRUE)
  file.create(file.path(clone, "src/annimpute/__init__.py"))
  expect_identical(findPythonSource(list(RemoteType = "local", RemoteUrl = clone), NULL), clone)
})
