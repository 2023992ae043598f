test_that("a SummarizedExperiment keeps its contents, and gains the mask, the SDs and a record", {
  se <- makeExperiment()
  imputed <- imputeValues(se, rng = 3, draws = 2)
  assay <- SummarizedExperiment::assay
  expect_true(methods::validObject(imputed))
  expect_setequal(
    SummarizedExperiment::assayNames(imputed),
    c("log", "raw", "was_missing", "weights", "imputed_sd", "imputed_draw_1", "imputed_draw_2")
  )
  expect_identical(assay(imputed), imputeValues(assay(se), rng = 3))
  expect_identical(assay(imputed, "raw"), assay(se, "raw"))
  expect_identical(assay(imputed, "was_missing"), is.na(assay(se)))
  expect_identical(assay(imputed, "imputed_sd") > 0, is.na(assay(se)))
  expect_identical(SummarizedExperiment::colData(imputed), SummarizedExperiment::colData(se))
  expect_identical(SummarizedExperiment::rowData(imputed), SummarizedExperiment::rowData(se))
  metadata <- S4Vectors::metadata(imputed)
  expect_identical(metadata[1:2], S4Vectors::metadata(se))
  expect_identical(metadata$impute$X[c("method", "seed", "n_filled")], list(method = "auto", seed = 3L, n_filled = 20L))
})

test_that("a second call keeps the mask and the record", {
  imputed <- imputeValues(makeExperiment(), "mean")
  expect_warning(repeated <- imputeValues(imputed, "zero"), "already imputed.*start from the original object")
  expect_identical(SummarizedExperiment::assays(repeated), SummarizedExperiment::assays(imputed))
  expect_identical(S4Vectors::metadata(repeated), S4Vectors::metadata(imputed))
})

test_that("another assay can be the source or the destination", {
  se <- makeExperiment()
  assay <- SummarizedExperiment::assay
  raw <- imputeValues(se, "mean", assay = "raw")
  expect_equal(assay(raw, "raw"), imputeRowMeans(assay(se, "raw")))
  expect_identical(assay(raw, "raw_was_missing"), is.na(assay(raw, "log")))
  added <- imputeValues(se, "mean", key_added = "imputed")
  expect_equal(assay(added, "imputed"), imputeRowMeans(assay(added, "log")))
  expect_error(imputeValues(se, "mean", key_added = "raw"), 'assay "raw" holds other data')
  expect_error(imputeValues(se, "mean", key_added = "log"), "new assay")
})

test_that("options can name a column of the samples' data that also has list and nested columns", {
  se <- makeExperiment(rbind(c(1, 3, NA, 10, 20, NA), 1:6))
  se$visits <- S4Vectors::I(as.list(1:6))
  se$date <- as.Date("2020-01-01") + 1:6
  se$nested <- S4Vectors::DataFrame(a = 1:6, b = letters[1:6])
  imputed <- imputeValues(se, "mean", groupby = "group")
  expect_equal(SummarizedExperiment::assay(imputed)[1, c(3, 6)], c(2, 15))
  expect_error(imputeValues(se, "mean", groupby = "batch"), "not a column of the samples' data")
})

test_that("ranges, unnamed assays and duplicate names are preserved", {
  skipWithoutPackages("SummarizedExperiment")
  x <- matrix(c(1L, 5L, NA, 6L, 3L, 7L), 2, dimnames = list(c("A", "A"), NULL))
  ranges <- methods::as(c(A = "chr1:1-9", A = "chr2:5-7"), "GRanges")
  imputed <- imputeValues(SummarizedExperiment::SummarizedExperiment(x, rowRanges = ranges), "mean")
  expect_identical(SummarizedExperiment::rowRanges(imputed), ranges)
  expect_equal(SummarizedExperiment::assay(imputed), imputeRowMeans(x))
})

test_that("an ExpressionSet is imputed without modifying the input", {
  for (mode in c("lockedEnvironment", "environment", "list")) {
    eset <- makeExpressionSet()
    Biobase::storageMode(eset) <- mode
    x <- Biobase::exprs(eset)
    imputed <- imputeValues(eset, "mean")
    expect_true(methods::validObject(imputed))
    expect_equal(Biobase::exprs(imputed), imputeRowMeans(x))
    expect_identical(Biobase::assayDataElement(imputed, "was_missing"), is.na(x))
    expect_identical(Biobase::pData(imputed), Biobase::pData(eset))
    expect_identical(Biobase::annotation(imputed), "chip")
    expect_identical(Biobase::notes(imputed)$impute$X$method, "mean")
    expect_identical(Biobase::exprs(eset), x)
  }
  expect_output(methods::show(imputed), "was_missing")
  expect_output(methods::show(Biobase::experimentData(imputed)), "impute")
})

test_that("readExpression reads a data set by its name", {
  skipWithoutPackages("SummarizedExperiment")
  se <- readExpression("example")
  expect_identical(dim(se), c(1000L, 24L))
  expect_identical(levels(se$group), c("control", "case"))
  expect_type(SummarizedExperiment::rowData(se)$differential, "logical")
  expect_identical(sum(is.na(SummarizedExperiment::assay(se, "exprs"))), 1440L)
})

test_that("readExpression reads a file, with options", {
  skipWithoutPackages("SummarizedExperiment")
  path <- withr::local_tempfile(fileext = ".csv")
  writeLines(c("gene,s 1,s-2,3", "TP53,1.5,-999,3.5", "MYC,4.5,5.5,6.5"), path)
  expected <- matrix(c(1.5, 4.5, NA, 5.5, 3.5, 6.5), 2, dimnames = list(c("TP53", "MYC"), c("s 1", "s-2", "3")))
  expect_identical(SummarizedExperiment::assay(readExpression(path, na_values = "-999")), expected)
  expect_error(readExpression(file.path(tempdir(), "absent.csv")), "absent.csv")
})

test_that("readExpression finds a GEO accession through environment variables set after Python started", {
  skipWithoutPackages("SummarizedExperiment")
  imputationMethods()
  directory <- withr::local_tempdir()
  withr::local_envvar(ANNIMPUTE_DATA = directory, ANNIMPUTE_CACHE = directory)
  soft <- gzfile(file.path(directory, "GDS1.soft.gz"), "w")
  writeLines(con = soft, c(
    "^DATASET = GDS1", "!dataset_title = Made up", "!dataset_table_begin", "ID_REF\tIDENTIFIER\tGSM1\tGSM2",
    "p1\tTP53\t1.5\tnull", "p2\tMYC\t3.5\t4.5", "!dataset_table_end"
  ))
  close(soft)
  se <- readExpression("GDS1")
  expected <- matrix(c(1.5, 3.5, NA, 4.5), 2, dimnames = list(c("p1", "p2"), c("GSM1", "GSM2")))
  expect_identical(SummarizedExperiment::assay(se), expected)
  expect_identical(S4Vectors::metadata(se)$geo$title, "Made up")
})
