groups <- factor(rep(c("wt", "ko"), each = 4), c("wt", "ko"))
rankByWilcoxon <- function(...) suppressWarnings(rankGenes(..., method = "wilcoxon"))

test_that("the table agrees with wilcox.test, is sorted, and follows the factor's levels", {
  x <- simulateMatrix()
  table <- rankByWilcoxon(x, groups)
  expectedP <- apply(x, 1, function(gene) stats::wilcox.test(gene ~ groups)$p.value)
  expectedLogFC <- rowMeans(x[, 5:8], na.rm = TRUE) - rowMeans(x[, 1:4], na.rm = TRUE)
  expect_identical(names(table)[1:5], c("logFC", "AveExpr", "z", "P.Value", "adj.P.Val"))
  expect_false(is.unsorted(table$P.Value))
  expect_equal(table[rownames(x), "P.Value"], unname(expectedP))
  expect_equal(table[rownames(x), "adj.P.Val"], unname(stats::p.adjust(expectedP, "BH")))
  expect_equal(table[rownames(x), "logFC"], unname(expectedLogFC))
  expect_equal(table[rownames(x), "AveExpr"], unname(rowMeans(x, na.rm = TRUE)))
  expect_equal(rankByWilcoxon(x, groups, reference = "ko")[rownames(x), "logFC"], -unname(expectedLogFC))
  expect_identical(rankByWilcoxon(x, groups, number = 3), table[1:3, ])
})

test_that("paired samples use the signed-rank test", {
  x <- simulateMatrix(missingCount = 0)
  expectedP <- apply(x, 1, function(gene) stats::wilcox.test(gene[5:8], gene[4:1], paired = TRUE)$p.value)
  expect_equal(rankByWilcoxon(x, groups, paired = c(4:1, 1:4))[rownames(x), "P.Value"], unname(expectedP))
})

test_that("covariates, given as a data frame, are matched by name and adjusted for as lm does", {
  x <- simulateMatrix(missingCount = 0)
  age <- c(30, 41, 52, 38, 61, 44, 57, 35)
  covariates <- data.frame(age, row.names = colnames(x))[8:1, , drop = FALSE]
  table <- rankGenes(x, groups, "moderated_t", covariates = covariates)[rownames(x), ]
  expect_equal(table$logFC, unname(stats::coef(stats::lm(t(x) ~ groups + age))["groupsko", ]))
  expect_true(all(table$CI.L < table$logFC & table$logFC < table$CI.R))
})

test_that("a formula is evaluated on the samples' data", {
  skip_if_not_installed("SummarizedExperiment")
  se <- SummarizedExperiment::SummarizedExperiment(list(logs = simulateMatrix()), colData = data.frame(groups))
  table <- rankGenes(se, ~groups, contrasts = "groups[ko]")
  expect_equal(table[rownames(se), "logFC"], rankGenes(se, "groups")[rownames(se), "logFC"])
})

test_that("duplicate names go in ID, and annotation follows its gene", {
  frame <- data.frame(group = c("flat", "up"), rbind(c(1, 4, 5, 8, 2, 3, 6, 7), 1:8))
  table <- suppressMessages(rankByWilcoxon(frame, groups))
  expect_identical(table$group.1, c("up", "flat"))
  expect_identical(table$group, c("ko", "ko"))
  x <- `rownames<-`(as.matrix(frame[-1]), c("A", "A"))
  expect_identical(rankByWilcoxon(x, groups)[c("ID", "logFC")], data.frame(ID = "A", logFC = c(4, 0)))
})

test_that("several classes each get a ranking", {
  table <- rankGenes(simulateMatrix(sampleCount = 9), rep(c("a", "b", "c"), 3), number = 2)
  expect_identical(table$group, rep(c("a", "b", "c"), each = 2))
  expect_identical(unique(table$reference), "rest")
})

test_that("set.seed determines the genetic algorithm", {
  x <- simulateMatrix(sampleCount = 12) + rep(c(0, 5), each = 360)
  getFitness <- function(seed) withr::with_seed(seed, rankGenes(x, gl(2, 6), "wrst_ga", generations = 5)$fitness)
  expect_identical(getFitness(1), getFitness(1))
  expect_false(identical(getFitness(1), getFitness(2)))
})

test_that("imputed values in a container are reported and not tested", {
  for (x in list(makeExperiment(), makeExpressionSet())) {
    table <- rankGenes(imputeValues(x, "zero"), "group")[rownames(x), ]
    expect_equal(table$P.Value, rankGenes(simulateMatrix(), groups)[rownames(x), "P.Value"])
    expect_equal(table$imputed_group, unname(rowMeans(is.na(simulateMatrix()[, 5:8]))))
  }
})

test_that("rankGenes rejects invalid groups and number", {
  expect_error(rankGenes(simulateMatrix(), groups[-1]), "7 values for 8 samples")
  expect_error(rankGenes(simulateMatrix(), "batch"), "^groups='batch' is not a column of the samples' data")
  expect_error(rankGenes(simulateMatrix(), groups, number = 0), "1 or more")
})

test_that("an option of another method is rejected", {
  expect_error(rankGenes(simulateMatrix(), groups, "moderated_t", generations = 5), "generations")
})

test_that("named groups are matched by name, and a control is the reference", {
  x <- simulateMatrix()
  named <- stats::setNames(rep(c("control", "case"), each = 4), colnames(x))
  expect_identical(rankGenes(x, named[c(8, 1:7)]), rankGenes(x, unname(named)))
  expect_identical(rankGenes(x, factor(named)[8:1])$logFC, rankGenes(x, groups)$logFC)
  expect_error(rankGenes(x, named[-1]), "It lacks 's1'")
})

test_that("the mask follows its assay when assays are dropped or reordered", {
  se <- makeExperiment()
  SummarizedExperiment::assay(se, "raw")[1:9, 1] <- NA
  imputed <- imputeValues(imputeValues(se, "zero", assay = "raw"), "zero")
  selectAssays <- function(x, names) {
    SummarizedExperiment::`assays<-`(x, value = SummarizedExperiment::assays(x)[names])
  }
  companionNames <- setdiff(SummarizedExperiment::assayNames(imputed), c("log", "raw"))
  for (leadingNames in list("raw", c("raw", "log"))) {
    for (assay in leadingNames) {
      table <- rankGenes(selectAssays(imputed, c(leadingNames, companionNames)), "group", assay = assay)
      expect_identical(table$P.Value, rankGenes(se, "group", assay = assay)$P.Value)
    }
  }
})
