library(testthat)
library(annimpute)

test_check("annimpute")
