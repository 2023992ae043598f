test_that("a weight of 0 marks a missing value, and the class and the other weights are preserved", {
  x <- simulateMatrix(missingCount = 0)
  weights <- replace(array(2, dim(x)), c(3, 70), 0)
  lists <- list(E = makeEList(x), M = methods::new("MAList", list(M = x, A = x + 1)))
  for (name in names(lists)) {
    input <- lists[[name]]
    input$weights <- weights
    imputed <- imputeValues(input, "mean")
    expect_s4_class(imputed, class(input))
    expect_equal(imputed[[name]], imputeRowMeans(replace(x, c(3, 70), NA)))
    expect_equal(imputed$weights, weights, ignore_attr = TRUE)
    expect_identical(which(imputed[, 1:2]$other$was_missing), c(3L, 70L))
    expect_identical(imputed$A, input$A)
    expect_equal(rankGenes(imputed, rep(1:2, 4))$P.Value, rankGenes(replace(x, c(3, 70), NA), rep(1:2, 4))$P.Value)
  }
})

test_that("the weights control limma's false positive rate for proteins that are missing from whole plexes", {
  set.seed(1)
  # Of 2,000 proteins the first 600 do differ, and the last 600 have only the first of three plexes.
  groups <- rep(1:2, 6)
  x <- matrix(rnorm(2000 * 12, rnorm(2000, 20, 2), 0.3), 2000) + outer(rnorm(2000) * (1:2000 <= 600), groups)
  x[1401:2000, 5:12] <- NA
  rownames(x) <- seq_len(nrow(x))
  getFalsePositiveRate <- function(y) {
    mean(limma::eBayes(limma::lmFit(y, cbind(1, groups)))$p.value[1401:2000, 2] < 0.05)
  }
  imputed <- imputeValues(makeEList(x))
  expect_equal(getFalsePositiveRate(imputed), getFalsePositiveRate(x))
  expect_equal(getFalsePositiveRate(imputeValues(makeExpressionSet(x))), getFalsePositiveRate(x))
  expect_lt(getFalsePositiveRate(imputed), 0.07)
  expect_gt(getFalsePositiveRate(imputed$E), 0.15)
})

test_that("preparation matches limma, and returns an EList", {
  input <- makeEList()
  expect_equal(normalizeValues(input, method = "quantile")$E, limma::normalizeQuantiles(input$E))
  complete <- makeEList(simulateMatrix(missingCount = 0))
  complete$genes$symbol <- rep(letters[1:20], 3)
  aggregated <- aggregateValues(complete, "symbol", robust = FALSE)
  expect_s4_class(aggregated, "EList")
  expect_equal(aggregated$E, limma::avereps(complete$E, complete$genes$symbol), ignore_attr = TRUE)
  expect_identical(aggregated$targets$group, complete$targets$group)
  expect_identical(filterMissing(input, 0)$E, input$E[!rowSums(is.na(input$E)), ])
})
