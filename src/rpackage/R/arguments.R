# Validates the arguments of the exported functions, and converts them for Python.

# Validates the names of `options`. With `drawSeed`, a missing `rng` is drawn from R's generator.
prepareOptions <- function(options, drawSeed = TRUE) {
  optionNames <- c(names(options), character(length(options) - length(names(options))))
  if (!all(nzchar(optionNames)) || anyDuplicated(optionNames)) {
    stop("Give each option once, and by its name, as in k = 10.", call. = FALSE)
  }
  if (drawSeed && is.null(options[["rng"]])) options[["rng"]] <- sample.int(.Machine$integer.max, 1)
  lapply(options, encodeNamedVector)
}

# Converts a named vector to a table, so that Python can match it to the samples by name.
encodeNamedVector <- function(x) {
  if (is.atomic(x) && length(x) > 1 && !is.null(names(x))) list2DF(list(name = names(x), value = unname(x))) else x
}

# Returns the components that Python needs for `assay`. Of the other assays, only `extraAssay` and the masks, standard
# deviations and draws are sent.
prepareInput <- function(x, assay, extraAssay = NULL, withGeneData = FALSE) {
  assays <- getAssays(x)
  name <- if (length(assay) == 1) stats::setNames(nm = names(assays))[assay]
  if (is.null(name) || length(name) != 1 || is.na(name)) {
    stop("`assay` must be the name or index of one of: ", toString(names(assays)), ".", call. = FALSE)
  }
  if (is.data.frame(x)) {
    if (!any(isSampleColumn(x))) stop("This data frame has no numeric column.", call. = FALSE)
    annotationNames <- names(x)[!isSampleColumn(x)]
    if (length(annotationNames)) message("Columns used as annotation, not samples: ", toString(annotationNames), ".")
  }
  mainAssay <- names(assays)[1]
  isCompanion <- grepl("was_missing$|imputed_(sd|draw_[0-9]+)$", names(assays))
  isNeeded <- names(assays) %in% c(name, extraAssay) | isCompanion
  components <- extractComponents(x, assays[isNeeded], mainAssay)
  if (!is.numeric(components$assays[[name]])) {
    stop(
      "The matrix holds ", typeof(components$assays[[name]]), " values, not numbers. ",
      "Move annotation into the row names, and convert the rest with as.numeric().",
      call. = FALSE
    )
  }
  components$assays[names(assays)[!isNeeded]] <- list(NULL)
  metadata <- getMetadata(x)
  recordKeys <- intersect(c("impute", "value_scale", "preparation", "read_as"), names(metadata))
  if (withGeneData) components$geneData <- getGeneData(x)
  c(components, list(
    metadata = metadata[recordKeys],
    selectedAssay = unname(name),
    layer = if (name != mainAssay) unname(name),
    supportsAssays = !is.matrix(x) && !is.data.frame(x)
  ))
}
