# R and its packages. conda-forge has no Bioconductor, so debian-packages lists those.
channels: [conda-forge]
dependencies:
  - r-base=4.5  # reticulate has no build for 4.6 yet.
  - r-callr
  - r-knitr
  - r-lintr
  # For GEOquery. Debian's builds of these fail with conda-forge's R and vctrs.
  - r-dplyr
  - r-r.utils
  - r-tidyr
  - r-recommended
  - r-remotes
  - r-reticulate>=1.46
  - r-rmarkdown
  - r-roxygen2=8.1  # The help pages are compared with its output.
  - r-statmod
  - r-testthat>=3.3.2
  - r-withr
