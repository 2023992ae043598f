#' Find the genes that differ between groups of samples
#'
#' Imputed values are not tested, so imputation cannot create a discovery. An `ExpressionSet` or
#' `SummarizedExperiment` records which values [imputeValues()] imputed. A matrix or data frame does not, so
#' pass it with its missing values.
#'
#' @inheritParams imputeValues
#' @param groups The name of a column of the samples' data, or a class for each sample, which is matched by
#'   name if it has names. Of two classes, the second level is compared with the first; but where the levels are
#'   merely sorted, one with a name such as control is the reference. Of more, each is compared with the rest.
#'   Numbers of over two distinct values are a trend. A formula over the samples' data, such as
#'   `~ genotype * treatment`, tests each coefficient, or the option `contrasts`.
#' @param method `"moderated_t"` is limma's model. `"auto"` also uses a missing value as evidence where it implies a
#'   low value. `"wilcoxon"` is the rank-sum test, and `"wrst_ga"` reorders its best genes with a genetic algorithm,
#'   which adds no evidence.
#' @param ... Further options, by name, such as `reference` (the class to compare with), `alternative`, `batch`,
#'   `min_fold_change`, and `rng` (a seed; without it [set.seed()] determines the result).
#' @param paired For pairs or repeated measures: the name of a column of the samples' data, or a value for each
#'   sample, that identifies its subject.
#' @param covariates What to adjust for: names of columns of the samples' data, or a data frame with a row for
#'   each sample.
#' @param number The maximum number of genes to return for each class.
#'
#' @return A data frame in the manner of limma's `topTable()`, with the best gene first. The genes' names are
#'   its row names or, where they repeat, its column `ID`. After the genes' annotation come `logFC`, `AveExpr`,
#'   `z`, `P.Value`, `adj.P.Val` (Benjamini-Hochberg), `effect` (the rank-biserial correlation), `rank`, the
#'   classes `group` and `reference`, the numbers of values tested `n_group` and `n_reference`, and the fractions
#'   of imputed values `imputed_group` and `imputed_reference`. The linear models add the 95 percent interval `CI.L` and
#'   `CI.R`, `absent_from`, and with several comparisons the overall test `f`, `f_p_value` and `f_p_adjusted`.
#'   For `"moderated_t"`, `z` holds the moderated t.
#'
#' @examples
#' set.seed(1)
#' x <- matrix(rnorm(1200, mean = 8), 100, dimnames = list(paste0("gene", 1:100), NULL))
#' groups <- rep(c("control", "treated"), each = 6)
#' x["gene7", groups == "treated"] <- c(13, 12, NA, 14, 12.5, 13.5)
#' rankGenes(x, groups, number = 3)
#' @export
rankGenes <- function(x, groups, method = "auto", ..., paired = NULL, covariates = NULL, number = Inf, assay = 1L) {
  if (!is.numeric(number) || !isTRUE(number >= 1)) stop("`number` must be 1 or more.", call. = FALSE)
  input <- prepareInput(x, assay)
  options <- prepareOptions(list(method = method, paired = paired, ...))
  if (is.data.frame(covariates) && .row_names_info(covariates) > 0) {
    covariates <- lapply(covariates, stats::setNames, rownames(covariates))
  }
  options$covariates <- if (is.list(covariates)) lapply(covariates, encodeNamedVector) else unname(covariates)
  if (inherits(groups, "formula")) groups <- deparse1(groups)
  table <- runOperation("rankGenes", options, input, encodeNamedVector(groups))
  table <- table[table$rank <= number, ]
  rowIndices <- table$gene
  table$gene <- NULL

  annotation <- getGeneData(x)[rowIndices, , drop = FALSE]
  ids <- input$geneNames[rowIndices]
  needsIdColumn <- anyDuplicated(input$geneNames) || anyDuplicated(ids) || anyNA(ids)
  if (needsIdColumn) annotation <- cbind(ID = ids, annotation)
  # If column names collide, the annotation columns are renamed.
  names(annotation) <- utils::tail(make.unique(c(names(table), names(annotation))), ncol(annotation))
  table <- cbind(annotation, table)
  rownames(table) <- if (!needsIdColumn) ids
  table
}
