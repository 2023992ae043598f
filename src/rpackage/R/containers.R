# Splits R's containers into components, and builds them from components. Genes are in rows.
#
# The components are `assays` (named matrices), `mainAssay` (the name of the assay that is AnnData's X), `geneNames`,
# `sampleNames`, `geneData` and `sampleData` (data frames without row names), and `metadata` (a list).

# The field in which each of limma's classes stores its values.
limmaValueFields <- c(EList = "E", MAList = "M")

getContainerKind <- function(x) {
  for (kind in c("SummarizedExperiment", "ExpressionSet", names(limmaValueFields))) {
    if (isS4(x) && methods::is(x, kind)) {
      return(kind)
    }
  }
  if (is.data.frame(x)) {
    return("data.frame")
  }
  if (is.matrix(x)) {
    return("matrix")
  }
  stop(
    "Expected a matrix, data frame, ExpressionSet, SummarizedExperiment, EList or MAList with genes in rows, not ",
    class(x)[1], ".",
    call. = FALSE
  )
}

# In a data frame, the non-numeric columns are annotation.
isSampleColumn <- function(frame) vapply(frame, function(column) is.numeric(column) && is.null(dim(column)), NA)

getAssays <- function(x) {
  assays <- switch(getContainerKind(x),
    SummarizedExperiment = as.list(SummarizedExperiment::assays(x, withDimnames = FALSE)),
    ExpressionSet = mget(union("exprs", Biobase::assayDataElementNames(x)), as.environment(Biobase::assayData(x))),
    data.frame = list(X = as.matrix(list2DF(lapply(as.list(x)[isSampleColumn(x)], convertInteger64), nrow(x)))),
    matrix = list(X = x),
    getLimmaAssays(x)
  )
  if (!length(assays)) stop("This SummarizedExperiment has no assay.", call. = FALSE)
  stats::setNames(assays, completeNames(names(assays), length(assays)))
}

# A value of weight 0 is missing, unless `was_missing` marks it as imputed.
getLimmaAssays <- function(x) {
  name <- limmaValueFields[[getContainerKind(x)]]
  values <- as.matrix(x[[name]])
  isImputed <- x$other$was_missing %||% FALSE
  values[which(expandWeights(x$weights, dim(values)) == 0 & !isImputed)] <- NA
  c(stats::setNames(list(values), name), x$other)
}

expandWeights <- function(weights, shape) {
  if (is.null(weights)) weights <- 1
  if (identical(dim(weights), shape)) as.matrix(weights) else array(limma::asMatrixWeights(weights, shape), shape)
}

# limma ignores a value of weight 0. With any higher weight, imputed values would shrink its variance estimates.
zeroImputedWeights <- function(weights, mask) `dimnames<-`(expandWeights(weights, dim(mask)) * !mask, dimnames(mask))

getGeneData <- function(x) {
  dropRowNames(switch(getContainerKind(x),
    SummarizedExperiment = SummarizedExperiment::rowData(x, use.names = FALSE),
    ExpressionSet = Biobase::fData(x),
    data.frame = as.data.frame(x)[!isSampleColumn(x)],
    matrix = list2DF(nrow = nrow(x)),
    if (is.null(x$genes)) list2DF(nrow = nrow(x)) else as.data.frame(x$genes)
  ))
}

getSampleData <- function(x) {
  dropRowNames(switch(getContainerKind(x),
    SummarizedExperiment = SummarizedExperiment::colData(x),
    ExpressionSet = Biobase::pData(x),
    data.frame = list2DF(nrow = sum(isSampleColumn(x))),
    matrix = list2DF(nrow = ncol(x)),
    if (is.null(x$targets)) list2DF(nrow = ncol(x)) else as.data.frame(x$targets)
  ))
}

dropRowNames <- function(table) {
  rownames(table) <- NULL
  if (isS4(table)) S4Vectors::as.data.frame(table, optional = TRUE) else table
}

getMetadata <- function(x) {
  switch(getContainerKind(x),
    SummarizedExperiment = S4Vectors::metadata(x),
    ExpressionSet = Biobase::notes(x),
    EList = ,
    MAList = as.list(x$annimpute),
    list()
  )
}

# Without names, genes and samples are named by their indices.
extractComponents <- function(x, assays = getAssays(x), mainAssay = names(assays)[1]) {
  sampleNames <- if (is.data.frame(x)) names(x)[isSampleColumn(x)] else colnames(x)
  sampleData <- getSampleData(x)
  list(
    assays = lapply(assays, function(assay) as.matrix(convertInteger64(assay))),
    mainAssay = mainAssay,
    geneNames = as.character(rownames(x) %||% seq_len(nrow(x))),
    sampleNames = as.character(sampleNames %||% seq_len(nrow(sampleData))),
    sampleData = sampleData
  )
}

# ai.r.from_r calls this.
extractAllComponents <- function(x) {
  isEncodable <- function(item) {
    if (is.list(item)) all(vapply(unclass(item), isEncodable, NA)) else is.atomic(item) || is.null(item)
  }
  metadata <- getMetadata(x)
  keep <- vapply(metadata, isEncodable, NA)
  if (!all(keep)) {
    droppedNames <- completeNames(names(metadata), length(metadata))[!keep]
    warning("Dropped metadata that is not numbers or text: ", toString(droppedNames), ".", call. = FALSE)
  }
  c(extractComponents(x), list(geneData = getGeneData(x), metadata = metadata[keep]))
}

buildContainer <- function(components, kind) {
  assays <- lapply(components$assays, `dimnames<-`, list(components$geneNames, components$sampleNames))
  if (kind == "matrix") {
    return(assays[[1]])
  }
  if (kind == "data.frame") {
    return(as.data.frame(assays[[1]], optional = TRUE))
  }
  if (kind %in% names(limmaValueFields)) {
    buildTable <- function(frame, names) if (length(frame)) `rownames<-`(frame, make.unique(names))
    fields <- list(
      genes = buildTable(components$geneData, components$geneNames),
      targets = buildTable(components$sampleData, components$sampleNames)
    )
    x <- methods::new(kind, c(stats::setNames(assays[1], limmaValueFields[[kind]]), Filter(length, fields)))
    return(updateAssays(x, assays[-1], components$metadata))
  }
  if (kind == "SummarizedExperiment") {
    requirePackage("SummarizedExperiment")
    buildTable <- function(frame, names) S4Vectors::DataFrame(frame, row.names = names, check.names = FALSE)
    return(SummarizedExperiment::SummarizedExperiment(
      assays,
      rowData = buildTable(components$geneData, components$geneNames),
      colData = buildTable(components$sampleData, components$sampleNames),
      metadata = components$metadata
    ))
  }
  requirePackage("Biobase")
  names(assays)[1] <- "exprs"
  buildTable <- function(frame, names) Biobase::AnnotatedDataFrame(`rownames<-`(frame, names))
  Biobase::ExpressionSet(
    do.call(Biobase::assayDataNew, assays),
    featureData = buildTable(components$geneData, components$geneNames),
    phenoData = buildTable(components$sampleData, components$sampleNames),
    experimentData = Biobase::MIAME(other = components$metadata)
  )
}

# ai.r.to_r calls this.
buildContainerHandle <- function(components, kind) createHandle(buildContainer(components, kind))

# Returns `x` with `assays` replaced or added, `records` stored in its metadata, and the weights updated.
updateAssays <- function(x, assays, records) {
  kind <- getContainerKind(x)
  if (kind == "matrix") {
    return(`attributes<-`(assays[[1]], attributes(convertInteger64(x))))
  }
  if (kind == "data.frame") {
    columns <- which(isSampleColumn(x))
    for (j in seq_along(columns)) x[[columns[j]]] <- assays[[1]][, j]
    return(x)
  }
  allAssays <- mergeAssays(getAssays(x), assays)
  for (maskName in grep("was_missing$", names(Filter(length, assays)), value = TRUE)) {
    weightsName <- sub("was_missing$", "weights", maskName)
    if (kind %in% names(limmaValueFields) && weightsName == "weights") {
      x$weights <- zeroImputedWeights(x$weights, allAssays[[maskName]])
    } else {
      allAssays[[weightsName]] <- zeroImputedWeights(allAssays[[weightsName]], allAssays[[maskName]])
    }
  }
  replaceAssays(x, allAssays, records)
}

# A NULL in `assays` removes the assay of that name.
mergeAssays <- function(allAssays, assays) {
  for (name in names(assays)) {
    template <- allAssays[[if (name %in% names(allAssays)) name else 1]]
    allAssays[[name]] <- if (!is.null(assays[[name]])) `dimnames<-`(assays[[name]], dimnames(template))
  }
  allAssays
}

replaceAssays <- function(x, allAssays, records) {
  kind <- getContainerKind(x)
  if (kind == "SummarizedExperiment") {
    SummarizedExperiment::assays(x, withDimnames = FALSE) <- allAssays
    S4Vectors::metadata(x)[names(records)] <- records
  } else if (kind == "ExpressionSet") {
    # The assay environment is replaced, because the caller's object may share the old one.
    Biobase::assayData(x) <- do.call(Biobase::assayDataNew, c(allAssays, storage.mode = Biobase::storageMode(x)))
    x@experimentData@other[names(records)] <- records
  } else {
    x[[limmaValueFields[[kind]]]] <- allAssays[[1]]
    x$other <- if (length(allAssays) > 1) allAssays[-1]
    x$annimpute <- replace(getMetadata(x), names(records), records)
  }
  x
}

# Builds a new object of the class of `x` from `components`, which may have other genes and samples.
rebuildContainer <- function(x, components) {
  container <- buildContainer(components, getContainerKind(x))
  if (isS4(x)) updateAssays(container, components$assays[-1], list()) else container
}

subsetContainer <- function(x, geneIndices, sampleIndices) {
  if (is.data.frame(x)) {
    keepColumn <- replace(!isSampleColumn(x), which(isSampleColumn(x))[sampleIndices], TRUE)
    return(x[geneIndices, keepColumn, drop = FALSE])
  }
  if (is.matrix(x)) x[geneIndices, sampleIndices, drop = FALSE] else x[geneIndices, sampleIndices]
}
