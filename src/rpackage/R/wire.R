# The wire format for values that pass between R and Python. annimpute/_bridge/wire.py defines it.

encodeValue <- function(x) {
  if (is.null(x)) {
    NULL
  } else if (inherits(x, "rObjectHandle")) {
    list(type = "object", value = x[[1]])
  } else if (is.function(x)) {
    list(type = "function", call = function(request) handleRequest(x, request))
  } else if (is.data.frame(x)) {
    index <- if (.row_names_info(x) > 0) rownames(x)
    columns <- encodeValue(lapply(x, flattenColumn))
    list(type = "frame", columns = columns, index = encodeValue(index), rows = encodeValue(nrow(x)))
  } else if (is.list(x)) {
    itemNames <- encodeValue(completeNames(names(x), length(x)))
    list(type = "list", names = itemNames, items = lapply(unname(x), encodeValue))
  } else if (is.factor(x)) {
    codes <- encodeValue(as.integer(x))
    list(type = "factor", codes = codes, levels = encodeValue(levels(x)), ordered = encodeValue(is.ordered(x)))
  } else if (is.atomic(x)) {
    encodeArray(convertInteger64(x))
  } else {
    stop("An object of class ", class(x)[1], " cannot be converted to numbers or text.", call. = FALSE)
  }
}

# bit64 stores its integers in the bits of doubles. They are decoded here, so that bit64 need not be installed.
convertInteger64 <- function(x) {
  if (!inherits(x, "integer64")) {
    return(x)
  }
  bytes <- writeBin(as.vector(unclass(x)), raw(), endian = "little")
  words <- matrix(readBin(bytes, "integer", 4 * length(x), size = 2, signed = FALSE, endian = "little"), 4)
  highWord <- words[3, ] + 2^16 * (words[4, ] - 2^16 * (words[4, ] >= 2^15))
  values <- 2^32 * highWord + (words[1, ] + 2^16 * words[2, ])
  `attributes<-`(replace(values, values == -2^63, NA), attributes(unclass(x)))
}

# A vector gets a dimension too: without one, reticulate converts it to a Python list and loses NA.
encodeArray <- function(x) {
  shape <- if (is.matrix(x)) unname(dim(x)) else length(x)
  if (is.logical(x)) {
    return(list(type = "logical", codes = `dim<-`(as.integer(x), shape)))
  }
  # Python rejects invalid UTF-8, which iconv() replaces.
  values <- if (is.numeric(x)) as.vector(x) else iconv(enc2utf8(as.character(x)), "UTF-8", "UTF-8", sub = "byte")
  `dim<-`(values, shape)
}

decodeValue <- function(node) {
  if (!is.list(node)) {
    return(if (is.matrix(node)) node else as.vector(node))
  }
  switch(node$type,
    object = node$value,
    logical = decodeValue(node$codes) != 0L,
    factor = {
      levels <- decodeValue(node$levels)
      factor(decodeValue(node$codes), seq_along(levels), levels, ordered = decodeValue(node$ordered))
    },
    list = stats::setNames(lapply(node$items, decodeValue), decodeValue(node$names)),
    frame = {
      frame <- list2DF(decodeValue(node$columns), decodeValue(node$rows))
      if (!is.null(node$index)) rownames(frame) <- make.unique(decodeValue(node$index))
      frame
    }
  )
}

# Calls `fun` for Python. Conditions are returned in the response, because neither reticulate nor rpy2 preserves them.
handleRequest <- function(fun, request) {
  warningMessages <- character()
  response <- tryCatch(
    withCallingHandlers(
      list(value = encodeValue(do.call(fun, unname(decodeValue(request)), quote = TRUE))),
      warning = function(condition) {
        warningMessages <<- c(warningMessages, conditionMessage(condition))
        tryInvokeRestart("muffleWarning")
      }
    ),
    error = function(condition) {
      kind <- if (inherits(condition, "missingPackage")) "missingPackage" else "error"
      stats::setNames(list(encodeValue(conditionMessage(condition))), kind)
    },
    interrupt = function(condition) list(interrupt = encodeValue(TRUE))
  )
  c(response, list(warnings = encodeValue(unique(warningMessages))))
}

# Marks `x` to be passed to rpy2 without conversion.
createHandle <- function(x) structure(list(x), class = "rObjectHandle")

# Python's dictionaries need a distinct name for every item.
completeNames <- function(names, length) {
  names <- c(names, character(length - length(names)))
  isBlank <- is.na(names) | names == ""
  make.unique(replace(names, isBlank, which(isBlank)))
}

flattenColumn <- function(column) {
  if (length(dim(column)) == 2) {
    unname(apply(as.matrix(column), 1, toString))
  } else if (is.atomic(column)) {
    column
  } else {
    vapply(column, toString, "", USE.NAMES = FALSE)
  }
}
