# Stores the results of pcaMethods on small simulated matrices, so that the tests need no R.
# Run `Rscript make.R` in this directory.
suppressMessages(library(pcaMethods))
set.seed(1)

# Genes in rows. The first third of them stay complete, as donors for llsImpute.
simulate_matrix <- function(n_genes, n_samples, mean_level, missing_rate) {
  signal <- matrix(rnorm(n_genes * 3), n_genes) %*% matrix(rnorm(3 * n_samples), 3)
  x <- round(signal + rnorm(length(signal), sd = 0.4) + mean_level * rnorm(n_genes, 1, 0.1), 3)
  x[runif(length(x)) < missing_rate & row(x) > n_genes / 3] <- NA
  x
}

inputs <- list(ratios = simulate_matrix(90, 10, 0, 0.1), intensities = simulate_matrix(120, 7, 20, 0.2))
methods <- list(
  bpca_full = function(x) completeObs(pca(x, "bpca", nPcs = ncol(x) - 1)),
  bpca_2 = function(x) completeObs(pca(x, "bpca", nPcs = 2)),
  lls_2 = function(x) t(completeObs(llsImpute(t(x), k = 2))),
  lls_6 = function(x) t(completeObs(llsImpute(t(x), k = 6))),
  lls_25 = function(x) t(completeObs(llsImpute(t(x), k = 25))),
  svd_2 = function(x) t(completeObs(pca(t(x), "svdImpute", nPcs = 2))),
  svd_3 = function(x) t(completeObs(pca(t(x), "svdImpute", nPcs = 3)))
)

save_table <- function(table, file) {
  writeLines(paste("# Made by make.R with pcaMethods", packageVersion("pcaMethods"), "on R", getRversion()), file)
  suppressWarnings(write.table(table, file, sep = "\t", quote = FALSE, row.names = FALSE, append = TRUE))
}

for (name in names(inputs)) {
  x <- inputs[[name]]
  save_table(x, paste0(name, ".tsv"))
  # There is one row for each missing value, ordered by sample.
  save_table(signif(sapply(methods, function(method) method(x)[is.na(x)]), 10), paste0(name, "_imputed.tsv"))
}
