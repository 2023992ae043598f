# This is set before Python starts, so that no test can reach the network.
Sys.setenv(ANNIMPUTE_OFFLINE = "1")

simulateMatrix <- function(geneCount = 60, sampleCount = 8, missingCount = 20) {
  withr::local_preserve_seed()
  set.seed(1)
  signal <- outer(rnorm(geneCount), rnorm(sampleCount)) + rnorm(geneCount, mean = 8)
  x <- signal + rnorm(geneCount * sampleCount, sd = 0.1)
  dimnames(x) <- list(gene = paste0("g", seq_len(geneCount)), sample = paste0("s", seq_len(sampleCount)))
  replace(x, sample(length(x), missingCount), NA)
}

imputeRowMeans <- function(x) replace(x, is.na(x), rowMeans(x, na.rm = TRUE)[row(x)[is.na(x)]])

# With ANNIMPUTE_REQUIRE_R=1, a missing package fails the test.
skipWithoutPackages <- function(...) {
  for (package in c(...)) {
    if (Sys.getenv("ANNIMPUTE_REQUIRE_R") == "1") loadNamespace(package) else testthat::skip_if_not_installed(package)
  }
}

makeExperiment <- function(x = simulateMatrix()) {
  skipWithoutPackages("SummarizedExperiment")
  SummarizedExperiment::SummarizedExperiment(
    list(log = x, raw = 2^x),
    rowData = data.frame(symbol = paste0("S", seq_len(nrow(x)))),
    colData = data.frame(group = factor(rep(c("wt", "ko"), each = ncol(x) / 2), c("wt", "ko"))),
    metadata = list(study = "simulated", fit = mean)
  )
}

makeExpressionSet <- function(x = simulateMatrix()) {
  skipWithoutPackages("Biobase")
  eset <- Biobase::ExpressionSet(x, annotation = "chip")
  eset$group <- factor(rep(c("wt", "ko"), each = ncol(x) / 2), c("wt", "ko"))
  eset
}

makeEList <- function(x = simulateMatrix()) {
  skipWithoutPackages("limma")
  groups <- rep(c("wt", "ko"), each = ncol(x) / 2)
  methods::new("EList", list(E = x, genes = data.frame(symbol = rownames(x)), targets = data.frame(group = groups)))
}
